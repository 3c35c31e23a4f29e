"""The kernels that sum a batch's gradients by node and bucket, and find the best splits in them.

The arithmetic has 1.15's order and precision, as a gain's last bit can decide between two splits.
"""

from typing import Any

import numpy as np
import tensorflow as tf

_TINY = np.float32(1e-15)
"""Gains that differ by less are equal, and a node with no more curvature has no logit."""
_NO_GAIN = np.finfo(np.float32).min


def boosted_trees_make_stats_summary(
    node_ids: Any,
    gradients: Any,
    hessians: Any,
    bucketized_features_list: list[Any],
    max_splits: int,
    num_buckets: int,
) -> tf.Tensor:
    """Returns the sums of gradients and hessians, as `[features, nodes, buckets, 2]`."""
    if not gradients.shape.is_compatible_with([None, 1]):
        raise ValueError(
            f"Boosted trees learn one logit, but the gradients have the shape {gradients.shape}. "
            "Use a head for two classes, or for a single number."
        )
    count = len(bucketized_features_list)
    cells = max_splits * num_buckets
    # As one complex number, both are summed in a single fast pass.
    pairs = tf.complex(tf.cast(gradients[:, 0], tf.float64), tf.cast(hessians[:, 0], tf.float64))
    first_cells = node_ids * num_buckets
    sums = []
    for buckets in bucketized_features_list:
        # A bucket beyond the last counts for the next node, as in 1.15. The spare cell is dropped.
        places = tf.minimum(first_cells + buckets, cells)
        sums.append(tf.math.unsorted_segment_sum(pairs, places, cells + 1)[:-1])
    numbers = tf.cast(tf.bitcast(tf.concat(sums, 0), tf.float64), tf.float32)
    return tf.reshape(numbers, [count, max_splits, num_buckets, 2])


def boosted_trees_calculate_best_gains_per_feature(
    node_id_range: Any,
    stats_summary_list: list[Any],
    l1: Any,
    l2: Any,
    tree_complexity: Any,
    min_node_weight: Any,
    max_splits: int,
) -> list[list[tf.Tensor]]:
    """Finds each feature's best split of each node in the range that is heavy enough.

    Returns five lists with a tensor for each feature: the nodes, the gains, the thresholds, and the
    logits to add on the left and on the right.
    """
    start, end = tf.unstack(node_id_range, 2)
    sums = tf.stack(stats_summary_list)[:, start:end]
    counts, *results = tf.numpy_function(
        _best_splits,
        [sums, start, l1, l2, tree_complexity, min_node_weight],
        [tf.int32, tf.int32, tf.float32, tf.int32, tf.float32, tf.float32],
    )
    counts.set_shape([len(stats_summary_list)])
    for result, shape in zip(results, [[None]] * 3 + [[None, 1]] * 2, strict=True):
        result.set_shape(shape)
    return [tf.split(result, counts) for result in results]


def logit_and_gain(gradient: Any, hessian: Any, l1: Any, l2: Any) -> tuple[Any, Any]:
    """Returns the logit that most lowers a node's regularized loss, and twice that decrease."""
    if l1 > 0:
        gradient = gradient - np.clip(gradient, -l1, l1)
    curvature = hessian + l2
    with np.errstate(all="ignore"):
        logit = np.where(curvature <= _TINY, np.float32(0), -gradient / curvature)
        return logit, -gradient * logit


def best_columns(gains: Any, ids: Any) -> Any:
    """Returns the column of each row's highest gain. Of equal gains, that with the lowest id wins.

    NaN stands for no candidate.
    """
    gains = np.fmax(gains, _NO_GAIN)
    with np.errstate(all="ignore"):
        behind = gains.max(axis=1, keepdims=True) - gains
        best = np.where(behind > 0, np.iinfo(np.int32).max, ids).argmin(axis=1)
        is_close = ((behind > 0) & (behind < 2 * _TINY)).any(axis=1)
        if is_close.any():
            best[is_close] = _best_in_turn(gains[is_close], ids)
    return best


def _best_in_turn(gains: Any, ids: Any) -> Any:
    """Compares column after column, as the order matters among gains that are almost equal."""
    best, highest = np.zeros(len(gains), np.intp), gains[:, 0].copy()
    for column in range(1, len(ids)):
        lead = gains[:, column] - highest
        wins = (lead >= _TINY) | ((lead > -_TINY) & (ids[column] < ids[best]))
        best[wins], highest[wins] = column, gains[wins, column]
    return best


def _best_splits(
    sums: Any, first_node: Any, l1: Any, l2: Any, tree_complexity: Any, min_node_weight: Any
) -> tuple[Any, ...]:
    """Returns the number of splits of each feature, and then the kernel's results end to end."""
    running = np.cumsum(sums, axis=2)
    is_heavy = ~(running[:, :, -1, 1] < min_node_weight)
    # From here on, a row is one feature at one node.
    gradients, hessians = running[..., 0][is_heavy], running[..., 1][is_heavy]
    all_gradients, all_hessians = gradients[:, -1:], hessians[:, -1:]
    left, left_gain = logit_and_gain(gradients, hessians, l1, l2)
    right, right_gain = logit_and_gain(all_gradients - gradients, all_hessians - hessians, l1, l2)
    gains = left_gain + right_gain
    thresholds = best_columns(gains, np.arange(gains.shape[1]))
    chosen = np.arange(len(gains)), thresholds
    unsplit_gain = left_gain[:, -1]
    return (
        is_heavy.sum(axis=1, dtype=np.int32),
        (first_node + np.nonzero(is_heavy)[1]).astype(np.int32),
        gains[chosen] - unsplit_gain - tree_complexity,
        thresholds.astype(np.int32),
        left[chosen][:, None],
        right[chosen][:, None],
    )
