"""Keeps an Estimator's optimized session for its next call, if that builds the same graph.

A loop of `train`, `evaluate` or `predict` calls the model_fn every time. Optimizing the graph,
compiling it and starting its session need happen only once. The kept session must then behave as a
new one. So it serves only a call that restores a checkpoint, its tables, queues and iterators are
emptied in between, and a graph with any other state, such as seeded random numbers, is not kept.
"""

import dataclasses
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import session as optimized_sessions
from estimator_kit.compat.graph_optimizer.runtime import Runtime
from estimator_kit.compat.graph_optimizer.session import Request
from estimator_kit.compat.speed import array_feeds, fingerprints, lasting_state

_v1 = tf.compat.v1

_SMALL_BYTES = 256 << 20
"""A session with more weights than this is kept only once its graph has come a second time."""


@dataclasses.dataclass
class _Kept:
    """The last graph of one mode, and its runtime while no call is using it."""

    key: object
    runtime: Runtime | None = None
    graph: tf.Graph | None = None
    scaffold: Any = None


_kept: dict[str, _Kept] = {}
"""By mode. One for the whole process bounds the memory, however many Estimators a script holds."""


def create_session(
    create: Callable[[Any], Any], creator: Any, wanted: Sequence[str], estimator: Any, mode: str
) -> Any:
    """Returns the session of a `ChiefSessionCreator` for the default graph, optimized."""
    graph, scaffold = _v1.get_default_graph(), creator._scaffold
    if not (optimized_sessions.is_on() and lasting_state.is_absent(graph, scaffold, wanted)):
        with optimized_sessions.optimized(Request(graph, wanted)):
            return create(creator)
    fingerprint = fingerprints.of_graph(graph)
    config = creator._config.SerializeToString(deterministic=True)
    feeds = len(array_feeds.find(graph))
    key = fingerprint.digest, fingerprint.collections, list(wanted), config, feeds
    earlier, is_repeat = _kept.get(mode), mode in _kept and _kept[mode].key == key
    if earlier and is_repeat and earlier.runtime and _restores(creator):
        kept = dataclasses.replace(earlier)
        earlier.runtime = None
    else:
        kept = _Kept(key, None, graph, scaffold)
        _kept[mode] = _Kept(key)

    def keep(runtime: Runtime) -> None:
        if runtime.copy.has_grown or not (is_repeat or _is_small(graph)) or not _empty(runtime):
            runtime.session.close()
            return
        _kept[mode] = dataclasses.replace(kept, runtime=runtime)
        weakref.finalize(estimator, _forget, mode, weakref.ref(runtime))

    arrays = fingerprint.arrays if kept.runtime else {}
    request = Request(graph, wanted, kept.runtime, arrays, keep)
    if kept.runtime and mode != tf.estimator.ModeKeys.TRAIN:
        return _restored_by_the_kept_graph(create, creator, kept, request)
    if kept.runtime:
        scaffold.finalize()  # Training saves its own graph, so that gets its savers as ever.
        kept.runtime.copy.follow(graph)
    with optimized_sessions.optimized(request):
        return create(creator)


def _restored_by_the_kept_graph(
    create: Callable[[Any], Any], creator: Any, kept: _Kept, request: Request
) -> Any:
    """Returns a session for a graph that is spared the ops which restore and check variables."""
    assert kept.runtime is not None
    assert kept.graph is not None
    starter = _v1.train.ChiefSessionCreator(
        kept.scaffold, "", creator._config, creator._checkpoint_dir,
        creator._checkpoint_filename_with_path,
    )  # fmt: skip
    kept.runtime.copy.follow(kept.graph)
    lent = Request(kept.graph, request.wanted, kept.runtime, request.constants, lambda _: None)
    with kept.graph.as_default(), optimized_sessions.optimized(lent):
        create(starter).close()
    request.graph.finalize()
    kept.runtime.copy.follow(request.graph)
    with optimized_sessions.optimized(request):
        return _v1.Session(graph=request.graph, config=creator._config)


def _restores(creator: Any) -> bool:
    folder = creator._checkpoint_dir
    return bool(
        creator._checkpoint_filename_with_path or (folder and tf.train.latest_checkpoint(folder))
    )


def _is_small(graph: tf.Graph) -> bool:
    variables = graph.get_collection(_v1.GraphKeys.GLOBAL_VARIABLES)
    return sum((x.shape.num_elements() or 0) * x.dtype.size for x in variables) <= _SMALL_BYTES


def _empty(runtime: Runtime) -> bool:
    """Empties the iterators, and destroys the tables and queues, which their ops then make anew.

    Returns whether it could. An input that is fed when it starts cannot be started again here.
    """
    graph = runtime.copy.graph
    if not graph.get_collection(__name__):
        ops = graph.get_operations()
        with graph.as_default():
            emptied = [_start_with_nothing(op) for op in ops if op.type == "MakeIterator"]
            with tf.control_dependencies(emptied):
                handles = [op.outputs[0] for op in ops if op.type in lasting_state.DESTROYED]
                done = tf.group([tf.raw_ops.DestroyResourceOp(resource=x) for x in handles])
        graph.add_to_collection(__name__, done)
    try:
        runtime.session.run(graph.get_collection(__name__))
    except tf.errors.OpError:
        return False
    return True


def _start_with_nothing(start: tf.Operation) -> tf.Operation:
    dataset, iterator = start.inputs
    structure = {name: iterator.op.get_attr(name) for name in ("output_types", "output_shapes")}
    nothing = tf.raw_ops.TakeDataset(input_dataset=dataset, count=0, **structure)
    return tf.raw_ops.MakeIterator(dataset=nothing, iterator=iterator)


def _forget(mode: str, runtime: Callable[[], Runtime | None]) -> None:
    """Frees the session of an Estimator that is gone."""
    if mode in _kept and _kept[mode].runtime is runtime():
        del _kept[mode]
