"""Makes an Estimator like the script's, on a device and in a folder of our choice."""

from __future__ import annotations

import copy
import importlib
import inspect
from typing import Any, Iterable

import tensorflow.compat.v1 as tf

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
_BATCH_SIZES = {
    "train": "train_batch_size",
    "eval": "eval_batch_size",
    "infer": "predict_batch_size",
}
# They only watch, write or stop.
_NEEDLESS_HOOKS = {
    "CheckpointSaverHook", "InMemoryEvaluatorHook", "LoggingTensorHook", "NanTensorHook",
    "ProfilerHook", "StepCounterHook", "StopAtStepHook", "SummarySaverHook", "_StopOnPredicateHook",
}  # fmt: skip


def apply_patches(has_a_tpu: bool, replicas: Any) -> None:
    """`replicas` is a function that returns 0 outside a TPU's program."""

    def remember(construct: Any, estimator: Any, *args: Any, **kwargs: Any) -> None:
        construct(estimator, *args, **kwargs)
        given = inspect.signature(construct).bind(estimator, *args, **kwargs).arguments
        estimator._tpu_arguments = dict(list(given.items())[1:])

    def add_up(real: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        return real(x, *args, **kwargs) if replicas() else tf.identity(x)

    wrap(_TPU_ARGUMENTS, remember)
    wrap(_SUM, add_up)
    if not has_a_tpu:
        wrap(_RESOLVER, lambda real, *_, **__: "" if "master" in real.__name__ else None)


def is_for_a_tpu(estimator: Any) -> bool:
    return hasattr(estimator, "_tpu_arguments")


def model_fn_of(estimator: Any) -> Any:
    return estimator._tpu_arguments["model_fn"] if is_for_a_tpu(estimator) else estimator._model_fn


def call_with_accepted(function: Any, **offered: Any) -> Any:
    """Gives a model_fn or an input_fn those arguments that it names."""
    named = importlib.import_module("tensorflow.python.util.function_utils").fn_args(function)
    return function(**{name: value for name, value in offered.items() if name in named})


def needed_hooks(hooks: Iterable[Any] | None) -> list[Any]:
    kinds = ((hook, {each.__name__ for each in type(hook).__mro__}) for hook in hooks or ())
    return [hook for hook, names in kinds if _NEEDLESS_HOOKS.isdisjoint(names)]


def make(
    estimator: Any, model_fn: Any, folder: str, input_mode: str, tpu: str | None, warm_starts: bool
) -> Any:
    """All its modes have the batch size of `input_mode`. It saves nothing."""
    config = copy.copy(estimator._config)
    session = tf.ConfigProto()
    session.CopyFrom(estimator._session_config)
    session.ClearField("cluster_def")
    vars(config).update(
        _model_dir=folder, _master=tpu or "", _evaluation_master=tpu or "", _session_config=session,
        _save_checkpoints_steps=None, _save_checkpoints_secs=None, _save_summary_steps=None,
        _log_step_count_steps=None, _train_distribute=None, _eval_distribute=None, _cluster=None,
    )  # fmt: skip
    arguments = {"model_fn": model_fn, "model_dir": folder, "config": config}
    arguments["params"] = estimator._params
    arguments["warm_start_from"] = estimator._warm_start_settings if warm_starts else None
    if not is_for_a_tpu(estimator):
        return tf.estimator.Estimator(**arguments)
    config._tpu_config = config.tpu_config._replace(iterations_per_loop=1, tpu_job_name=None)
    own = estimator._tpu_arguments
    arguments.update(dict.fromkeys(_BATCH_SIZES.values(), own.get(_BATCH_SIZES[input_mode])))
    return tf.estimator.tpu.TPUEstimator(**{**own, **arguments, "use_tpu": bool(tpu)})
