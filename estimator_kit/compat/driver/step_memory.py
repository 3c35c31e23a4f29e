"""Tells from a graph how much memory its step must take, in whatever order its ops run.

While an op runs, every tensor is held that was made on the way to it and is read on the way from
it. The largest sum of those is a lower bound, as whatever is in doubt counts as nothing.
"""

import collections
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import control_flow_util, while_v2

from estimator_kit.compat import graphs
from estimator_kit.contract import op_types
from estimator_kit.process import memory

# Any other op may hand on its input's memory, or be optimized away.
_ALLOCATING = (
    "IteratorGetNext", "InfeedDequeue", "Conv2D", "Conv3D", "MatMul", "Einsum", "Pool",
    "FusedBatchNorm", "Softmax", "ResourceGather", "Resize", "UnsortedSegmentSum",
)  # fmt: skip
_READING_ONLY_SHAPES = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")
_ROW_UPDATES = ("ResourceScatter", "ResourceSparseApply")
_LOOPS = ("While", "StatelessWhile")
_NEGLIGIBLE_BYTES = 1 << 16
_MOST_OPS = 25_000  # The analysis itself takes memory by the square of their number.


def largest_batch(graph: tf.Graph) -> int:
    """Returns the bytes of the largest batch that the graph takes from a Dataset."""
    ops = graph.get_operations()
    sizes = [memory.bytes_of(op.outputs) for op in ops if op.type.startswith("IteratorGetNext")]
    sizes += [largest_batch(_body(op)) for op in ops if op.type in _LOOPS]
    return max(sizes, default=0)


def copied_when_saved(variables: Iterable[tf.Variable]) -> int:
    """Returns the bytes of the variables that are updated by rows, which every reader copies."""
    return memory.bytes_of(
        variable
        for variable in variables
        if any(op.type.startswith(_ROW_UPDATES) for op in variable.op.outputs[0].consumers())
    )


def least_bytes(graph: tf.Graph, work: Any) -> int:
    """Returns the bytes that running `work` must hold at one time, without the variables."""
    elements = map(graph.as_graph_element, tf.nest.flatten(work))
    targets = [getattr(each, "op", each) for each in elements]
    ops = [op for op in graphs.ops_behind(targets) if not control_flow_util.IsInCond(op)]
    if len(ops) > _MOST_OPS:
        return 0
    sources = {op: [tensor.op for tensor in _read_by(op)] for op in ops}
    readers = collections.defaultdict(list)
    for op in ops:
        for source in sources[op]:
            readers[source].append(op)
    # A set of ops is an integer, with one bit for each op.
    bits = {op: 1 << index for index, op in enumerate(ops)}
    earlier, later = _reachable(ops, sources, bits), _reachable(ops[::-1], readers, bits)

    held = np.zeros(len(ops))
    for first, users in _allocations(ops):
        size, needing = memory.bytes_of([first]), 0
        for user in users:
            needing |= earlier[user]
            if all(memory.bytes_of([x]) != size for x in user.outputs):  # It cannot work in place.
                needing |= bits[user]
        during = (later[first.op] & needing) | bits[first.op]
        packed = np.frombuffer(during.to_bytes(len(ops) // 8 + 1, "little"), np.uint8)
        held += float(size) * np.unpackbits(packed, count=len(ops), bitorder="little")
    for index, op in enumerate(ops):
        if op.type in _LOOPS:
            held[index] += least_bytes(_body(op), _body(op).outputs)
    return int(held.max(initial=0))


def _allocations(ops: Sequence[tf.Operation]) -> list[tuple[tf.Tensor, list[tf.Operation]]]:
    """Returns each tensor that gets memory of its own, with the ops that read that memory."""
    allocations = []
    users_by_name: dict[str, list[tf.Operation]] = {}
    for op in ops:
        inputs = [tensor for tensor in _read_by(op) if tensor.name in users_by_name]
        for tensor in inputs:
            users_by_name[tensor.name].append(op)
        if op_types.has_word(op.type, _ALLOCATING):
            for output in op.outputs:
                if memory.bytes_of([output]) > _NEGLIGIBLE_BYTES:
                    users_by_name[output.name] = []
                    allocations.append((output, users_by_name[output.name]))
        elif inputs and len(op.outputs) == 1:
            size = memory.bytes_of(op.outputs)
            if same_size := [x for x in inputs if memory.bytes_of([x]) == size]:
                users_by_name[op.outputs[0].name] = users_by_name[same_size[0].name]
    return allocations


def _reachable(
    ops: Iterable[tf.Operation],
    neighbours: dict[tf.Operation, list[tf.Operation]],
    bits: dict[tf.Operation, int],
) -> dict[tf.Operation, int]:
    """Returns the set of ops that each op leads to, among those that come before it in `ops`."""
    found: dict[tf.Operation, int] = {}
    for op in ops:
        reached = 0
        for neighbour in neighbours[op]:
            if neighbour in found:
                reached |= found[neighbour] | bits[neighbour]
        found[op] = reached
    return found


def _read_by(op: tf.Operation) -> Sequence[tf.Tensor]:
    return () if op.type in _READING_ONLY_SHAPES else op.inputs


def _body(loop: tf.Operation) -> tf.Graph:
    return while_v2._get_graph(loop, "body", "_body_graph")
