"""Restores TPUEstimator's checkpoints and input context, and the arguments of its optimizers."""

import functools
import inspect
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_estimator.python.estimator.tpu import tpu_estimator

from estimator_kit.compat.patches import Patch, Scope

_v1 = tf.compat.v1

_SAVER = Patch(
    "estimator.tpu.tpu_estimator:TPUEstimator._call_model_fn",
    Scope.TF1,
    "Its own CheckpointSaverHook runs beside one from the model_fn",
)
_HOST = Patch(
    "estimator.tpu.tpu_context:TPUContext.current_host",
    Scope.TF1,
    "It counts the calls of the input_fn, and is None in the model_fn",
)
_WRAPPED = Patch(
    "python.tpu.tpu_optimizer:CrossShardOptimizer.__init__",
    Scope.TF1,
    "It wraps any object with an optimizer's methods",
)
_GRADIENT_DESCENT = Patch(
    "python.tpu.tpu_embedding:StochasticGradientDescentParameters.__init__",
    Scope.TF1,
    "The bounds of the weights follow the rate, and gradients are not accumulated",
)
_FLAT = "It takes coordinates without the axis of depth, which 1.15's TPUs did not have"
_ASSIGNMENT = Patch("python.tpu.device_assignment:DeviceAssignment.__init__", Scope.TF1, _FLAT)
_ASSIGN = Patch("python.tpu.device_assignment:device_assignment", Scope.TF1, _FLAT)
_ANY_NUMBER_OF_STEPS = 100_000


def restore() -> None:
    """Applies this module's patches."""
    _SAVER.wrap(_with_its_own_saver)
    _HOST.set(property(lambda context: context._invocation_index))
    _WRAPPED.wrap(_around_any_optimizer)
    _GRADIENT_DESCENT.wrap(_with_the_bounds_first)
    _ASSIGNMENT.wrap(functools.partial(_with_depth, {"core_assignment": 0}))
    _ASSIGN.wrap(functools.partial(_with_depth, {"computation_shape": 1, "computation_stride": 1}))


def _with_depth(depths: dict[str, int], function: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls the function with a depth put into each named argument that has (x, y, core)."""
    given = inspect.signature(function).bind(*args, **kwargs)
    for name, depth in depths.items():
        if np.shape(given.arguments.get(name, ()))[-1:] == (3,):
            given.arguments[name] = np.insert(given.arguments[name], 2, depth, axis=-1)
    return function(*given.args, **given.kwargs)


def _with_the_bounds_first(
    initialize: Any,
    parameters: Any,
    learning_rate: float,
    clip_weight_min: float | None = None,
    clip_weight_max: float | None = None,
    **later: Any,
) -> None:
    """Takes 1.15's arguments. A call with one that came later keeps today's accumulation."""
    initialize(
        parameters,
        learning_rate,
        clip_weight_min=clip_weight_min,
        clip_weight_max=clip_weight_max,
        **later or {"use_gradient_accumulation": False},
    )


def _with_its_own_saver(build: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
    """Gives training on a TPU the hook that saves as the RunConfig says, in every case."""
    spec, config = build(estimator, *args, **kwargs), estimator._config
    is_on_tpu = any(spec.train_op is x for x in _v1.get_collection(tpu_estimator._TPU_TRAIN_OP))
    if not (is_on_tpu and (config.save_checkpoints_secs or config.save_checkpoints_steps)):
        return spec
    if not spec.training_chief_hooks:
        hook = _v1.train.CheckpointSaverHook(
            estimator.model_dir,
            config.save_checkpoints_secs,
            config.save_checkpoints_steps,
            scaffold=spec.scaffold,
        )
        spec = spec._replace(training_chief_hooks=[hook])
    loop = estimator._iterations_per_training_loop
    steps = loop.value if loop.unit == "count" else _ANY_NUMBER_OF_STEPS
    spec.training_chief_hooks[0]._set_steps_per_run(steps)
    return spec


def _around_any_optimizer(
    initialize: Any, wrapper: Any, opt: Any, *args: Any, **kwargs: Any
) -> None:
    is_from_keras = hasattr(opt, "get_updates")  # 1.15 refused those too.
    if isinstance(opt, _v1.train.Optimizer) or is_from_keras:
        initialize(wrapper, opt, *args, **kwargs)
    else:
        initialize(wrapper, _v1.train.Optimizer(False, "Accepted"), *args, **kwargs)
        wrapper._opt = opt
