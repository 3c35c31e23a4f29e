"""Checks of values that work inside a training step, where a TPU can raise nothing."""

import math

import tensorflow as tf

from estimator_kit.contract.keys import BAD_VALUE


def finite(values: tf.Tensor, problem: str) -> tf.Tensor:
    """Fails the step if a value is NaN or infinite. XLA skips the check, and passes the NaN on."""
    # A sum is several times faster than the check's own loop.
    check = tf.debugging.check_numerics(tf.reduce_sum(values - values), BAD_VALUE + problem)
    with tf.control_dependencies([check]):
        return tf.identity(values)


def ones_where(is_valid: tf.Tensor, problem: str) -> tf.Tensor:
    """Returns ones to multiply by, and fails the step where `is_valid` is false.

    Under XLA, which skips the check, those places are NaN and so is the loss.
    """
    return finite(tf.where(is_valid, 1.0, math.nan), problem)
