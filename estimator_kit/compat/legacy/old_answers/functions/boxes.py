"""The old answers of non-max suppression.

1.15's kernels dropped a box whose overlap reached the threshold. Today's drop it only above.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores

_AT_THE_THRESHOLD = "it also dropped a box whose overlap was exactly the threshold"


def _just_below(threshold: Any, like: Any) -> Any:
    """Returns the next smaller number, in the dtype of the tensor or array `like`."""
    if not tf.is_tensor(threshold):
        threshold = tf.constant(threshold, tf.float16 if _is_half(like) else tf.float32)
    known = tf.get_static_value(threshold)
    if known is None:
        return tf.math.nextafter(threshold, -1.0)
    return np.nextafter(known, known.dtype.type(-1))


def _is_half(values: Any) -> bool:
    return tf.as_dtype(getattr(values, "dtype", tf.float32)) == tf.float16


def _limits(size: Any, threshold: Any, like: Any = None) -> tuple[Any, Any]:
    """Returns today's size and threshold for old ones. At 0, the first box drops all others."""
    size = tf.convert_to_tensor(size, tf.int32)
    below = tf.maximum(_just_below(threshold, like), 0)
    return tf.where(tf.greater(threshold, 0), size, tf.minimum(size, 1)), below


@restores("image.non_max_suppression", _AT_THE_THRESHOLD, before="2.5")
def _suppress(
    today: Function,
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Any:
    return today(boxes, scores, *_limits(max_output_size, iou_threshold), score_threshold, name)


@restores("image.non_max_suppression_padded", f"it was a kernel, and {_AT_THE_THRESHOLD}")
def _suppress_and_pad(
    today: Function,
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
    **later: Any,
) -> Any:
    if later or (tf.convert_to_tensor(boxes).shape.rank or 2) > 2:  # A library for 2.x.
        arguments = max_output_size, iou_threshold, score_threshold, pad_to_max_output_size, name
        return today(boxes, scores, *arguments, **later)
    with tf.compat.v1.name_scope(name, "non_max_suppression_padded"):
        size, threshold = _limits(max_output_size, iou_threshold)
        found = tf.raw_ops.NonMaxSuppressionV4(
            boxes=boxes,
            scores=scores,
            # Padding needs the size that was asked for, and a TPU needs it to be a constant.
            max_output_size=max_output_size if pad_to_max_output_size else size,
            iou_threshold=threshold,
            score_threshold=score_threshold,
            pad_to_max_output_size=pad_to_max_output_size,
        )
        if not pad_to_max_output_size:
            return found
        is_kept = tf.range(max_output_size, dtype=tf.int32) < size
        indices = tf.where(is_kept, found.selected_indices, 0)
        return type(found)(indices, tf.minimum(found.valid_outputs, size))


@restores("image.non_max_suppression_overlaps", _AT_THE_THRESHOLD, before="2.5")
def _suppress_by_overlaps(
    today: Function,
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Any:
    threshold = _just_below(overlap_threshold, None)
    return today(overlaps, scores, max_output_size, threshold, score_threshold, name)


@restores(
    "image.non_max_suppression_with_scores", f"{_AT_THE_THRESHOLD}, also with a sigma", before="2.5"
)
def _suppress_softly(
    today: Function,
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> Any:
    if not tf.is_tensor(soft_nms_sigma) and soft_nms_sigma == 0:
        limits = _limits(max_output_size, iou_threshold, boxes)
        return today(boxes, scores, *limits, score_threshold, 0.0, name)
    with tf.compat.v1.name_scope(name, "non_max_suppression_with_scores"):
        boxes, scores = tf.convert_to_tensor(boxes), tf.convert_to_tensor(scores)
        scores, most = tf.reshape(scores, [-1]), tf.cast(max_output_size, tf.int32)
        decay = tf.cast(tf.math.divide_no_nan(-0.5, soft_nms_sigma), scores.dtype)

        def take_the_best(scores: Any, indices: Any, kept: Any) -> Any:
            best = tf.argmax(scores, output_type=tf.int32)
            overlaps = _overlaps(boxes, boxes[best])
            is_gone = (overlaps >= iou_threshold) | tf.equal(tf.range(tf.size(scores)), best)
            lowered = scores * tf.exp(decay * tf.square(overlaps))
            indices, kept = tf.concat([indices, [best]], 0), tf.concat([kept, [scores[best]]], 0)
            return tf.where(is_gone, tf.constant(-math.inf, scores.dtype), lowered), indices, kept

        def goes_on(scores: Any, indices: Any, _: Any) -> Any:
            return (tf.size(indices) < most) & tf.reduce_any(scores > score_threshold)

        start = (scores, tf.zeros([0], tf.int32), tf.zeros([0], scores.dtype))
        shapes = (tf.TensorShape([None]),) * 3
        found = tf.while_loop(goes_on, take_the_best, start, shapes)
        return tf.stop_gradient(found[1]), tf.stop_gradient(found[2])


def _overlaps(boxes: Any, other: Any) -> Any:
    """Returns each box's intersection with another, over their union."""
    low, high = tf.minimum(boxes[:, :2], boxes[:, 2:]), tf.maximum(boxes[:, :2], boxes[:, 2:])
    other_low, other_high = tf.minimum(other[:2], other[2:]), tf.maximum(other[:2], other[2:])
    sides = tf.nn.relu(tf.minimum(high, other_high) - tf.maximum(low, other_low))
    shared = tf.reduce_prod(sides, 1)
    areas = tf.reduce_prod(high - low, 1) + tf.reduce_prod(other_high - other_low)
    return tf.math.divide_no_nan(shared, areas - shared)
