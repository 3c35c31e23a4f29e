"""The update rules for a table's used rows. If all rows are used, each is the dense rule.

Each is a `rows.Rule`: it updates its slots in `state`, and returns what to subtract from the rows.
"""

import tensorflow as tf

from model_fns.sparse.rows import State


def sgd(state: State, rate: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    """Returns the step of plain gradient descent."""
    return rate * gradient


def momentum(
    state: State, rate: tf.Tensor, gradient: tf.Tensor, *, momentum: float, nesterov: bool
) -> tf.Tensor:
    """Returns the step of `MomentumOptimizer`."""
    speed = state.update_rows("Momentum", lambda old: momentum * old + gradient)
    return rate * (gradient + momentum * speed if nesterov else speed)


def adagrad(state: State, rate: tf.Tensor, gradient: tf.Tensor, *, initial: float) -> tf.Tensor:
    """Returns the step of `AdagradOptimizer`."""
    squares = state.update_rows("Adagrad", lambda old: old + tf.square(gradient), initial)
    return rate * gradient * tf.math.rsqrt(squares)


def rmsprop(
    state: State,
    rate: tf.Tensor,
    gradient: tf.Tensor,
    *,
    decay: float,
    momentum: float,
    epsilon: float,
) -> tf.Tensor:
    """Returns the step of `RMSPropOptimizer`."""
    squares = _average(state, "RMSProp", tf.square(gradient), decay, initial=1.0)
    step = rate * gradient * tf.math.rsqrt(squares + epsilon)
    return state.update_rows("RMSProp_1", lambda old: momentum * old + step)


def adam(
    state: State,
    rate: tf.Tensor,
    gradient: tf.Tensor,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tf.Tensor:
    """Returns the step of `AdamOptimizer`. All rows share one count for the bias correction."""
    steps = state.update_scalar("Adam_steps", lambda old: old + 1)
    mean = _average(state, "Adam", gradient, beta1)
    squares = _average(state, "Adam_1", tf.square(gradient), beta2)
    corrected = rate * tf.sqrt(1 - beta2**steps) / (1 - beta1**steps)
    return corrected * mean / (tf.sqrt(squares) + epsilon)


def nadam(
    state: State,
    rate: tf.Tensor,
    gradient: tf.Tensor,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
) -> tf.Tensor:
    """Returns the step of Dozat's Nadam, with the schedule of momentum that tf_keras uses."""
    steps = state.update_scalar("Nadam_steps", lambda old: old + 1)
    now, following = (beta1 * (1 - 0.5 * 0.96 ** (0.004 * x)) for x in (steps, steps + 1))
    product = state.update_scalar("Nadam_product", lambda old: old * now, initial=1.0)
    mean = _average(state, "Nadam", gradient, beta1)
    squares = _average(state, "Nadam_1", tf.square(gradient), beta2)
    ahead = (1 - now) / (1 - product) * gradient + following / (1 - product * following) * mean
    return rate * ahead / (tf.sqrt(squares / (1 - beta2**steps)) + epsilon)


def _average(
    state: State, name: str, value: tf.Tensor, decay: float, initial: float = 0.0
) -> tf.Tensor:
    """Updates the slot `name` as a moving average of `value`, and returns its used rows."""
    return state.update_rows(name, lambda old: old + (1 - decay) * (value - old), initial)
