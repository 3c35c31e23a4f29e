"""What makes a step quick, for the driver and for a stock Estimator alike."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.client import session as session_lib

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import session as optimized_sessions
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import direct_reads, machine, python_values, sessions, step_cost

_v1 = tf.compat.v1

_RUN = Patch(
    "python.client.session:BaseSession.run",
    Scope.FAST,
    "On an Estimator's own session. Looking its fetches up takes longer than a small step",
)
_MOST_KINDS_OF_RUN = 256
_ON_THIS_THREAD = _v1.RunOptions(inter_op_thread_pool=-1)

_Build = Callable[[list[Any]], Any]


def is_small(work: Any, datasets: Sequence[Any], config: Any) -> bool:
    """Whether the step is to run on one thread. A user's own choice of threads stands."""
    # The caller's thread cannot watch itself for a timeout.
    has_chosen = sessions.has_chosen_threads(config) or config.operation_timeout_in_ms
    ops = [getattr(each, "op", each) for each in tf.nest.flatten(work)]
    is_known = all(isinstance(each, tf.Operation) for each in ops)
    return is_known and not has_chosen and step_cost.is_small(ops, datasets)


def wanted_by(graph: tf.Graph, work: Any) -> list[str]:
    """Returns the names of what a step fetches: the work, and now and then the summaries."""
    summaries = graph.get_collection(_v1.GraphKeys.SUMMARIES)
    fetches = tf.nest.flatten([work, summaries], expand_composites=True)
    return [graph.as_graph_element(each).name for each in fetches if each is not None]


def optimized(graph: tf.Graph, work: Any) -> AbstractContextManager[None]:
    """Returns a context whose session optimizes the graph for a step that runs these fetches."""
    return optimized_sessions.optimized(optimized_sessions.Request(graph, wanted_by(graph, work)))


def tuned(config: Any, for_small_steps: bool) -> Any:
    """Returns a copy of the config for small or large steps, and readies process and graph.

    The session keeps its pool for running ops side by side. Only single runs go without it.
    """
    copy = _v1.ConfigProto()
    copy.CopyFrom(config)
    if machine.is_fast_path_on():
        python_values.speed_up()
    if for_small_steps:
        copy.intra_op_parallelism_threads = 1
        # Setting up one of oneDNN's fused ops takes longer than it saves.
        rewrites = copy.graph_options.rewrite_options
        rewrites.remapping = rewrites.remapping or rewrites.OFF
        direct_reads.add_to(_v1.get_default_graph())
    else:
        machine.keep_freed_memory()
    return copy


def prepared_step(
    session: Any, fetches: Sequence[tf.Tensor], targets: Sequence[Any], is_small: bool
) -> Callable[[], list[Any]]:
    """Returns a prepared run, which stays on the caller's thread if it is small and safely can."""
    if not is_small:
        return functools.partial(_large_step, sessions.prepared_run(session, fetches, targets))
    ops = _ops_for_one_thread(session.graph, [*fetches, *targets])
    if ops is None:
        return sessions.prepared_run(session, fetches, targets)
    graph = session.graph
    substitutes = direct_reads.substitutes(ops, _as_ops(graph, targets), _as_ops(graph, fetches))
    return sessions.prepared_run(
        session, fetches, targets, on_this_thread=True, substitutes=substitutes
    )


def _large_step(run: Callable[[], list[Any]]) -> list[Any]:
    values = run()
    # Since TensorFlow 2.22, the first generator Dataset to start undoes this for the process.
    machine.keep_freed_memory()
    return values


def cache_runs(session: Any, is_small: bool = False) -> None:
    """Has `session.run` prepare each structure of fetches once. Its results stay the same."""
    is_stock = type(session) in (_v1.Session, optimized_sessions.OptimizedSession)
    if is_stock and not session._config.graph_options.build_cost_model:
        vars(session)[_RUN.names[0]] = _Runs(session, is_small).run


class _Run(NamedTuple):
    """What is known of one structure of fetches."""

    prepared: Callable[[], Any]
    fits_one_thread: bool


