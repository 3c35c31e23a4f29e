"""Code that differs with the number of replicas."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import replicas
from estimator_kit.contract.errors import UsageError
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


def gather_over_replicas(value: tf.Tensor) -> tf.Tensor:
    """Joins every replica's `value` along axis 0, in the order of the global batch.

    Gradients flow back to the replica that made each row. On one device it returns `value`.

    Args:
        value: numbers or booleans, of the same shape on every replica.
    """
    count, value = replicas.count_in_program(), tf.convert_to_tensor(value)
    if value.shape.rank == 0:
        raise UsageError("gather_over_replicas joins rows, and a scalar has none. Give it [value].")
    if count == 1:
        return value
    # A TPU adds up only some types, and each row is added to nothing but zeros.
    dtype = value.dtype
    summed = dtype if dtype.is_floating else tf.int32
    wide = dtype.is_integer and dtype.size == 8
    own = tf.bitcast(value, summed) if wide else tf.cast(value, summed)
    places = tf.concat([[count], tf.shape(own)], 0)
    everything = replicas.total(
        tf.scatter_nd([[tf.cast(replicas.number(), tf.int32)]], [own], places)
    )
    everything = tf.bitcast(everything, dtype) if wide else tf.cast(everything, dtype)
    rows = tf.reshape(everything, tf.concat([[-1], tf.shape(value)[1:]], 0))
    length = tf.compat.dimension_value(value.shape[0])
    rows.set_shape(tf.TensorShape([length and count * length]).concatenate(value.shape[1:]))
    return rows


def mean_over_replicas(value: tf.Tensor, params: Any) -> tf.Tensor:
    count = replica_count(params)
    return replicas.total(value) / count if count > 1 else value
