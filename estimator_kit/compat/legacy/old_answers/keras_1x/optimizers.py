"""The old answers of Keras's optimizers."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.keras_1x.replacing import Function, restores
from estimator_kit.compat.legacy.releases.optimizers import clipped

_OPTIMIZER = "optimizers.legacy.optimizer_v2:OptimizerV2"
_CLIPPED_EARLY = "Gradients were clipped where they were computed: by norm, and then by value"


@restores(f"{_OPTIMIZER}.get_gradients", _CLIPPED_EARLY)
def _get_gradients(today: Function, optimizer: Any, loss: Any, params: Any) -> list[Any]:
    return [clipped(optimizer, each) for each in today(optimizer, loss, params)]


@restores(f"{_OPTIMIZER}._compute_gradients", _CLIPPED_EARLY)
def _compute_gradients(today: Function, optimizer: Any, *args: Any, **kwargs: Any) -> list[Any]:
    pairs = today(optimizer, *args, **kwargs)
    return [(clipped(optimizer, gradient), variable) for gradient, variable in pairs]


@restores(f"{_OPTIMIZER}._transform_gradients", "`apply_gradients` did not clip")
def _transform_gradients(today: Function, optimizer: Any, grads_and_vars: Any) -> Any:
    is_of_2x = optimizer.global_clipnorm is not None or optimizer.gradient_transformers
    return today(optimizer, grads_and_vars) if is_of_2x else grads_and_vars


@restores(f"{_OPTIMIZER}._create_all_weights", "A loaded model's slots were named as `fit` does")
def _create_weights(today: Function, optimizer: Any, var_list: Any) -> None:
    if tf.executing_eagerly() or tf.get_current_name_scope():  # `apply_gradients` has a scope.
        return today(optimizer, var_list)
    with tf.compat.v1.name_scope("training"), tf.compat.v1.name_scope(optimizer._name):
        return today(optimizer, var_list)


@restores("optimizers.legacy.ftrl:Ftrl.__init__", "1.15's checkpoints have no variable for `beta`")
def _ftrl(today: Function, optimizer: Any, *args: Any, **kwargs: Any) -> None:
    today(optimizer, *args, **kwargs)
    if optimizer._hyper["beta"] == 0:
        optimizer._hyper["beta"] = float  # What can be called gets no variable.
