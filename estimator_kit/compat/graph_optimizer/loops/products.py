"""Finds the thin products of a recurrent loop that one large product outside of it can replace.

A cell multiplies its input and its state, side by side, by one matrix. The input's share does not
depend on the pass before, nor does the gradient that goes back to the input, nor the sum that makes
the weights' gradient.
"""

from typing import NamedTuple

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.loops.frames import Carried
from estimator_kit.compat.graph_optimizer.loops.recurrence import Recurrence


class Projection(NamedTuple):
    """`concat([position, *others]) @ weights`, where `position` is read from a sequence."""

    sequence: tf.Tensor
    others: list[tf.Tensor]
    weights: tf.Tensor


class PartOfGradient(NamedTuple):
    """`gradient @ transpose(weights[rows])`, the share of one of the things side by side."""

    gradient: tf.Tensor
    weights: tf.Tensor
    rows: slice


def projection(recurrence: Recurrence, op: tf.Operation) -> Projection | None:
    """Returns the parts of a `MatMul`, if it is such a product."""
    left, weights = map(recurrence.source, op.inputs)
    if op.get_attr("transpose_a") or op.get_attr("transpose_b") or not _is_fixed(weights):
        return None
    parts = [left]
    if left.op.type == "ConcatV2" and patterns.constant(left.op.inputs[-1]) in (1, -1):
        parts = [recurrence.source(each) for each in left.op.inputs[:-1]]
    sequence = recurrence.read.get(parts[0].op)
    if sequence is None or patterns.size(sequence, -1) is None:
        return None
    return Projection(sequence, parts[1:], weights)


def part_of_gradient(recurrence: Recurrence, tensor: tf.Tensor) -> PartOfGradient | None:
    """Returns the parts of a tensor, if it is a product with fixed weights, or columns of one."""
    product, rows = recurrence.source(tensor), slice(None)
    found = patterns.match(product, ("Slice", "whole", "offset", "size"))
    if found:
        offsets, sizes, index = found["offset"].op, found["size"].op, found["offset"].value_index
        is_part = (offsets.type, sizes.type) == ("ConcatOffset", "ShapeN")
        if not (is_part and found["size"] is offsets.inputs[index + 1]):
            return None
        product = recurrence.source(found["whole"])
        widths = [patterns.size(each, -1) or 0 for each in sizes.inputs]
        if 0 in widths or sum(widths) != patterns.size(product, -1) or len(widths) < 2:
            return None
        rows = slice(sum(widths[:index]), sum(widths[: index + 1]))
    op = product.op
    if op.type != "MatMul" or op.get_attr("transpose_a") or not op.get_attr("transpose_b"):
        return None
    gradient, weights = map(recurrence.source, op.inputs)
    return PartOfGradient(gradient, weights, rows) if _is_fixed(weights) else None


def summed_product(recurrence: Recurrence, carried: Carried) -> list[tf.Tensor] | None:
    """Returns `a` and `b` if the value only adds up `transpose(a) @ b`, as a weight's gradient."""
    found = patterns.match(carried.following, ("Add|AddV2", "before", "addend"))
    if not (found and found["before"] is carried.current and len(carried.current.consumers()) == 1):
        return None
    op = recurrence.source(found["addend"]).op
    if op.type != "MatMul" or not op.get_attr("transpose_a") or op.get_attr("transpose_b"):
        return None
    return [recurrence.source(each) for each in op.inputs]


def of_all_positions(sequence: tf.Tensor, matrix: tf.Tensor, transposed: bool = False) -> tf.Tensor:
    """Multiplies each position of a sequence by the matrix, in one product."""
    product = tf.matmul(as_rows(sequence), matrix, transpose_b=transposed)
    result = tf.reshape(product, tf.concat([tf.shape(sequence)[:2], tf.shape(product)[1:]], 0))
    result.set_shape([*sequence.shape[:2], product.shape[1]])
    return result


def as_rows(sequence: tf.Tensor) -> tf.Tensor:
    """Returns a sequence of matrices as one, with all their rows."""
    return tf.reshape(sequence, [-1, patterns.size(sequence, -1) or tf.shape(sequence)[-1]])


def _is_fixed(tensor: tf.Tensor) -> bool:
    return tensor.op.type in ("Enter", "ReadVariableOp")
