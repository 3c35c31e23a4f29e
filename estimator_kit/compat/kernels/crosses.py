"""The kernels behind `tf.contrib.layers.crossed_column`."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

_SEED = 0xDECAFCAFFE
_GOLDEN_RATIO = 0x9E3779B97F4A7800 - 2**64
_Sparse = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


def sparse_feature_cross_v2(
    indices: Any,
    values: Any,
    shapes: Any,
    dense: Any,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    out_type: Any,
    internal_type: Any,
    name: str | None = None,
) -> _Sparse:
    """Crosses sparse and dense features, through TensorFlow's kernel `SparseCross`."""
    return tuple(
        tf.raw_ops.SparseCross(
            indices=indices,
            values=values,
            shapes=shapes,
            dense_inputs=dense,
            hashed_output=hashed_output,
            num_buckets=num_buckets,
            hash_key=hash_key,
            out_type=out_type,
            internal_type=internal_type,
            name=name,
        )
    )


def sparse_feature_cross(
    indices: Any,
    values: Any,
    shapes: Any,
    dense: Any,
    hashed_output: bool,
    num_buckets: int,
    out_type: Any,
    internal_type: Any,
    name: str | None = None,
) -> _Sparse:
    """Crosses with the first hash function, which was the default and which checkpoints rely on."""
    # The places of the results, and results in text, do not depend on the hash function.
    places, crossed, shape = sparse_feature_cross_v2(
        indices, values, shapes, dense, hashed_output, num_buckets, 0, out_type, internal_type, name
    )
    if not hashed_output:
        return places, crossed, shape
    columns = [
        tf.RaggedTensor.from_value_rowids(x, where[:, 0], shape[0], validate=False)
        for where, x in zip(indices, values, strict=True)
    ]
    columns += map(tf.RaggedTensor.from_tensor, dense)
    hashed = tf.fill(tf.shape(crossed), tf.constant(_SEED, tf.int64))
    for feature in _features_of_each_cross(columns, *tf.unstack(places, 2, axis=1)):
        shifted = tf.bitwise.left_shift(hashed, 10) + tf.bitwise.right_shift(hashed, 4)
        hashed = tf.bitwise.bitwise_xor(hashed, feature + _GOLDEN_RATIO + shifted)
    buckets = tf.constant(num_buckets or tf.int64.max, tf.uint64)
    return places, tf.bitcast(tf.bitcast(hashed, tf.uint64) % buckets, tf.int64), shape


def _features_of_each_cross(columns: Sequence[Any], row: Any, place: Any) -> list[tf.Tensor]:
    """Returns, for each column, the feature that it gives to each cross.

    Within a row, the last column's features change fastest.
    """
    features: list[tf.Tensor] = []
    for column in reversed(columns):
        numbers = column.values
        if numbers.dtype == tf.string:
            numbers = tf.bitcast(tf.fingerprint(numbers), tf.int64)
        count = tf.gather(column.row_lengths(), row)
        features.insert(0, tf.gather(numbers, tf.gather(column.row_starts(), row) + place % count))
        place //= count
    return features
