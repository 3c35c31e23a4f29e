"""Computes metrics and loss over all examples, whatever the batch size and the padding."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

Tensors = Mapping[str, tf.Tensor]


def eval_metrics(sums: Tensors, finish: Callable[[Tensors], Tensors]) -> tuple[Any, Any]:
    """Returns TPUEstimatorSpec's `eval_metrics`. Only a batch's `sums` cross the outfeed."""

    def metric_fn(**per_replica: tf.Tensor) -> dict[str, tuple[tf.Tensor, tf.Operation]]:
        totals, updates = {}, []
        for name, rows in per_replica.items():
            total = _local_variable(f"total_{name}", rows.shape[1:], tf.float64)
            updates.append(total.assign_add(tf.reduce_sum(tf.cast(rows, tf.float64), axis=0)))
            totals[name] = total.read_value()
        update = tf.group(updates)
        return {name: (value, update) for name, value in finish(totals).items()}

    return metric_fn, {name: value[None] for name, value in sums.items()}


def loss_that_averages_exactly(loss_sum: tf.Tensor, weight_sum: tf.Tensor, name: str) -> tf.Tensor:
    """Returns a loss whose plain mean over the steps is the mean over all examples.

    Estimator reports that plain mean and allows no other metric named "loss", so a padded batch
    would count as much as a full one. Each step therefore returns what brings the sum of the
    values so far to the number of steps times the true mean so far.
    """
    state = _local_variable(f"{name}_state", [3], tf.float32)
    before = state.read_value()
    after = before + tf.stack([loss_sum, weight_sum, 1.0])

    def steps_times_mean(totals: tf.Tensor) -> tf.Tensor:
        return totals[2] * tf.math.divide_no_nan(totals[0], totals[1])

    with tf.control_dependencies([state.assign(after)]):
        return steps_times_mean(after) - steps_times_mean(before)


def _local_variable(name: str, shape: Any, dtype: tf.DType) -> tf.Variable:
    return tf.compat.v1.get_variable(
        f"evaluation/{name}",
        shape,
        dtype,
        initializer=tf.compat.v1.zeros_initializer(),
        trainable=False,
        collections=[tf.compat.v1.GraphKeys.LOCAL_VARIABLES],
        use_resource=True,
    )
