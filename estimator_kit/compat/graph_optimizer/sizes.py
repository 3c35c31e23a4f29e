"""Tells how large a step's tensors are, and whether they keep their shape from step to step."""

import math

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer.step import Step
from estimator_kit.contract import op_types

_GUESSED_SIZE = 256
_READS = ("IteratorGetNext", "QueueDequeue")
_BATCHING = ("BatchDataset", "BatchDatasetV2", "PaddedBatchDatasetV2", "ParallelBatchDataset")
_SIZED_BY_DATA = (
    "Unique", "Where", "Sparse", "Ragged", "PyFunc", "Placeholder", "DynamicPartition", "ListDiff",
    "NonMaxSuppression", "Split", "Decode", "Parse",
)  # fmt: skip
_SIZED_BY_SHAPES = ("SparseSoftmaxCrossEntropyWithLogits", "Split", "SplitV")


class Sizes:
    """Knows the step's batch size, and which tensors have it as their only unknown size.

    Such a tensor is called steady. The answers only guide the choice of a faster form, so a wrong
    one costs time and changes no result.
    """

    def __init__(self, step: Step) -> None:
        self.batch = _batch_size(step)
        reads = [x for op in step.ops if op.type.startswith(_READS) for x in op.outputs]
        self._is_batch_open = any(not each.shape[:1].is_fully_defined() for each in reads)
        self._sized_by_data: set[tf.Operation] = set()
        for op in step.ops:
            if self._has_varying_sizes(op):
                self._sized_by_data.add(op)

    def _has_varying_sizes(self, op: tf.Operation) -> bool:
        """Returns whether an unknown first size in the op's results is other than the batch's."""
        if op.type.startswith(_READS):
            return self.batch is None
        if op_types.has_word(op.type, _SIZED_BY_DATA) and op.type not in _SIZED_BY_SHAPES:
            return True
        if op.type == "Reshape" and op.inputs[1].op.type in ("Shape", "ShapeN"):
            return op.inputs[1].op in self._sized_by_data
        if op.type == "Reshape" and op.inputs[0].op.type != "Sum":  # As in a broadcast's gradient.
            before, after = op.inputs[0].shape, op.outputs[0].shape
            if before.rank and after.rank and 0 < _unknown(before) != _unknown(after):
                # It merges the batch with the length of a sequence, or parts them again.
                return _unknown(after) < _unknown(before)
        return any(each.op in self._sized_by_data and _may_pass_a_size(each) for each in op.inputs)

    def starts_with_the_batch(self, tensor: tf.Tensor) -> bool:
        """Returns whether the tensor's unknown number of rows is that of a batch of known size."""
        is_known = self.batch is not None and self._is_batch_open
        return is_known and tensor.op not in self._sized_by_data

    def is_steady(self, tensor: tf.Tensor) -> bool:
        """Returns whether the tensor has one shape in all steps with a full batch."""
        if tensor.shape.is_fully_defined():
            return True
        return self.starts_with_the_batch(tensor) and tensor.shape[1:].is_fully_defined()

    def estimate(self, tensor: tf.Tensor) -> int:
        """Estimates a tensor's number of values. An unknown size is the batch's, or a guess."""
        unknown = (self.batch if self.is_steady(tensor) else None) or _GUESSED_SIZE
        sizes = tensor.shape.as_list() if tensor.shape.rank is not None else [None]
        return math.prod(unknown if size is None else size for size in sizes)


def _unknown(shape: tf.TensorShape) -> int:
    return shape.as_list().count(None)


def _may_pass_a_size(tensor: tf.Tensor) -> bool:
    return not tensor.shape.is_fully_defined() or tensor.dtype == tf.int32


def _batch_size(step: Step) -> int | None:
    """Returns the one size in which the step's input makes its batches, if it has just one."""
    sizes = set()
    for op in step.ops:
        if op.type in _BATCHING or op.type.startswith(("QueueDequeueMany", "QueueDequeueUpTo")):
            sizes.add(_number(op.inputs[1]))
        elif op.type == "MapAndBatchDataset":
            sizes.add(_number(op.inputs[-3]))
        elif op.type == "OneShotIterator":
            sizes |= _batch_sizes_within(op)
    return sizes.pop() if len(sizes) == 1 else None


def _number(tensor: tf.Tensor) -> int | None:
    value = tf.get_static_value(tensor)
    return None if value is None else int(value)


def _batch_sizes_within(iterator: tf.Operation) -> set[int | None]:
    nodes = graphs.nodes_within([iterator])
    constants = {f"{x.name}:output:0": x.attr["value"].tensor for x in nodes if x.op == "Const"}
    inputs = [node.input[1] for node in nodes if node.op in _BATCHING]
    inputs += [node.input[-3] for node in nodes if node.op == "MapAndBatchDataset"]
    return {int(tf.make_ndarray(constants[x])) if x in constants else None for x in inputs}
