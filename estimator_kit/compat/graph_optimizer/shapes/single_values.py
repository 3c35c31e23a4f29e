"""Looks a feature column's ids up directly, where each example has at most one.

A column makes a sparse tensor of them, reshapes it twice, drops the unknown ids, fills the empty
rows, and then averages over each row. For single values, all that is one `gather`.
"""

from typing import NamedTuple

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.shapes.symbols import Symbols

_KNOWN_IDS = ("Reshape", ("Where", ("GreaterEqual", "ids", "zero")))
_FILL = ("SparseFillEmptyRows", ("GatherV2", "indices", "kept"), ("GatherV2", "ids", "kept"))
_ROW_NUMBERS = ("Reshape", ("Tile", ("ExpandDims", ("Range", "start", "count", "step")), "times"))
_OF_BUCKETS = ("Cast", ("Transpose", ("Pack", _ROW_NUMBERS, ("Tile", ("Range", "first", "one")))))
_COMBINERS = ("SparseSegmentSum", "SparseSegmentMean", "SparseSegmentSqrtN")


class _Single(NamedTuple):
    """The indices of a sparse matrix with at most one value in each row, which is in column 0."""

    indices: tf.Tensor
    dense_shape: tf.Tensor


def rewrite(copy: GraphCopy) -> int:
    """Replaces the sparse ops of each such lookup, and of its gradient."""
    fills = [op for op in copy.ops("SparseFillEmptyRows") if not copy.step.regions[op]]
    if not fills:
        return 0
    symbols, lookups = Symbols(copy.step), []
    for op in fills:
        found = patterns.match(op, _FILL)
        known = found and patterns.match(found["kept"], _KNOWN_IDS)
        if not (found and known and known["ids"] is found["ids"]):
            continue
        is_plain = patterns.constant(known["zero"]) == patterns.constant(op.inputs[3]) == 0
        single = _single(found["indices"], op.inputs[2], symbols)
        if single and is_plain and not copy.is_used(op.outputs[3]):
            lookups.append((op, single, found["ids"], symbols.values(single.dense_shape)))
    for op, single, ids, sizes in lookups:
        combiners = _combiners(copy, op.outputs[0])
        with copy.replacing(op):
            shape = single.dense_shape
            if sizes is None or sizes[1] != 1:  # A cross that has no value at all has no column.
                shape = tf.maximum(shape, [0, 1])
            _replace_fill(copy, op, single.indices, shape, ids)
        for each in combiners:
            with copy.replacing(each):
                copy.replace(each.outputs[0], _for_single_values(each))
    return len(lookups)


def _single(indices: tf.Tensor, dense_shape: tf.Tensor, symbols: Symbols) -> _Single | None:
    """Returns the first form of a sparse matrix, if it is sure to have single values."""
    op, sizes = patterns.origin(indices).op, symbols.values(dense_shape)
    if not sizes or len(sizes) != 2:
        return None
    if op.type == "SparseReshape":
        before = symbols.values(op.inputs[1])
        keeps_rows = before and before[0] == sizes[0]
        return _single(op.inputs[0], op.inputs[1], symbols) if keeps_rows else None
    if op.type == "SparseCross":
        count = op.get_attr("N")
        sparse = zip(op.inputs[:count], op.inputs[2 * count : 3 * count], strict=True)
        is_single = all(_single(*each, symbols) for each in sparse) and all(
            each.shape.rank == 2 and patterns.size(each, 1) == 1 for each in op.inputs[3 * count :]
        )
    elif op.type == "Where":
        is_single = sizes[1] == 1 and symbols.shape(op.inputs[0]) == sizes
    else:
        found = patterns.match(op, _OF_BUCKETS)
        wanted = {"start": [0], "count": sizes[:1], "step": [1], "times": [1, 1], "first": [0]}
        is_single = sizes[1] == 1 and bool(
            found
            and all(symbols.values(found[x]) == (wanted | {"one": [1]})[x] for x in found.tensors)
        )
    return _Single(indices, dense_shape) if is_single else None


def _replace_fill(
    copy: GraphCopy, op: tf.Operation, indices: tf.Tensor, shape: tf.Tensor, ids: tf.Tensor
) -> None:
    unknown = tf.constant(-1, ids.dtype)
    column = tf.raw_ops.SparseToDense(
        sparse_indices=indices, output_shape=shape, sparse_values=ids, default_value=unknown,
        validate_indices=False,
    )  # fmt: skip
    column.set_shape([None, 1])
    dense = tf.reshape(column, [-1])
    rows = tf.range(shape[0])
    copy.replace(op.outputs[1], tf.maximum(dense, 0))
    copy.replace(op.outputs[2], dense < 0)
    copy.replace(op.outputs[0], tf.stack([rows, tf.zeros_like(rows)], 1))


def _combiners(copy: GraphCopy, indices: tf.Tensor) -> list[tf.Operation]:
    """Returns the ops that combine each row's vectors, and their gradients."""
    types = (*_COMBINERS, *(f"{each}Grad" for each in _COMBINERS))
    rows = [op.outputs[0] for op in copy.consumers(indices) if _takes_first_column(op)]
    rows += [op.outputs[0] for x in rows for op in copy.consumers(x) if op.type == "Cast"]
    return [op for x in rows for op in copy.consumers(x) if op.type in types and op.inputs[2] is x]


def _takes_first_column(op: tf.Operation) -> bool:
    if op.type != "StridedSlice":
        return False
    masks = [op.get_attr(f"{each}_mask") for each in ("begin", "end", "shrink_axis")]
    begin, _, strides = map(patterns.constant, op.inputs[1:])
    return masks == [1, 1, 2] and begin is not None and begin[1] == 0 and list(strides) == [1, 1]


def _for_single_values(op: tf.Operation) -> tf.Tensor:
    if op.type in _COMBINERS:
        return tf.gather(op.inputs[0], op.inputs[1])
    return tf.math.unsorted_segment_sum(op.inputs[0], op.inputs[1], op.inputs[3])
