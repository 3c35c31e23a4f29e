"""The kernels behind `tf.contrib.factorization`'s weighted alternating least squares (WALS)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

# A batch may hold a whole matrix, so the factors of its entries are gathered a part at a time.
_FLOATS_AT_ONCE = 2**20


class NormalEquations(NamedTuple):
    """What the observed entries add to each side of each row's equations."""

    partial_lhs: tf.Tensor
    partial_rhs: tf.Tensor


def wals_compute_partial_lhs_and_rhs(
    factors: Any,
    factor_weights: Any,
    unobserved_weights: Any,
    input_weights: Any,
    input_indices: Any,
    input_values: Any,
    entry_weights: Any,
    input_block_size: Any,
    input_is_transpose: Any,
    name: str | None = None,
) -> NormalEquations:
    """Sums, for each row of a sparse matrix, two terms over its entries.

    For an entry with value `v`, weight `w` and its column's factor `f`, they are `w * outer(f, f)`
    and `v * (unobserved_weights + w) * f`. The weight is the entry's own, if there are such, or
    else its row's times its column's.
    """
    with tf.name_scope(name or "WALSComputePartialLhsAndRhs"):
        factors, values, unobserved = _floats(factors, input_values, unobserved_weights)
        of_rows, of_columns, of_entries = _floats(input_weights, factor_weights, entry_weights)
        indices = tf.reshape(tf.cast(input_indices, tf.int64), [-1, 2])
        indices = tf.where(input_is_transpose, indices[:, ::-1], indices)
        rows, columns = tf.unstack(indices, axis=1)
        weights = tf.cond(
            tf.size(of_entries) > 0,
            lambda: of_entries,
            lambda: tf.gather(of_rows, rows) * tf.gather(of_columns, columns),
        )
        row_count = tf.cast(input_block_size, tf.int64)
        lhs = _sum_outer_products(factors, rows, columns, weights, row_count)
        shape = [row_count, tf.shape(factors, tf.int64)[0]]
        weighted = tf.SparseTensor(indices, values * (unobserved + weights), shape)
        return NormalEquations(lhs, tf.sparse.sparse_dense_matmul(weighted, factors))


def masked_matmul(
    a: Any, b: Any, mask_indices: Any, transpose_a: Any, transpose_b: Any, name: str | None = None
) -> tf.Tensor:
    """Returns only those entries of the product of two matrices that `mask_indices` lists."""
    with tf.name_scope(name or "MaskedMatmul"):
        a, b = _floats(a, b)
        rows = tf.transpose(a, tf.where(transpose_a, [1, 0], [0, 1]))
        columns = tf.transpose(b, tf.where(transpose_b, [0, 1], [1, 0]))
        indices = tf.reshape(tf.cast(mask_indices, tf.int64), [-1, 2])

        def multiply(part: slice) -> tf.Tensor:
            row, column = tf.unstack(indices[part], 2, axis=1)
            return tf.reduce_sum(tf.gather(rows, row) * tf.gather(columns, column), axis=1)

        return _in_parts(multiply, tf.shape(indices)[0], floats_each=tf.shape(rows)[1], rank=1)


def _floats(*values: Any) -> list[tf.Tensor]:
    return [tf.convert_to_tensor(each, tf.float32) for each in values]


def _sum_outer_products(
    factors: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor, weights: tf.Tensor, row_count: Any
) -> tf.Tensor:
    """Returns the sum of `w * outer(f, f)` for each row.

    Each row's entries are dealt into groups of one size, and its last group is filled up with
    weights of zero. A group's sum is then one product of matrices. With the mean length of a row as
    that size, the filling at most doubles the work.
    """
    order = tf.argsort(tf.cast(rows, tf.int32), stable=True)
    lengths = tf.math.unsorted_segment_sum(tf.ones_like(order), rows, row_count)
    size = tf.size(order) // tf.maximum(tf.size(lengths), 1) + 1
    groups = tf.ragged.range(tf.cumsum(lengths, exclusive=True), tf.cumsum(lengths), size)
    row_of_group = groups.value_rowids()
    places = groups.values[:, None] + tf.range(size)
    is_entry = places < tf.gather(tf.cumsum(lengths), row_of_group)[:, None]
    # Filling repeats the group's first entry, so a NaN cannot reach another row.
    entries = tf.gather(order, tf.where(is_entry, places, places[:, :1]))
    group_weights = tf.where(is_entry, tf.gather(weights, entries), 0.0)
    group_columns = tf.gather(columns, entries)

    def multiply(part: slice) -> tf.Tensor:
        gathered = tf.gather(factors, group_columns[part])
        return tf.matmul(gathered * group_weights[part][..., None], gathered, transpose_a=True)

    sums = _in_parts(multiply, tf.size(row_of_group), size * tf.shape(factors)[1], rank=3)
    return tf.math.unsorted_segment_sum(sums, row_of_group, row_count)


def _in_parts(
    compute: Callable[[slice], tf.Tensor], count: Any, floats_each: Any, rank: int
) -> tf.Tensor:
    """Calls `compute` for one slice of `range(count)` after another, and joins the results."""
    step = _FLOATS_AT_ONCE // tf.maximum(floats_each, 1) + 1
    part_count = count // step + 1
    results = tf.TensorArray(tf.float32, part_count, infer_shape=False)

    def add_part(index: tf.Tensor, results: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        return index + 1, results.write(index, compute(slice(index * step, (index + 1) * step)))

    _, results = tf.while_loop(lambda index, _: index < part_count, add_part, (0, results))
    return tf.ensure_shape(results.concat(), [None] * rank)
