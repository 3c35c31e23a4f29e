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

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer import session as optimized_sessions
from estimator_kit.compat.graph_optimizer.runtime import Runtime
from estimator_kit.compat.graph_optimizer.session import Request
from estimator_kit.compat.speed import array_feeds, fingerprints
from estimator_kit.contract import op_types

_v1 = tf.compat.v1

_DESTROYED = ("HashTableV2", "FIFOQueueV2", "RandomShuffleQueueV2")
_WITHOUT_MEMORY = (
    "Variable", "VarHandle", "VarIs", "Assign", "Apply", "Resource", "Scatter", "Assert", "Print",
    "IteratorV2", "IteratorGetNext", "MakeIterator", "IteratorToStringHandle", "LookupTable",
    "InitializeTable", "Queue", "TensorArray", "Stack", "If", "While", "Case", "PartitionedCall",
    "Dataset", "Dummy", "Random", "Multinomial", "TruncatedNormal",
)  # fmt: skip
"""Words in the types of stateful ops whose kernels remember nothing that a restore leaves over."""
_WITH_MEMORY = ("Cache", "Snapshot", "RandomDataset", "Sampling", "Padding", "Priority")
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
    if not (optimized_sessions.is_on() and _can_start_afresh(graph, scaffold, wanted)):
        with optimized_sessions.optimized(Request(graph, wanted)):
            return create(creator)
    fingerprint = fingerprints.of(graph)
    config = creator._config.SerializeToString(deterministic=True)
    key = fingerprint.digest, tuple(wanted), config, len(array_feeds.find(graph))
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


def _can_start_afresh(graph: tf.Graph, scaffold: Any, wanted: Sequence[str]) -> bool:
    """Returns whether a second call would find no trace of the first in its session."""
    # A saver of the user's may leave variables out, and the others would be fed or set in Python.
    if scaffold.saver or scaffold.local_init_op is not None or scaffold.local_init_feed_dict:
        return False
    if graph.get_collection(_v1.GraphKeys.SAVEABLE_OBJECTS):
        return False
    initializers = {
        each.initializer for each in graph.get_collection(_v1.GraphKeys.GLOBAL_VARIABLES)
    }
    only_at_first = set(graphs.ops_behind(list(initializers)))
    only_at_first -= set(
        graphs.ops_behind([graphs.op_of(graph.as_graph_element(x)) for x in wanted])
    )
    ops = [op for op in graph.get_operations() if op not in only_at_first]
    stateful = [op for op in ops if op._is_stateful and op.type not in ("SaveV2", "RestoreV2")]
    nodes = graphs.nodes_within(ops)
    inner = [node for node in nodes if getattr(graphs.op_def(node.op), "is_stateful", False)]
    return (
        all(op.type in _DESTROYED or _forgets(op.type) for op in stateful)
        and all(_forgets(node.op) for node in inner)
        and not any(op_types.has_word(op.type, _WITH_MEMORY) for op in ops)
        and not any(
            _is_seeded(op.node_def)
            for op in stateful
            if "Random" in op.type or "seed" in op.node_def.attr
        )
        and not any(_is_seeded(node) or node.op.startswith("Shuffle") for node in nodes)
        and all(_shuffles_by_chance(op) for op in ops if op.type.startswith("Shuffle"))
    )


def _forgets(op_type: str) -> bool:
    return op_types.has_word(op_type, _WITHOUT_MEMORY) and not op_types.has_word(
        op_type, _WITH_MEMORY
    )


def _is_seeded(node: Any) -> bool:
    return any(name in node.attr and node.attr[name].i for name in ("seed", "seed2"))


def _shuffles_by_chance(op: tf.Operation) -> bool:
    seeds = [patterns.constant(each) for each in list(op.inputs)[2:4]]
    return seeds == [0, 0]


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
                handles = [op.outputs[0] for op in ops if op.type in _DESTROYED]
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
