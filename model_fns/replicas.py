"""Counts a model_fn's replicas, and combines values across them.

The primitives beneath, for a TPU and for a strategy, are in `estimator_kit.compat.model.replicas`.
"""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import replicas
from estimator_kit.contract.errors import UsageError
from model_fns.optimizers.factory import checked


def on_tpu(params: Any) -> bool:
    """Returns whether these `params` are those of a TPUEstimator with `use_tpu=True`."""
    return bool(params.get("use_tpu"))


def cross_shard(optimizer: Any, params: Any) -> Any:
    """Returns the optimizer, wrapped in CrossShardOptimizer exactly once if on a TPU.

    Args:
        optimizer: a `tf.compat.v1.train.Optimizer`.
        params: the model_fn's `params`.
    """
    is_wrapped = isinstance(checked(optimizer), tf.compat.v1.tpu.CrossShardOptimizer)
    if is_wrapped and not on_tpu(params):
        raise UsageError("CrossShardOptimizer runs only on a TPU. Give the optimizer unwrapped.")
    if on_tpu(params) and not is_wrapped:
        return tf.compat.v1.tpu.CrossShardOptimizer(optimizer)
    return optimizer


def replica_count(params: Any) -> int:
    """Returns how many replicas share the global batch, on a TPU or under a strategy."""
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
    # Each replica puts its value in its own slot among zeros, and all of those are added up.
    # A TPU adds only some types, so 64-bit integers travel as pairs of int32.
    dtype = value.dtype
    sum_dtype = dtype if dtype.is_floating else tf.int32
    is_64_bit_integer = dtype.is_integer and dtype.size == 8
    convert = tf.bitcast if is_64_bit_integer else tf.cast
    own = convert(value, sum_dtype)
    shape = tf.concat([[count], tf.shape(own)], 0)
    among_zeros = tf.scatter_nd([[tf.cast(replicas.number(), tf.int32)]], [own], shape)
    everything = convert(replicas.total(among_zeros), dtype)
    rows = tf.reshape(everything, tf.concat([[-1], tf.shape(value)[1:]], 0))
    length = tf.compat.dimension_value(value.shape[0])
    joined_length = None if length is None else count * length
    rows.set_shape(tf.TensorShape([joined_length]).concatenate(value.shape[1:]))
    return rows


def mean_over_replicas(value: tf.Tensor, params: Any) -> tf.Tensor:
    """Returns the mean of every replica's `value`."""
    count = replica_count(params)
    return replicas.total(value) / count if count > 1 else value
