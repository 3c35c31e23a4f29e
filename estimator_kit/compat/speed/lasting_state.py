"""Tells whether a session would keep anything from one call that the next call could notice."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.contract import op_types

_Keys = tf.compat.v1.GraphKeys

DESTROYED = ("HashTableV2", "FIFOQueueV2", "RandomShuffleQueueV2")
"""What these ops hold is destroyed between two calls, and they make it anew."""
_WITHOUT_MEMORY = (
    "Variable", "VarHandle", "VarIs", "Assign", "Apply", "Resource", "Scatter", "Assert", "Print",
    "IteratorV2", "IteratorGetNext", "MakeIterator", "IteratorToStringHandle", "LookupTable",
    "InitializeTable", "Queue", "TensorArray", "Stack", "If", "While", "Case", "PartitionedCall",
    "Dataset", "Dummy", "Random", "Multinomial", "TruncatedNormal", "SaveV2", "RestoreV2",
)  # fmt: skip
"""Words in the types of stateful ops that remember nothing once a checkpoint is restored."""
_WITH_MEMORY = (
    "Cache", "Snapshot", "RandomDataset", "Sampling", "PaddingFIFO", "Priority", "MatchingFiles",
    "ReadFile",
)  # fmt: skip
"""A session takes the last two for constants, and would never see a new file."""


def is_absent(graph: tf.Graph, scaffold: Any, wanted: Sequence[str]) -> bool:
    """Returns whether a call that restores a checkpoint would find no trace of the last call."""
    # A saver of the user's may leave variables out, and a start of the user's may do anything.
    if scaffold.saver or scaffold.local_init_op is not None or scaffold.local_init_feed_dict:
        return False
    if graph.get_collection(_Keys.SAVEABLE_OBJECTS):
        return False
    ops = _without_initializers(graph, wanted)
    shuffles = [op for op in ops if op.type.startswith("Shuffle")]
    stateful = [op.node_def for op in ops if _may_remember(op.type)]
    inner = graphs.nodes_within(ops)
    return (
        all(map(_is_unseeded_shuffle, shuffles))
        and not any(node.op.startswith("Shuffle") for node in inner)
        and all(_forgets(node) for node in (*stateful, *inner) if _may_remember(node.op))
    )


def _without_initializers(graph: tf.Graph, wanted: Sequence[str]) -> list[tf.Operation]:
    """Returns the graph's ops, but for those that only give the weights their first values."""
    variables = graph.get_collection(_Keys.GLOBAL_VARIABLES)
    initializers = [graphs.op_of(x.initializer) for x in variables if x.initializer is not None]
    step = graphs.ops_behind([graphs.op_of(graph.as_graph_element(name)) for name in wanted])
    left_out = set(graphs.ops_behind(initializers)).difference(step)
    return [op for op in graph.get_operations() if op not in left_out]


def _may_remember(op_type: str) -> bool:
    is_stateful = getattr(graphs.op_def(op_type), "is_stateful", False)
    return is_stateful or op_types.has_word(op_type, _WITH_MEMORY)


def _forgets(node: Any) -> bool:
    is_seeded = any(name in node.attr and node.attr[name].i for name in ("seed", "seed2"))
    if is_seeded or op_types.has_word(node.op, _WITH_MEMORY):
        return False
    return node.op in DESTROYED or op_types.has_word(node.op, _WITHOUT_MEMORY)


def _is_unseeded_shuffle(op: tf.Operation) -> bool:
    return [patterns.constant(each) for each in list(op.inputs)[2:4]] == [0, 0]
