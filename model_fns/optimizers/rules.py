"""The update rules, TensorFlow's or tf_keras's own, with a lazy one for tables of embeddings."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tf_keras

from estimator_kit.compat.model.keras_optimizers import KerasAdapter
from estimator_kit.contract.calling import check_signature
from estimator_kit.contract.errors import UsageError
from model_fns.optimizers.factory import GraphOptimizer, OptimizerFactory
from model_fns.optimizers.wrappers import with_weight_decay
from model_fns.schedules.base import LearningRate, check_range
from model_fns.sparse import lazy

_train = tf.compat.v1.train


def sgd(learning_rate: LearningRate) -> OptimizerFactory:
    """Returns a factory of plain gradient descent."""
    return OptimizerFactory.scheduled(_train.GradientDescentOptimizer, learning_rate, lazy.sgd)


def momentum(
    learning_rate: LearningRate, *, momentum: float = 0.9, nesterov: bool = False
) -> OptimizerFactory:
    """Returns a factory of gradient descent with momentum, or with Nesterov's."""
    _check_decays(momentum=momentum)
    create = functools.partial(_train.MomentumOptimizer, momentum=momentum, use_nesterov=nesterov)
    rule = functools.partial(lazy.momentum, momentum=momentum, nesterov=nesterov)
    return OptimizerFactory.scheduled(create, learning_rate, rule)


def adagrad(learning_rate: LearningRate, *, initial_accumulator: float = 0.1) -> OptimizerFactory:
    """Returns a factory of Adagrad.

    Steps shrink as a weight's squared gradients add up, so 0.05 is a usual rate.
    """
    check_range("initial_accumulator", initial_accumulator, 0, above=True)
    create = functools.partial(
        _train.AdagradOptimizer, initial_accumulator_value=initial_accumulator
    )
    rule = functools.partial(lazy.adagrad, initial=initial_accumulator)
    return OptimizerFactory.scheduled(create, learning_rate, rule)


def rmsprop(
    learning_rate: LearningRate,
    *,
    decay: float = 0.9,
    momentum: float = 0.0,
    epsilon: float = 1e-10,
) -> OptimizerFactory:
    """Returns a factory of RMSProp, with the defaults of version 1's `RMSPropOptimizer`."""
    _check_decays(decay=decay, momentum=momentum)
    create = functools.partial(
        _train.RMSPropOptimizer, decay=decay, momentum=momentum, epsilon=epsilon
    )
    rule = functools.partial(lazy.rmsprop, decay=decay, momentum=momentum, epsilon=epsilon)
    return OptimizerFactory.scheduled(create, learning_rate, rule)


def adam(
    learning_rate: LearningRate, *, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8
) -> OptimizerFactory:
    """Returns a factory of Adam, with the defaults of version 1's `AdamOptimizer`."""
    _check_decays(beta1=beta1, beta2=beta2)
    create = functools.partial(_train.AdamOptimizer, beta1=beta1, beta2=beta2, epsilon=epsilon)
    rule = functools.partial(lazy.adam, beta1=beta1, beta2=beta2, epsilon=epsilon)
    return OptimizerFactory.scheduled(create, learning_rate, rule)


def adamw(
    learning_rate: LearningRate,
    *,
    weight_decay: float = 0.01,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
) -> OptimizerFactory:
    """Returns a factory of Adam under `with_weight_decay`, which spares biases and norms."""
    plain = adam(learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)
    return with_weight_decay(plain, weight_decay)


def nadam(
    learning_rate: LearningRate, *, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-7
) -> OptimizerFactory:
    """Returns a factory of tf_keras's Nadam, which is Adam with Nesterov's momentum."""
    _check_decays(beta1=beta1, beta2=beta2)
    create = functools.partial(
        tf_keras.optimizers.legacy.Nadam, beta_1=beta1, beta_2=beta2, epsilon=epsilon
    )
    rule = functools.partial(lazy.nadam, beta1=beta1, beta2=beta2, epsilon=epsilon)
    return OptimizerFactory.scheduled(functools.partial(KerasAdapter, create), learning_rate, rule)


def adafactor(learning_rate: LearningRate, *, clip_threshold: float = 1.0) -> OptimizerFactory:
    """Returns a factory of tf_keras's Adafactor, which keeps less state than Adam.

    Steps are relative to each weight's size, so 0.01 is a usual rate.
    """
    create = functools.partial(tf_keras.optimizers.Adafactor, clip_threshold=clip_threshold)
    return from_keras(create, learning_rate)


def from_keras(
    create: Callable[[], Any], learning_rate: LearningRate | None = None
) -> OptimizerFactory:
    """Makes a tf_keras optimizer, legacy or not, acceptable to CrossShardOptimizer.

    Args:
        create: the optimizer's class, or a function that returns a new one.
        learning_rate: replaces the optimizer's own.
    """
    if not callable(create):
        raise UsageError(
            "Each graph needs its own optimizer, so give from_keras a class or a lambda, "
            f"not an instance of {type(create).__name__}."
        )
    check_signature(create, "a Keras optimizer factory", 0, ())
    if learning_rate is not None:
        return OptimizerFactory.scheduled(functools.partial(KerasAdapter, create), learning_rate)

    def make() -> GraphOptimizer:
        adapter = KerasAdapter(create)
        return GraphOptimizer(adapter, adapter.learning_rate)

    return OptimizerFactory(make)


def _check_decays(**decays: float) -> None:
    for name, value in decays.items():
        check_range(name, value, 0, 1)
