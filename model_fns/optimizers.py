"""Optimizer factories. An optimizer belongs to one graph, and Estimator builds many."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

__all__ = ["adam", "momentum", "rmsprop", "sgd"]

LearningRate = float | Callable[[tf.Tensor], tf.Tensor]
"""A number, or a function of the global step."""

_train = tf.compat.v1.train


@dataclasses.dataclass(frozen=True)
class OptimizerFactory:
    _create: Callable[[tf.Tensor], Any]
    _learning_rate: LearningRate

    def __call__(self) -> Any:
        return self.with_learning_rate()[0]

    def with_learning_rate(self) -> tuple[Any, tf.Tensor]:
        """Returns a new optimizer, and the rate that it uses in this step."""
        rate = self._learning_rate
        if callable(rate):
            rate = rate(_train.get_or_create_global_step().read_value())
        tensor = tf.cast(rate, tf.float32)
        return self._create(tensor), tensor


def sgd(learning_rate: LearningRate) -> OptimizerFactory:
    return OptimizerFactory(_train.GradientDescentOptimizer, learning_rate)


def momentum(
    learning_rate: LearningRate, *, momentum: float = 0.9, nesterov: bool = False
) -> OptimizerFactory:
    create = functools.partial(_train.MomentumOptimizer, momentum=momentum, use_nesterov=nesterov)
    return OptimizerFactory(create, learning_rate)


def rmsprop(
    learning_rate: LearningRate,
    *,
    decay: float = 0.9,
    momentum: float = 0.0,
    epsilon: float = 1e-10,
) -> OptimizerFactory:
    create = functools.partial(
        _train.RMSPropOptimizer, decay=decay, momentum=momentum, epsilon=epsilon
    )
    return OptimizerFactory(create, learning_rate)


def adam(
    learning_rate: LearningRate, *, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8
) -> OptimizerFactory:
    create = functools.partial(_train.AdamOptimizer, beta1=beta1, beta2=beta2, epsilon=epsilon)
    return OptimizerFactory(create, learning_rate)
