"""Makes the TPUEstimator that runs a model_fn, on a TPU or off it."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import seeds
from estimator_kit.compat.speed import fast_estimators
from estimator_kit.config.options import Options, as_params
from estimator_kit.contract.built import BuiltModelFn, takes_padding
from estimator_kit.contract.calling import ModelFn, call_with_accepted, check_signature
from estimator_kit.contract.errors import UsageError
from estimator_kit.devices.run_config import make_run_config
from estimator_kit.storage import matching


def make_estimator(
    model_fn: ModelFn, options: Options, *, params: Mapping[str, Any] | None = None
) -> Any:
    """Returns a stock TPUEstimator. Its `params` hold every option by name, and then `params`."""
    config = make_run_config(options)
    if isinstance(model_fn, BuiltModelFn):
        # It writes the loss itself. Estimator's copy would land on other steps on each device.
        config = config.replace(save_summary_steps=0)
    estimator = _estimator(
        _guarded(model_fn, checks_checkpoint=True), options, config, params or {}
    )
    fast_estimators.choose(estimator, is_fast=True)
    return estimator


def driven_estimator(
    model_fn: ModelFn, options: Options, config: Any, params: Mapping[str, Any], replicas: int = 1
) -> Any:
    """Returns the TPUEstimator whose graphs the driver runs in its own sessions.

    It does not compare the latest checkpoint with the model, as the driver chooses each
    checkpoint and compares that.

    Args:
        replicas: those of a strategy, which TPUEstimator does not divide the batch among.
    """
    guarded = _guarded(model_fn, checks_checkpoint=False)
    driven = guarded if isinstance(model_fn, BuiltModelFn) else _with_the_global_loss(guarded)
    estimator = _estimator(driven, options, config, params, replicas)
    fast_estimators.choose(estimator, is_fast=False)  # The driver has its own sessions.
    return estimator


def _estimator(
    model_fn: ModelFn, options: Options, config: Any, params: Mapping[str, Any], replicas: int = 1
) -> Any:
    eval_batch_size = options.eval_batch_size or options.train_batch_size
    return tf.compat.v1.estimator.tpu.TPUEstimator(
        model_fn=model_fn,
        config=config,
        params={**as_params(options), "eval_batch_size": eval_batch_size, **params},
        use_tpu=options.use_tpu,
        eval_on_tpu=options.use_tpu,
        train_batch_size=options.train_batch_size // replicas,
        eval_batch_size=eval_batch_size,
        predict_batch_size=eval_batch_size,
        export_to_tpu=False,
    )


def _guarded(model_fn: ModelFn, checks_checkpoint: bool) -> ModelFn:
    """Wraps a model_fn to seed its weights and check its spec.

    The wrapper also takes `params`, as TPUEstimator demands.
    """
    check_signature(model_fn, "a model_fn", 0, ("features", "labels", "mode", "params", "config"))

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
        # A scaffold_fn, which may be called only later, may bring a saver with other names.
        is_plain = not getattr(spec, "scaffold_fn", None) or (
            mode == "train" and isinstance(model_fn, BuiltModelFn)
        )
        if checks_checkpoint and is_plain:
            path = tf.train.latest_checkpoint(config.model_dir)
            if path:
                matching.check_same_model(path, getattr(spec, "scaffold", None))
        return spec

    vars(guarded)["takes_padding"] = takes_padding(model_fn)
    return guarded


def _with_the_global_loss(model_fn: ModelFn) -> ModelFn:
    """Wraps a model_fn to average its loss over a TPU's replicas.

    TPUEstimator would report that of replica 0, which has seen only a part of the batch.
    """

    def averaged(features: Any, labels: Any, mode: str, params: Any, config: Any) -> Any:
        spec = model_fn(features, labels, mode, params, config)
        replicas = params["context"].num_replicas if "context" in params else 1
        if replicas == 1 or spec.loss is None:
            return spec
        total = tf.compat.v1.tpu.cross_replica_sum(tf.cast(spec.loss, tf.float32))
        return spec._replace(loss=total / replicas)

    return averaged
