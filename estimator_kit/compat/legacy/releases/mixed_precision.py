"""`tf.keras.mixed_precision.experimental`, which 2.9 removed, on top of its successor."""

from typing import Any

import tensorflow as tf
from tensorflow.python.training.experimental import loss_scale as loss_scales
from typing_extensions import override

from estimator_kit.compat.patches import Patch, Scope

_COMPILE = Patch(
    "keras.engine.training:Model._get_optimizer",
    Scope.TF2,
    "Scales the loss as a `mixed_precision.experimental.Policy` says",
)


class Policy(tf.keras.mixed_precision.Policy):
    """A dtype policy that also says how `compile` scales the loss."""

    def __init__(self, name: str, loss_scale: Any = "auto") -> None:
        super().__init__(name)
        if loss_scale == "auto":
            loss_scale = "dynamic" if name == "mixed_float16" else None
        self.loss_scale = loss_scales.get(loss_scale)

    @property
    def should_cast_variables(self) -> bool:
        """Whether variables are kept in another dtype than the one that layers compute in."""
        return self.variable_dtype != self.compute_dtype


class _StandsForItsSuccessor(type):
    """Lets `isinstance` take each of today's loss scale optimizers for an experimental one."""

    @override
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, tf.keras.mixed_precision.LossScaleOptimizer)


class LossScaleOptimizer(metaclass=_StandsForItsSuccessor):
    """Scales the loss by a number, by a `LossScale`, or with "dynamic" by a scale that adapts."""

    def __new__(cls, optimizer: Any = None, loss_scale: Any = None, opt: Any = None) -> Any:
        """Returns today's class with the same settings. 1.15 called the optimizer `opt`."""
        return _scaled(opt or optimizer, loss_scale)


def _scaled(optimizer: Any, loss_scale: Any) -> Any:
    scale = loss_scales.get(loss_scale)
    wrap = tf.keras.mixed_precision.LossScaleOptimizer
    if isinstance(scale, loss_scales.FixedLossScale):
        return wrap(optimizer, False, scale.get_config()["loss_scale_value"])
    if not isinstance(scale, loss_scales.DynamicLossScale) or scale.multiplier != 2:
        raise ValueError(
            f"loss_scale is {loss_scale!r}. Give a number, 'dynamic', a FixedLossScale, or a "
            "DynamicLossScale whose multiplier is 2."
        )
    return wrap(optimizer, True, scale.initial_loss_scale, scale.increment_period)


def get_layer_policy(layer: Any) -> Any:
    """Returns a layer's dtype policy."""
    return layer.dtype_policy


def restore() -> None:
    """Has `compile` obey the loss scale of an experimental policy."""
    _COMPILE.wrap(_with_the_policys_scale)


def _with_the_policys_scale(get: Any, model: Any, optimizer: Any) -> Any:
    policy = model.dtype_policy
    if not isinstance(policy, Policy):
        return get(model, optimizer)

    def prepare(identifier: Any) -> Any:
        found = tf.keras.optimizers.get(identifier)
        if policy.loss_scale is None or hasattr(found, "inner_optimizer"):
            return found
        return _scaled(found, policy.loss_scale)

    return tf.nest.map_structure(prepare, optimizer)