class _Runs:
    """Replaces one session's `run` with one that reuses a prepared call for known fetches."""

    def __init__(self, session: Any, is_small: bool) -> None:
        self._session, self._is_small = session, is_small
        self._by_structure: dict[Hashable, _Run | None] = {}
        self._by_names: dict[Hashable, Callable[[], list[Any]]] = {}
        self._leaves: list[Any] = []  # They must outlive their ids.

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        has_options = options is not None and options.ByteSize()
        known = None if has_options or self._session._closed else self._known(fetches)
        if known and not feed_dict:
            if run_metadata is not None:
                run_metadata.Clear()
            return known.prepared()
        if known and known.fits_one_thread:
            options = _ON_THIS_THREAD
        return type(self._session).run(self._session, fetches, feed_dict, options, run_metadata)

    def _known(self, fetches: Any) -> _Run | None:
        key, known = _structure(fetches), self._by_structure
        if key not in known and len(known) < _MOST_KINDS_OF_RUN:
            known[key] = self._planned(fetches)
        return known.get(key)

    def _planned(self, fetches: Any) -> _Run | None:
        """Plans a structure of fetches, or returns None if only the stock `run` can take it."""
        session, leaves = self._session, _leaves(fetches)
        graph = session.graph
        handler = session_lib._FetchHandler(graph, fetches, {})  # It raises the usual errors.
        self._leaves += leaves
        is_plain = all(isinstance(x, str | tf.Tensor | tf.Operation | tf.Variable) for x in leaves)
        if not (leaves and is_plain) or handler._fetch_handles:
            return None
        tensors, targets = sorted(handler.fetches(), key=lambda x: x.name), handler.targets()
        names = tuple(x.name for x in tensors), frozenset(x.name for x in targets)
        build = _builder(fetches, graph, names[0])
        calls = self._by_names

        def prepared() -> Any:
            if names not in calls:  # Not sooner, as every run may come with feeds.
                calls[names] = prepared_step(session, tensors, targets, self._is_small)
            # A prepared call's arrays may be the session's own memory.
            return build([x.copy() if type(x) is np.ndarray else x for x in calls[names]()])

        fits = self._is_small and _ops_for_one_thread(graph, [*tensors, *targets]) is not None
        return _Run(prepared, fits)


def _ops_for_one_thread(graph: tf.Graph, wanted: Sequence[Any]) -> list[tf.Operation] | None:
    """Returns all ops that `wanted` needs, or None if the caller's thread is not enough."""
    ops = graphs.ops_behind(_as_ops(graph, wanted))
    return None if step_cost.needs_other_threads(ops) else ops


def _as_ops(graph: tf.Graph, elements: Sequence[Any]) -> list[tf.Operation]:
    return [graphs.op_of(graph.as_graph_element(each)) for each in elements]


def _structure(fetches: Any) -> Hashable:
    """Returns a key that is equal for fetches of the same nesting, names and objects."""
    kind = type(fetches)
    if kind is dict:
        return kind, *fetches, *map(_structure, fetches.values())
    if kind is list or kind is tuple:
        return kind, *map(_structure, fetches)
    return fetches if kind is str else id(fetches)


def _leaves(fetches: Any) -> list[Any]:
    if type(fetches) not in (dict, list, tuple):
        return [fetches]
    parts = fetches.values() if type(fetches) is dict else fetches
    return [leaf for part in parts for leaf in _leaves(part)]


def _builder(fetches: Any, graph: Any, names: Sequence[str]) -> _Build:
    """Returns a function from the values of `names` to the structure of `fetches`."""
    inner = functools.partial(_builder, graph=graph, names=names)
    if type(fetches) is dict:
        items = [(key, inner(each)) for key, each in fetches.items()]
        return lambda values: {key: build(values) for key, build in items}
    kind = type(fetches)
    if kind in (list, tuple):
        parts = list(map(inner, fetches))
        return lambda values: kind([build(values) for build in parts])
    element = graph.as_graph_element(fetches)
    if isinstance(element, tf.Operation):
        return lambda values: None
    return operator.itemgetter(names.index(element.name))
