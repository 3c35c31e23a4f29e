"""Code that differs with the number of replicas."""

from typing import Any

import tensorflow as tf

from estimator_kit.contract import UsageError


def on_tpu(params: Any) -> bool:
    return bool(params.get("use_tpu"))


def cross_shard(optimizer: Any, params: Any) -> Any:
    """Returns the optimizer, wrapped in CrossShardOptimizer exactly once if on a TPU.

    Args:
        optimizer: a `tf.compat.v1.train.Optimizer`.
        params: the model_fn's `params`.
    """
    if not isinstance(optimizer, tf.compat.v1.train.Optimizer):
        raise UsageError(
            f"{type(optimizer).__name__} is not a tf.compat.v1.train.Optimizer, the only kind "
            "that TPUEstimator takes. Use one of those, or of model_fns.optimizers."
        )
    if not isinstance(optimizer, tf.compat.v1.tpu.CrossShardOptimizer):
        return tf.compat.v1.tpu.CrossShardOptimizer(optimizer) if on_tpu(params) else optimizer
    if not on_tpu(params):
        raise UsageError("CrossShardOptimizer runs only on a TPU. Give the optimizer unwrapped.")
    return optimizer


def mean_over_replicas(value: tf.Tensor, params: Any) -> tf.Tensor:
    if not on_tpu(params) or "context" not in params:
        return value
    return tf.compat.v1.tpu.cross_replica_sum(value) / params["context"].num_replicas
