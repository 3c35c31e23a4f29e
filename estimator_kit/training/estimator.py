"""Makes the TPUEstimator that runs a model_fn, on a TPU or off it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.compat import seeds
from estimator_kit.config.options import Options
from estimator_kit.config.run_config import make_run_config
from estimator_kit.contract import ModelFn, UsageError, call_with_accepted, check_signature
from estimator_kit.training import model_dir


def make_estimator(
    model_fn: ModelFn, options: Options, *, params: Mapping[str, Any] | None = None
) -> Any:
    """Returns a stock TPUEstimator. Its `params` hold every option by name, and then `params`."""
    check_signature(model_fn, "a model_fn", 0, ("features", "labels", "mode", "params", "config"))
    config = make_run_config(options)
    if is_built_by_kit(model_fn):
        # It writes the loss itself. Estimator's copy would land on other steps on each device.
        config = config.replace(save_summary_steps=0)
    eval_batch_size = options.eval_batch_size or options.train_batch_size
    return tf.compat.v1.estimator.tpu.TPUEstimator(
        model_fn=_guarded(model_fn),
        config=config,
        params={
            **dataclasses.asdict(options),
            "eval_batch_size": eval_batch_size,
            **(params or {}),
        },
        use_tpu=options.use_tpu,
        eval_on_tpu=options.use_tpu,
        train_batch_size=options.train_batch_size,
        eval_batch_size=eval_batch_size,
        predict_batch_size=eval_batch_size,
        export_to_tpu=False,
    )


def is_built_by_kit(model_fn: ModelFn) -> bool:
    return getattr(model_fn, "is_built_by_kit", False)


def _guarded(model_fn: ModelFn) -> ModelFn:
    """Seeds the weights and checks the checkpoint. Also takes `params`, as TPUEstimator demands."""

    def guarded(features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        with seeds.initializers_follow_graph_seed():
            spec = call_with_accepted(
                model_fn, features=features, labels=labels, mode=mode, params=params, config=config
            )
        if params["use_tpu"] and mode != "train" and isinstance(spec, tf.estimator.EstimatorSpec):
            raise UsageError(
                "To evaluate or predict on a TPU, the model_fn must return a TPUEstimatorSpec. "
                "model_fns.make_spec returns the right one for each device."
            )
        if (mode == "train" and is_built_by_kit(model_fn)) or not _may_have_own_saver(spec):
            model_dir.check_same_model(config.model_dir, tf.compat.v1.global_variables())
        return spec

    return guarded


def _may_have_own_saver(spec: Any) -> bool:
    """Such a saver may restore only some variables, or restore them under other names."""
    return bool(
        getattr(spec, "scaffold_fn", None)
        or getattr(getattr(spec, "scaffold", None), "saver", None)
        or tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.SAVERS)
    )
