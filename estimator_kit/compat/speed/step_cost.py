"""Tells from a graph whether its step is too small to gain from more than one thread.

Timing the step would be simpler. But the thread count decides how sums are rounded, and a resumed
run must choose what the first one did.
"""

import collections
import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.speed import array_feeds, iterators, step_order
from estimator_kit.contract import op_types

_MOST_WORK = 3e6
"""In values read or written. It takes one core about 2 ms."""

_PRODUCTS_PER_VALUE = 32
_NOT_VALUES = (tf.resource, tf.variant)
_PRODUCTS = ("MatMul", "Conv", "Einsum")
# Loops and calls hide their work.
_UNKNOWN_WORK = ("Enter", "While", "Call", "Xla", "RNN", "LSTM", "GRU", "Decode")
# These may wait for another op. Python must also keep off the main thread, which takes Ctrl-C.
_NEED_THREADS = (
    "PyFunc", "Iterator", "Dataset", "Queue", "Reader", "Stage", "Unstage", "Peek", "Barrier",
    "Accumulator", "Mutex", "Collective", "Recv",
)  # fmt: skip


def is_small(targets: list[tf.Operation], datasets: Sequence[Any]) -> bool:
    """Returns whether the step is to run on one thread. When in doubt, it is not."""
    ops = graphs.ops_behind(targets)
    fed = _array_reads(ops)
    if not (datasets or fed) or needs_other_threads(ops):
        return False
    batch = max([*(iterators.batch_size(each) or math.inf for each in datasets), *fed.values()])
    sizes: dict[str, float] = collections.defaultdict(lambda: math.inf)
    work = 0.0
    for op in ops:
        # A v1 cond makes its Switch ops after the ops that read them.
        for tensor in op.inputs:
            if tensor.name not in sizes:
                sizes[tensor.name] = _size(tensor, sizes)
        if op.type == iterators.READ or op in fed:
            written = [_batch_size(tensor, batch) for tensor in op.outputs]
        elif _hides_work(op):
            return False
        else:
            written = [_size(tensor, sizes) for tensor in op.outputs]
        sizes.update(zip((tensor.name for tensor in op.outputs), written, strict=True))
        touched = [*(sizes[tensor.name] for tensor in op.inputs), *written]
        work += max(touched, default=0) + _products(op, touched) / _PRODUCTS_PER_VALUE
        if not work <= _MOST_WORK:  # Also if unknown sizes have made it NaN.
            return False
    # One thread would settle a race in another way than several threads usually do.
    return not step_order.has_race(ops)


def needs_other_threads(ops: Sequence[tf.Operation]) -> bool:
    """Returns whether running these ops one by one, on the caller's thread, could go wrong."""
    reads = [op for op in ops if op.type == iterators.READ]
    if not all(map(iterators.is_independent, reads)):
        return True
    reads += _array_reads(ops)
    accounted_for = {*reads, *(op.inputs[0].op for op in reads)}
    types = graphs.types_within([op for op in ops if op not in accounted_for])
    return any(op_types.has_word(each, _NEED_THREADS) for each in types)


def has_fixed_examples(graph: tf.Graph) -> bool:
    """Returns whether the graph has input, whose shapes vary at most in the size of the batch."""
    ops = graph.get_operations()
    reads = [*(op for op in ops if op.type == iterators.READ), *_array_reads(ops)]
    batches = [each for op in reads for each in op.outputs]
    return bool(batches) and all(each.shape[1:].is_fully_defined() for each in batches)


def _array_reads(ops: Sequence[tf.Operation]) -> dict[tf.Operation, int]:
    """Returns those of the ops that take a batch from an array feed, each with the batch's size."""
    feeds = array_feeds.find(ops[0].graph) if ops else []
    return {each.read: each.batch_size for each in feeds if each.read in ops}


def _hides_work(op: tf.Operation) -> bool:
    # Those of assertions and schedules take no variables, and give only scalars.
    if op.type.endswith(("If", "Case")):
        has_state = any(x.dtype in _NOT_VALUES for x in (*op.inputs, *op.outputs))
        return has_state or any(x.shape.rank != 0 for x in op.outputs)
    return graphs.op_def(op.type) is None or op_types.has_word(op.type, _UNKNOWN_WORK)


def _batch_size(tensor: tf.Tensor, batch: float) -> float:
    if tensor.shape.is_fully_defined():
        return tensor.shape.num_elements()
    each = tensor.shape[1:].num_elements()
    return math.inf if each is None else batch * each


def _size(tensor: tf.Tensor, sizes: dict[str, float]) -> float:
    """Estimates a tensor's number of values. What is unknown of its shape is as in the inputs."""
    if tensor.dtype in _NOT_VALUES:
        return 1
    if tensor.shape.is_fully_defined():
        return tensor.shape.num_elements()
    inputs = list(tensor.op.inputs)
    if tensor.shape.rank is None or tensor.op.type == "Reshape":
        return max((sizes[each.name] for each in inputs), default=math.inf)
    return _known(tensor) * max((sizes[each.name] / _known(each) for each in inputs), default=1)


def _known(tensor: tf.Tensor) -> int:
    """Returns the product of the sizes that a tensor's shape states."""
    return math.prod(filter(None, tensor.shape.as_list())) if tensor.shape.rank else 1


def _products(op: tf.Operation, sizes: list[float]) -> float:
    """Estimates an op's multiplications from the sizes of its inputs and outputs.

    For matrices of m x k, k x n and m x n, the root of the three sizes' product is m k n.
    """
    if not op_types.has_word(op.type, _PRODUCTS):
        return 0
    three = sorted(sizes)[-3:]
    # A filter's area is in only one of a convolution's sizes.
    return math.sqrt(math.prod(three)) * (3 if "Conv" in op.type else 1)
