"""Makes an Estimator like the script's, on a device and in a folder of our choice."""

from __future__ import annotations

import copy
import importlib
from typing import Any, Callable, Iterable

import tensorflow.compat.v1 as tf

from . import tpu_arguments
from .patching import declare, wrap

_TPU_ARGUMENTS = declare(
    "estimator.tpu.tpu_estimator:TPUEstimator.__init__",
    "Keeps its arguments, to make it again on another device",
)
_SUM = declare(
    "python.ops.gen_tpu_ops:cross_replica_sum",
    "Lets CrossShardOptimizer run on the side without a TPU",
)
_RESOLVER = declare(
    "python.distribute.cluster_resolver:TPUClusterResolver.__init__,cluster_spec,get_job_name,"
    "get_master,master",
    "Keeps the side without a TPU from looking for one",
)
# These hooks only watch, write or stop, so they change no result.
_NEEDLESS_HOOKS = {
    "CheckpointSaverHook", "InMemoryEvaluatorHook", "LoggingTensorHook", "NanTensorHook",
    "ProfilerHook", "StepCounterHook", "StopAtStepHook", "SummarySaverHook", "_StopOnPredicateHook",
}  # fmt: skip


def apply_patches(has_a_tpu: bool, replicas: Callable[[], int]) -> None:
    """Records each TPUEstimator's arguments, and lets TPU code run on a side without a TPU.

    `replicas` returns 0 outside a TPU's program.
    """

    def add_up(real: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        return real(x, *args, **kwargs) if replicas() else tf.identity(x)

    wrap(_TPU_ARGUMENTS, tpu_arguments.construct_and_record)
    wrap(_SUM, add_up)
    if not has_a_tpu:
        wrap(_RESOLVER, lambda real, *_, **__: "" if "master" in real.__name__ else None)


def model_fn_of(estimator: Any) -> Any:
    """Returns the script's own model_fn, without the wrapper that a TPUEstimator adds."""
    if tpu_arguments.are_recorded(estimator):
        return tpu_arguments.recorded(estimator)["model_fn"]
    return estimator._model_fn


def call_with_accepted(function: Any, **offered: Any) -> Any:
    """Gives a model_fn or an input_fn those arguments that it names."""
    named = importlib.import_module("tensorflow.python.util.function_utils").fn_args(function)
    return function(**{name: value for name, value in offered.items() if name in named})


def needed_hooks(hooks: Iterable[Any] | None) -> list[Any]:
    """Returns the hooks that may affect the results."""
    kinds = ((hook, {each.__name__ for each in type(hook).__mro__}) for hook in hooks or ())
    return [hook for hook, names in kinds if _NEEDLESS_HOOKS.isdisjoint(names)]


def make(
    estimator: Any, model_fn: Any, folder: str, input_mode: str, tpu: str | None, warm_starts: bool
) -> Any:
    """Returns a copy of the script's Estimator, with this model_fn, folder and TPU.

    Every mode gets the batch size of `input_mode`. The copy saves no checkpoints and no summaries.
    """
    config = copy.copy(estimator._config)
    session = tf.ConfigProto()
    session.CopyFrom(estimator._session_config)
    session.ClearField("cluster_def")
    vars(config).update(
        _model_dir=folder, _master=tpu or "", _evaluation_master=tpu or "", _session_config=session,
        _save_checkpoints_steps=None, _save_checkpoints_secs=None, _save_summary_steps=None,
        _log_step_count_steps=None, _train_distribute=None, _eval_distribute=None, _cluster=None,
    )  # fmt: skip
    arguments = {
        "model_fn": model_fn,
        "model_dir": folder,
        "config": config,
        "params": estimator._params,
        "warm_start_from": estimator._warm_start_settings if warm_starts else None,
    }
    if not tpu_arguments.are_recorded(estimator):
        return tf.estimator.Estimator(**arguments)
    config._tpu_config = config.tpu_config._replace(iterations_per_loop=1, tpu_job_name=None)
    own = tpu_arguments.recorded(estimator)
    batch_size = own[tpu_arguments.BATCH_SIZES[input_mode]]
    arguments.update(dict.fromkeys(tpu_arguments.BATCH_SIZES.values(), batch_size))
    return tf.estimator.tpu.TPUEstimator(**{**own, **arguments, "use_tpu": bool(tpu)})
