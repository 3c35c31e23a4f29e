"""What makes a step quick, for the driver and for a stock Estimator alike."""

import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.client import session as session_lib

from estimator_kit.compat.driver import machine, sessions, step_cost
from estimator_kit.compat.patches import Patch, Scope

_v1 = tf.compat.v1

_RUN = Patch(
    "python.client.session:BaseSession.run",
    Scope.FAST,
    "On an Estimator's own session. Looking its fetches up takes longer than a small step",
)
_MOST_KINDS_OF_RUN = 256

_Build = Callable[[list[Any]], Any]


def is_small(work: Any, datasets: Sequence[Any], config: Any) -> bool:
    """Whether the step is to run on one thread. A user's own choice of threads stands."""
    has_chosen = sessions.has_thread_settings() or (
        config.intra_op_parallelism_threads
        or config.inter_op_parallelism_threads
        or config.session_inter_op_thread_pool
        or config.operation_timeout_in_ms  # The caller's thread cannot watch itself.
    )
    ops = [getattr(each, "op", each) for each in tf.nest.flatten(work)]
    is_known = all(isinstance(each, tf.Operation) for each in ops)
    return is_known and not has_chosen and step_cost.is_small(ops, datasets)


def tuned(config: Any, for_small_steps: bool) -> Any:
    """Returns a copy, and readies the process for such steps."""
    copy = _v1.ConfigProto()
    copy.CopyFrom(config)
    if for_small_steps:
        copy.intra_op_parallelism_threads = 1
        copy.inter_op_parallelism_threads = -1  # The caller's thread.
        # Setting up one of oneDNN's fused ops takes longer than it saves.
        rewrites = copy.graph_options.rewrite_options
        rewrites.remapping = rewrites.remapping or rewrites.OFF
    else:
        machine.keep_freed_memory()
    return copy


def remember_runs(session: Any) -> None:
    """Has `session.run` prepare each structure of fetches once. Its results stay the same."""
    if type(session) is _v1.Session and not session._config.graph_options.build_cost_model:
        vars(session)[_RUN.names[0]] = _Runs(session).run


class _Runs:
    def __init__(self, session: Any) -> None:
        self._session = session
        self._by_structure: dict[Hashable, Callable[[], Any] | None] = {}
        self._by_names: dict[Hashable, Callable[[], list[Any]]] = {}
        self._leaves: list[Any] = []  # They must outlive their ids.

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        session = self._session
        if not (feed_dict or session._closed or (options is not None and options.ByteSize())):
            key, known = _structure(fetches), self._by_structure
            if key not in known and len(known) < _MOST_KINDS_OF_RUN:
                known[key] = self._prepared(fetches)
            if prepared := known.get(key):
                if run_metadata is not None:
                    run_metadata.Clear()
                return prepared()
        return _v1.Session.run(session, fetches, feed_dict, options, run_metadata)

    def _prepared(self, fetches: Any) -> Callable[[], Any] | None:
        graph, leaves = self._session.graph, _leaves(fetches)
        handler = session_lib._FetchHandler(graph, fetches, {})  # It raises the usual errors.
        self._leaves += leaves
        is_plain = all(isinstance(x, str | tf.Tensor | tf.Operation | tf.Variable) for x in leaves)
        if not (leaves and is_plain) or handler._fetch_handles:
            return None
        tensors = sorted(handler.fetches(), key=lambda tensor: tensor.name)
        names = tuple(x.name for x in tensors), frozenset(x.name for x in handler.targets())
        if names not in self._by_names:
            self._by_names[names] = sessions.prepared_run(self._session, tensors, handler.targets())
        run, build = self._by_names[names], _builder(fetches, graph, names[0])
        # A prepared call's arrays may be the session's own memory.
        return lambda: build([x.copy() if type(x) is np.ndarray else x for x in run()])


def _structure(fetches: Any) -> Hashable:
    kind = type(fetches)
    if kind is dict:
        return kind, *fetches, *map(_structure, fetches.values())
    if kind is list or kind is tuple:
        return kind, *map(_structure, fetches)
    return fetches if kind is str else id(fetches)


def _leaves(fetches: Any) -> list[Any]:
    parts = fetches.values() if type(fetches) is dict else fetches
    return (
        [x for each in parts for x in _leaves(each)]
        if type(fetches) in (dict, list, tuple)
        else [fetches]
    )


def _builder(fetches: Any, graph: Any, names: Sequence[str]) -> _Build:
    """Returns a function from the values of `names` to the structure of `fetches`."""
    inner = functools.partial(_builder, graph=graph, names=names)
    if type(fetches) is dict:
        items = [(key, inner(each)) for key, each in fetches.items()]
        return lambda values: {key: build(values) for key, build in items}
    if (kind := type(fetches)) in (list, tuple):
        parts = list(map(inner, fetches))
        return lambda values: kind([build(values) for build in parts])
    element = graph.as_graph_element(fetches)
    return (
        (lambda _: None)
        if isinstance(element, tf.Operation)
        else operator.itemgetter(names.index(element.name))
    )
