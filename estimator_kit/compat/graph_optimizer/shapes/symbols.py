"""Follows unknown sizes, such as the batch's, through a graph.

TensorFlow's shapes say only that a size is unknown. Here each unknown size has a name, that of the
tensor and axis where it first appears, so that two of them can be known to be equal.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.step import Step
from estimator_kit.contract import op_types

Size = int | str
"""A number, or the name of an unknown one."""

_KEEP_THE_SHAPE = (
    "Identity", "StopGradient", "ZerosLike", "OnesLike", "Softmax", "Bucketize", "AsString",
    "StringToHashBucketFast",
)  # fmt: skip
_LARGEST_RANK = 8


class Symbols:
    """Knows the shapes of the tensors outside of loops and branches, and the sizes they hold."""

    def __init__(self, step: Step) -> None:
        self._shapes: dict[str, list[Size]] = {}
        self._values: dict[str, list[Size]] = {}
        for op in step.ops:
            if op.outputs and not step.regions[op]:
                self._add(op)

    def shape(self, tensor: tf.Tensor) -> list[Size] | None:
        """Returns the tensor's sizes, or None if even their number is unknown."""
        if tensor.name in self._shapes:
            return self._shapes[tensor.name]
        if tensor.shape.rank is None:
            return None
        sizes = enumerate(tensor.shape.as_list())
        return [f"{tensor.name}[{axis}]" if size is None else size for axis, size in sizes]

    def values(self, tensor: tf.Tensor) -> list[Size] | None:
        """Returns what a scalar or a short vector of whole numbers holds, if that is known."""
        return self._values.get(tensor.name)

    def _add(self, op: tf.Operation) -> None:
        result = op.outputs[1 if op.type in ("Unique", "SparseReshape") else 0]
        if result.dtype in (tf.int32, tf.int64) and (values := self._values_of(op)) is not None:
            self._values[result.name] = values
        if op.type == "SparseCross":
            first = self.values(op.inputs[2 * op.get_attr("N")]) if op.get_attr("N") else None
            rows = first or self.shape(op.inputs[-1])
            if rows and (first or op.get_attr("dense_types")):
                self._values[op.outputs[2].name] = [rows[0], f"{op.name}[1]"]
        if result.shape.is_fully_defined() or result.op.type == "SparseReshape":
            return
        found, stated = self._shape_of(op), self.shape(result)
        if found is not None and (stated is None or len(stated) == len(found)):
            pairs = zip(stated or found, found, strict=True)
            self._shapes[result.name] = [old if isinstance(old, int) else new for old, new in pairs]

    def _values_of(self, op: tf.Operation) -> list[Size] | None:
        given = [self.values(each) for each in op.inputs]
        if op.type == "Const":
            shape = op.outputs[0].shape
            is_short = shape.rank <= 1 and shape.num_elements() <= _LARGEST_RANK
            return np.ravel(patterns.constant(op.outputs[0])).tolist() if is_short else None
        if op.type == "Shape":
            return self.shape(op.inputs[0])
        if op.type == "Size":
            return _product(self.shape(op.inputs[0]))
        if op.type == "SparseReshape":
            sizes = given[2]
            return sizes and (_without_minus_one(sizes, given[1]) if -1 in sizes else sizes)
        if not given or None in given:
            return None
        first, *rest = (each or [] for each in given)
        if op.type == "Identity" or (op.type == "Cast" and all(map(_fits_32_bits, first))):
            return first
        if op.type in ("Pack", "ExpandDims", "ConcatV2") and op.outputs[0].shape.rank == 1:
            parts = [first, *rest] if op.type == "Pack" else [first, *rest][:-1]
            return [value for part in parts for value in part]
        if op.type == "Prod" and rest == [[0]]:
            return _product(first)
        return _part(op, first, rest)

    def _shape_of(self, op: tf.Operation) -> list[Size] | None:
        shapes = [self.shape(each) for each in op.inputs]
        first = shapes[0] if shapes else None
        if op.type in (*_KEEP_THE_SHAPE, "Unique", "BiasAdd", "AddN"):
            return first
        if op.type == "LookupTableFindV2" and shapes[2] == []:
            return shapes[1]
        if op.type == "Select":
            return shapes[1]
        if op.type in op_types.ELEMENT_WISE:
            return _broadcast(shapes)
        if op.type in ("Fill", "Reshape", "SparseToDense", "BroadcastTo"):
            sizes = self.values(op.inputs[0 if op.type == "Fill" else 1])
            return sizes and (_without_minus_one(sizes, first) if -1 in sizes else sizes)
        if op.type == "UnsortedSegmentSum" and first and len(shapes[1] or ()) == 1:
            count = self.values(op.inputs[2])
            return count and [*count, *first[1:]]
        if op.type in ("GatherV2", "ResourceGather") and self._gathers_rows(op):
            stated = self.shape(op.outputs[0])
            return stated and shapes[1] and [*shapes[1], *stated[len(shapes[1]) :]]
        return self._with_the_same_rows(op, first)

    def _gathers_rows(self, op: tf.Operation) -> bool:
        axis = self.values(op.inputs[2]) if op.type == "GatherV2" else [0]
        return axis == [0] and op.get_attr("batch_dims") == 0

    def _with_the_same_rows(self, op: tf.Operation, first: list[Size] | None) -> list[Size] | None:
        """Returns the result's shape if the op leaves the first size of its first input alone."""
        stated = self.shape(op.outputs[0]) if op.outputs else None
        if not (stated and first):
            return None
        last = self.values(op.inputs[-1])
        if op.type in ("ConcatV2", "Sum", "Mean", "Max", "ExpandDims"):
            rank = max(len(first), len(stated))
            keeps = last is not None and all(isinstance(x, int) and x % rank for x in last)
        elif op.type == "Tile":
            keeps = last is not None and last[0] == 1
        elif op.type == "MatMul":
            keeps = not op.get_attr("transpose_a")
        else:
            keeps = op.type == "OneHot" and op.get_attr("axis") == -1
        return [first[0], *stated[1:]] if keeps else None


