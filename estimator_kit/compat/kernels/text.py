"""The kernels of `tf.contrib.text` and `tf.contrib.libsvm`."""

from typing import Any, NamedTuple

import tensorflow as tf

_PHILOX = 1
_DRAWS_PER_BLOCK = 4


class SkipGrams(NamedTuple):
    """Pairs of a token and one of its neighbours."""

    tokens: tf.Tensor
    labels: tf.Tensor


class LibsvmRows(NamedTuple):
    """The labels of some lines, and the parts of a sparse tensor of their features."""

    label: tf.Tensor
    feature_indices: tf.Tensor
    feature_values: tf.Tensor
    feature_shape: tf.Tensor


def skip_gram_generate_candidates(
    input_tensor: Any,
    min_skips: Any,
    max_skips: Any,
    start: Any,
    limit: Any,
    emit_self_as_target: Any,
    seed: int | None = 0,
    seed2: int | None = 0,
    name: str | None = None,
) -> SkipGrams:
    """Pairs each token with its neighbours, up to a distance that is drawn for each token."""
    with tf.name_scope(name or "SkipGramGenerateCandidates"):
        tokens = tf.ensure_shape(input_tensor, [None])[start:]
        tokens = tokens[: tf.where(tf.less(limit, 0), tf.size(tokens), limit)]
        count = tf.size(tokens)
        checks = [
            tf.debugging.Assert(
                tf.minimum(min_skips, max_skips) >= 0,
                ["Both min_skips and max_skips must be >= 0."],
            ),
            tf.debugging.Assert(
                tf.less_equal(min_skips, max_skips), ["min_skips must be <= max_skips."]
            ),
        ]
        with tf.control_dependencies(checks):
            reach = _draw(count, tf.identity(min_skips), tf.add(max_skips, 1), seed, seed2)
        places = tf.range(count)
        windows = tf.ragged.range(
            tf.maximum(places - reach, 0),
            tf.minimum(places + reach + 1, count),
            row_splits_dtype=tf.int32,
        )
        centres, neighbours = windows.value_rowids(), windows.values
        is_kept = tf.logical_or(tf.not_equal(centres, neighbours), emit_self_as_target)
        return SkipGrams(
            tf.gather(tokens, centres[is_kept]), tf.gather(tokens, neighbours[is_kept])
        )


def _draw(count: Any, low: Any, high: Any, seed: int | None, seed2: int | None) -> tf.Tensor:
    """Draws `count` integers from `range(low, high)`. With seeds, they are the old kernel's.

    That kernel went on in its random stream right after one draw more than it had used, while
    today's ops skip far ahead. So the place in the stream is kept here, in a table, which needs no
    initializer and is in no checkpoint.
    """
    if tf.executing_eagerly() or not (seed or seed2):
        return tf.raw_ops.RandomUniformInt(
            shape=[count], minval=low, maxval=high, seed=seed, seed2=seed2
        )
    table = tf.raw_ops.MutableHashTableV2(key_dtype=tf.int64, value_dtype=tf.int64)
    zero, key, stream = (tf.constant(each or 0, tf.int64) for each in (0, seed, seed2))
    block = tf.raw_ops.LookupTableFindV2(table_handle=table, keys=zero, default_value=zero)
    block = tf.reshape(block, [])
    next_block = block + tf.cast(count // _DRAWS_PER_BLOCK + 1, tf.int64)
    advanced = tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=zero, values=next_block)
    with tf.control_dependencies([advanced]):
        return tf.raw_ops.StatelessRandomUniformIntV2(
            shape=[count],
            key=tf.bitcast([key], tf.uint64),
            counter=tf.bitcast([block, stream], tf.uint64),
            alg=_PHILOX,
            minval=low,
            maxval=high,
        )


def decode_libsvm(
    input: Any, num_features: int, dtype: Any = None, label_dtype: Any = None, name: Any = None
) -> LibsvmRows:
    """Parses lines of the form `label index:value index:value`, in a tensor of any shape."""
    with tf.name_scope(name or "DecodeLibsvm"):
        lines = tf.convert_to_tensor(input, tf.string)
        shape = tf.shape(lines, tf.int64)
        words = tf.strings.split(tf.reshape(lines, [-1]))
        labels = tf.strings.to_number(
            words[:, :1].to_tensor(shape=[None, 1]), label_dtype or "int64"
        )
        features = words[:, 1:]
        is_valid = tf.strings.regex_full_match(features.values, r"\d+:[^:]+")
        check = tf.debugging.Assert(
            tf.reduce_all(is_valid),
            ["Invalid feature. Write index:value, with an index >= 0:", features.values[~is_valid]],
        )
        with tf.control_dependencies([check]):
            pairs = tf.reshape(tf.strings.split(tf.identity(features.values), ":").values, [-1, 2])
        line_places = tf.gather(tf.where(tf.fill(shape, True)), features.value_rowids())
        return LibsvmRows(
            tf.reshape(labels, shape),
            tf.concat([line_places, tf.strings.to_number(pairs[:, :1], tf.int64)], axis=1),
            tf.strings.to_number(pairs[:, 1], dtype or tf.float32),
            tf.concat([shape, [num_features]], axis=0),
        )
