"""Updates the rows of a table that a step has used, by the formulas in TensorFlow's TPU protos."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from estimator_kit.compat.tpu import embedding_config
from estimator_kit.tpu.embeddings.tables import Table

_Rows: TypeAlias = tf.Tensor
_Values = tuple[_Rows, ...]


def update(
    table: Table, by_core: Sequence[tuple[tf.Tensor, _Rows]], rates: Sequence[tf.Tensor]
) -> tf.Operation:
    """Returns the op that applies one step's gradients to a table.

    `by_core` has each core's ids with their gradients, and `rates` the dynamic learning rates by
    tag.
    """
    settings = table.descriptor.optimization_parameters
    source = settings.learning_rate
    rate = rates[source.dynamic.tag] if source.HasField("dynamic") else source.constant
    ids, gradients = (tf.concat(list(each), 0) for each in zip(*by_core, strict=True))
    if settings.gradient_accumulation_status != embedding_config.Accumulation.DISABLED:
        return _apply(table, ids, gradients, rate)
    # Without accumulation the cores update a row in turn, beginning with core `id % cores`.
    cores = tf.concat([tf.zeros_like(x) + core for core, (x, _) in enumerate(by_core)], 0)
    done = tf.no_op()
    for turn in range(len(by_core)):
        with tf.control_dependencies([done]):
            now = tf.where(tf.equal((cores - ids) % len(by_core), turn))[:, 0]
            done = _apply(table, tf.gather(ids, now), tf.gather(gradients, now), rate)
    return done


def _apply(table: Table, ids: tf.Tensor, gradients: _Rows, rate: Any) -> tf.Operation:
    """Sums the gradients by id, and updates those rows of the weights and of each slot."""
    settings = table.descriptor.optimization_parameters
    kind = settings.WhichOneof("parameters")
    if settings.adam.use_non_lazy_adam:
        ids, places = tf.range(table.descriptor.vocabulary_size, dtype=tf.int64), ids
    else:
        ids, places = tf.unique(ids)
    gradient = tf.math.unsorted_segment_sum(gradients, places, tf.size(ids))
    gradient = _clipped(gradient, settings.gradient_clipping_limits)
    weights, *slots = (table.read(ids, slot) for slot in range(len(table.shards[0])))
    decay = settings.weight_decay_factor
    if decay:
        if settings.multiply_weight_decay_factor_by_learning_rate:
            decay = decay * rate
        weights *= 1 - decay
    weights, *slots = FORMULAS[kind](getattr(settings, kind), rate, gradient, weights, *slots)
    values = [_clipped(weights, settings.clipping_limits), *slots]
    with tf.control_dependencies(values):
        return tf.group([table.write(ids, slot, each) for slot, each in enumerate(values)])


def _clipped(rows: _Rows, limits: Any) -> _Rows:
    lower = limits.lower.value if limits.HasField("lower") else -math.inf
    upper = limits.upper.value if limits.HasField("upper") else math.inf
    return tf.clip_by_value(rows, lower, upper)


def _shrunk(rows: _Rows, amount: Any) -> _Rows:
    return tf.sign(rows) * tf.maximum(tf.abs(rows) - amount, 0.0)


def _sgd(settings: Any, rate: Any, gradient: _Rows, weights: _Rows) -> _Values:
    return (weights - rate * gradient,)


def _adagrad(settings: Any, rate: Any, gradient: _Rows, weights: _Rows, squares: _Rows) -> _Values:
    squares += tf.square(gradient)
    return weights - rate * gradient * tf.math.rsqrt(squares), squares


def _proximal_adagrad(
    settings: Any, rate: Any, gradient: _Rows, weights: _Rows, squares: _Rows
) -> _Values:
    weights, squares = _adagrad(settings, rate, gradient, weights, squares)
    step = rate * tf.math.rsqrt(squares)
    return _shrunk(weights, step * settings.l1) / (1 + step * settings.l2), squares


def _momentum(settings: Any, rate: Any, gradient: _Rows, weights: _Rows, speed: _Rows) -> _Values:
    speed = settings.momentum * speed + gradient
    step = gradient + settings.momentum * speed if settings.use_nesterov else speed
    return weights - rate * step, speed


def _rms_prop(
    settings: Any, rate: Any, gradient: _Rows, weights: _Rows, squares: _Rows, speed: _Rows
) -> _Values:
    squares += (1 - settings.rho) * (tf.square(gradient) - squares)
    speed = settings.momentum * speed + rate * gradient * tf.math.rsqrt(squares + settings.epsilon)
    return weights - speed, squares, speed


def _adam(
    settings: Any, rate: Any, gradient: _Rows, weights: _Rows, mean: _Rows, squares: _Rows
) -> _Values:
    """Applies Adam without bias correction.

    The hardware leaves the correction of the first steps' bias to the learning rate.
    """
    mean += (1 - settings.beta1) * (gradient - mean)
    squares += (1 - settings.beta2) * (tf.square(gradient) - squares)
    if settings.use_sum_inside_sqrt:
        size = tf.sqrt(squares + settings.epsilon**2)
    else:
        size = tf.sqrt(squares) + settings.epsilon
    return weights - rate * mean / size, mean, squares


def _ftrl(
    settings: Any, rate: Any, gradient: _Rows, weights: _Rows, squares: _Rows, linear: _Rows
) -> _Values:
    # The linear slot holds its usual value times this, which lets the rate be zero.
    scale, inverse = (rate, 1.0) if settings.multiply_linear_by_lr else (1.0, tf.divide(1.0, rate))
    before, squares = squares**-settings.lr_power, squares + tf.square(gradient)
    after = squares**-settings.lr_power
    linear += scale * gradient - inverse * (after - before) * weights
    curvature = inverse * (after + settings.beta) + 2 * scale * settings.l2
    return tf.math.divide_no_nan(-_shrunk(linear, scale * settings.l1), curvature), squares, linear


FORMULAS: dict[str, Callable[..., _Values]] = {
    "adagrad": _adagrad,
    "adam": _adam,
    "ftrl": _ftrl,
    "momentum": _momentum,
    "proximal_adagrad": _proximal_adagrad,
    "rms_prop": _rms_prop,
    "stochastic_gradient_descent": _sgd,
}
