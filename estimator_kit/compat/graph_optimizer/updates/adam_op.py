"""Builds TensorFlow's own op for Adam, which both rewrites of that optimizer end in."""

import tensorflow as tf


def build(weights: tf.Tensor, gradient: tf.Tensor, **inputs: tf.Tensor) -> tf.Tensor | tf.Operation:
    """Builds the update, without the op's correction of the bias.

    `inputs` are the op's `m`, `v`, `lr`, `beta1`, `beta2` and `epsilon`.
    """
    zero = tf.zeros([], gradient.dtype.base_dtype)
    apply = tf.raw_ops.ResourceApplyAdam if weights.dtype == tf.resource else tf.raw_ops.ApplyAdam
    return apply(var=weights, grad=gradient, beta1_power=zero, beta2_power=zero, **inputs)