def _fits_32_bits(size: Size) -> bool:
    return isinstance(size, str) or abs(size) < 1 << 31


def _product(sizes: list[Size] | None) -> list[Size] | None:
    """Returns the product as a list of one, if it is a number or a single unknown size."""
    if sizes is None:
        return None
    known = math.prod(each for each in sizes if isinstance(each, int))
    unknown: list[Size] = [each for each in sizes if isinstance(each, str)]
    if not unknown:
        return [known]
    return unknown if len(unknown) == 1 and known == 1 else None


def _part(op: tf.Operation, whole: list[Size], rest: list[list[Any]]) -> list[Size] | None:
    """Returns the values that a slice or a gather takes from a vector."""
    if any(len(each) != 1 or isinstance(each[0], str) for each in rest):
        return None
    numbers = [each[0] for each in rest]
    if op.type == "Slice" and numbers[0] + max(numbers[1], 0) <= len(whole):
        return whole[numbers[0] :][: None if numbers[1] == -1 else numbers[1]]
    if op.type == "GatherV2" and 0 <= numbers[0] < len(whole):
        return [whole[numbers[0]]]
    if op.type != "StridedSlice" or op.get_attr("new_axis_mask") or op.get_attr("ellipsis_mask"):
        return None
    begin, end, stride = numbers
    if op.get_attr("shrink_axis_mask"):
        return [whole[begin]] if -len(whole) <= begin < len(whole) else None
    begin = None if op.get_attr("begin_mask") else begin
    return whole[begin : None if op.get_attr("end_mask") else end : stride]


def _without_minus_one(sizes: list[Size], before: list[Size] | None) -> list[Size] | None:
    """Returns a reshaped tensor's sizes, if the one that is left open can be told."""
    if before is None:
        return None
    unknown = [each for each in before if isinstance(each, str)]
    for each in sizes:
        if isinstance(each, str):
            if each not in unknown:
                return None
            unknown.remove(each)
    total = math.prod(each for each in before if isinstance(each, int))
    given = -math.prod(each for each in sizes if isinstance(each, int))
    if given <= 0 or total % given or not (left := _product([total // given, *unknown])):
        return None
    return [left[0] if each == -1 else each for each in sizes]


def _broadcast(shapes: list[list[Size] | None]) -> list[Size] | None:
    known = [each for each in shapes if each is not None]
    if len(known) < len(shapes):
        return None
    result: list[Size] = []
    for axis in range(-max(map(len, known)), 0):
        sizes = {each[axis] for each in known if len(each) >= -axis} - {1}
        if len(sizes) > 1:
            return None
        result.append(sizes.pop() if sizes else 1)
    return result
