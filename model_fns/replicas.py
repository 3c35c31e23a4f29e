"""Code that differs with the number of replicas."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import replicas
from estimator_kit.contract import UsageError
from model_fns.optimizers.factory import checked


def on_tpu(params: Any) -> bool:
    return bool(params.get("use_tpu"))


def cross_shard(optimizer: Any, params: Any) -> Any:
    """Returns the optimizer, wrapped in CrossShardOptimizer exactly once if on a TPU.

    Args:
        optimizer: a `tf.compat.v1.train.Optimizer`.
        params: the model_fn's `params`.
    """
    if not isinstance(checked(optimizer), tf.compat.v1.tpu.CrossShardOptimizer):
        return tf.compat.v1.tpu.CrossShardOptimizer(optimizer) if on_tpu(params) else optimizer
    if not on_tpu(params):
        raise UsageError("CrossShardOptimizer runs only on a TPU. Give the optimizer unwrapped.")
    return optimizer


def replica_count(params: Any) -> int:
    is_in_tpu_program = on_tpu(params) and "context" in params
    return params["context"].num_replicas if is_in_tpu_program else replicas.in_sync()


def mean_over_replicas(value: tf.Tensor, params: Any) -> tf.Tensor:
    count = replica_count(params)
    return replicas.total(value) / count if count > 1 else value
