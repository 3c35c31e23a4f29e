"""Schedules that depend on the step alone."""

import itertools
from collections.abc import Sequence

import tensorflow as tf
from tf_keras.optimizers import schedules as keras_schedules

from estimator_kit.contract.errors import UsageError
from model_fns.schedules.base import LearningRate, Schedule, check_range


def constant(learning_rate: float) -> Schedule:
    """Keeps the same rate at every step."""
    return Schedule.from_rate(learning_rate)


def exponential(
    learning_rate: float,
    *,
    decay_rate: float,
    decay_steps: float | None = None,
    decay_epochs: float | None = None,
    steps_per_epoch: float | None = None,
    staircase: bool = False,
) -> Schedule:
    """Multiplies by `decay_rate` every `decay_steps` or `decay_epochs`: smoothly, or in stairs."""
    if decay_steps is None and decay_epochs is not None and steps_per_epoch is not None:
        decay_steps = decay_epochs * steps_per_epoch
    elif decay_steps is None or decay_epochs is not None:
        raise UsageError("Give either decay_steps, or decay_epochs with steps_per_epoch.")
    check_range("decay_rate", decay_rate, 0, above=True)
    _check(learning_rate, decay_steps)
    return Schedule(
        keras_schedules.ExponentialDecay(float(learning_rate), decay_steps, decay_rate, staircase)
    )


def cosine(learning_rate: float, *, decay_steps: float, final_learning_rate: float = 0) -> Schedule:
    """Falls along half a cosine to `final_learning_rate` over `decay_steps`, and stays there."""
    _check(learning_rate, decay_steps, final_learning_rate)
    falling = keras_schedules.CosineDecay(float(learning_rate - final_learning_rate), decay_steps)
    return Schedule(lambda step: falling(step) + final_learning_rate)


def polynomial(
    learning_rate: float, *, decay_steps: float, final_learning_rate: float = 0, power: float = 1
) -> Schedule:
    """Falls to `final_learning_rate` over `decay_steps`, in a line if `power` is 1."""
    _check(learning_rate, decay_steps, final_learning_rate)
    check_range("power", power, 0, above=True)
    return Schedule(
        keras_schedules.PolynomialDecay(
            float(learning_rate), float(decay_steps), float(final_learning_rate), float(power)
        )
    )


def inverse_sqrt(learning_rate: float, *, decay_steps: float) -> Schedule:
    """Holds the rate for `decay_steps`, and then falls with the root of the step."""
    _check(learning_rate, decay_steps)

    def rate(step: tf.Tensor) -> tf.Tensor:
        return learning_rate * tf.math.rsqrt(tf.maximum(tf.cast(step, tf.float32) / decay_steps, 1))

    return Schedule(rate)


def piecewise(
    learning_rate: float, *, boundaries: Sequence[int], rates: Sequence[float]
) -> Schedule:
    """Changes to `rates[i]` once `boundaries[i]` steps are done."""
    rises = all(first < second for first, second in itertools.pairwise(boundaries))
    if len(boundaries) == 0 or len(boundaries) != len(rates) or not rises:
        raise UsageError(
            f"Give rising boundaries and a rate for each, not {list(boundaries)} and {list(rates)}."
        )
    values = [float(rate) for rate in (learning_rate, *rates)]
    check_range("Each rate", min(values), 0)

    # Keras's version branches, which costs a condition per boundary in every step.
    def rate(step: tf.Tensor) -> tf.Tensor:
        passed = tf.cast(step >= [int(each) for each in boundaries], tf.int32)
        return tf.gather(values, tf.reduce_sum(passed))

    return Schedule(rate)


def with_warmup(schedule: LearningRate, *, steps: int, start: float = 0) -> Schedule:
    """Rises in a line from `start` to where the schedule is after `steps`, then follows it."""
    check_range("The warm-up's steps", steps, 1)
    check_range("The warm-up's start", start, 0)
    inner = Schedule.from_rate(schedule)

    def rate(step: tf.Tensor) -> tf.Tensor:
        progress = tf.minimum(tf.cast(step, tf.float32) / steps, 1)
        return (1 - progress) * start + progress * inner(tf.maximum(step, int(steps)))

    return Schedule(rate, inner.plateau)


def _check(learning_rate: float, decay_steps: float, final_learning_rate: float = 0) -> None:
    check_range("The learning rate", learning_rate, 0)
    check_range("final_learning_rate", final_learning_rate, 0)
    check_range("decay_steps", decay_steps, 0, above=True)
