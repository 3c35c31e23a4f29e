"""The areas under the ROC and precision-recall curves, from histograms of the logits."""

import math

import tensorflow as tf

_BINS = 1024
_SMALLEST_LOGIT, _LARGEST_LOGIT = 0.05, 100.0


def histograms(logits: tf.Tensor, actual: tf.Tensor, weights: tf.Tensor, count: int) -> tf.Tensor:
    """Returns the weight by label, answer and score. With a `count` of 1 the labels are pooled."""
    # Bins that widen with the logit tell apart timid scores and confident ones alike.
    spread = tf.asinh(logits / _SMALLEST_LOGIT) / math.asinh(_LARGEST_LOGIT / _SMALLEST_LOGIT)
    spread = tf.clip_by_value(tf.where(tf.math.is_nan(spread), 0.0, spread), -1, 1)
    bins = tf.minimum(tf.cast((spread + 1) * _BINS / 2, tf.int32), _BINS - 1)
    cells = ((tf.range(logits.shape[1]) % count) * 2 + tf.cast(actual, tf.int32)) * _BINS + bins
    each = tf.tile(weights[:, None], [1, logits.shape[1]])
    flat = tf.math.unsorted_segment_sum(each, cells, count * 2 * _BINS)
    return tf.reshape(flat, [count, 2, _BINS])


def area(histograms: tf.Tensor) -> tf.Tensor:
    """Returns the chance that a yes outscores a no, with half for a tie. NaN if one is absent."""
    no, yes = histograms[..., 0, :], histograms[..., 1, :]
    wins = tf.reduce_sum(yes * (tf.cumsum(no, axis=-1) - no / 2), axis=-1)
    return wins / (tf.reduce_sum(no, axis=-1) * tf.reduce_sum(yes, axis=-1))


def average_precision(histograms: tf.Tensor) -> tf.Tensor:
    """Returns the mean over the yeses of the precision at their score. NaN if there is none."""
    no, yes = histograms[..., 0, :], histograms[..., 1, :]
    found, flagged = (tf.cumsum(each, axis=-1, reverse=True) for each in (yes, yes + no))
    precisions = tf.math.divide_no_nan(found, flagged)
    return tf.reduce_sum(yes * precisions, axis=-1) / tf.reduce_sum(yes, axis=-1)
