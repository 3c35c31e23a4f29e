"""Makes an Estimator like the script's, with our model_fn and on a device of our choice."""

from __future__ import annotations

import copy
import importlib
from typing import Any

import tensorflow.compat.v1 as tf

from .. import tpu_arguments
from ..patching import declare, wrap

_TPU_ARGUMENTS = declare(
    "estimator.tpu.tpu_estimator:TPUEstimator.__init__",
    "Keeps its arguments, to make it again on another device",
)
_RESOLVER = declare(
    "python.distribute.cluster_resolver:TPUClusterResolver.__init__,cluster_spec,get_job_name,"
    "get_master,master",
    "Keeps the side without a TPU from looking for one",
)


def apply_patches(has_a_tpu: bool) -> None:
    """Records each TPUEstimator's arguments, and lets a side without a TPU name one."""
    wrap(_TPU_ARGUMENTS, tpu_arguments.construct_and_record)
    if not has_a_tpu:
        wrap(_RESOLVER, lambda real, *_, **__: "" if "master" in real.__name__ else None)


def estimator_api() -> Any:
    """Returns `tf.estimator`, which 1.15 lacks if a script imports `tensorflow_estimator` first."""
    if hasattr(tf, "estimator"):
        return tf.estimator
    return importlib.import_module("tensorflow_estimator.python.estimator.api._v1.estimator")


def model_fn_of(estimator: Any) -> Any:
    """Returns the script's own model_fn, without the wrapper that a TPUEstimator adds."""
    if tpu_arguments.are_recorded(estimator):
        return tpu_arguments.recorded(estimator)["model_fn"]
    return estimator._model_fn


def call_with_accepted(function: Any, **offered: Any) -> Any:
    """Gives a model_fn or an input_fn those arguments that it names."""
    named = importlib.import_module("tensorflow.python.util.function_utils").fn_args(function)
    return function(**{name: value for name, value in offered.items() if name in named})


def is_one(estimator: Any) -> bool:
    """Returns whether `make` has made this Estimator."""
    return hasattr(estimator, "_stands_in")


def make(estimator: Any, model_fn: Any, tpu: str | None) -> Any:
    """Returns a copy of the script's Estimator, with this model_fn and TPU.

    The copy has the same model directory, but by itself saves no checkpoints and no summaries.
    """
    config = copy.copy(estimator._config)
    session = tf.ConfigProto()
    session.CopyFrom(estimator._session_config)
    session.ClearField("cluster_def")
    # That pass may have an op wait for the input's read, in place of using its result. The read
    # then runs although its results are fed, and a batch is lost.
    rewrites = session.graph_options.rewrite_options
    rewrites.dependency_optimization = rewrites.OFF
    vars(config).update(
        _master=tpu or "", _evaluation_master=tpu or "", _session_config=session,
        _save_checkpoints_steps=None, _save_checkpoints_secs=None, _save_summary_steps=None,
        _log_step_count_steps=None, _train_distribute=None, _eval_distribute=None, _cluster=None,
    )  # fmt: skip
    arguments = {
        "model_fn": model_fn,
        "model_dir": None,
        "config": config,
        "params": estimator._params,
        "warm_start_from": estimator._warm_start_settings,
    }
    if tpu_arguments.are_recorded(estimator):
        config._tpu_config = config.tpu_config._replace(iterations_per_loop=1, tpu_job_name=None)
        own = tpu_arguments.recorded(estimator)
        made = estimator_api().tpu.TPUEstimator(**{**own, **arguments, "use_tpu": bool(tpu)})
    else:
        made = estimator_api().Estimator(**arguments)
    made._stands_in = True
    return made
