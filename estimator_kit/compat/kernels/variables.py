"""The kernels that change a variable: `zero_initializer`, and the counter of `seek_next`."""

from typing import Any

import tensorflow as tf


def zero_initializer(ref: Any, name: str | None = None) -> tf.Tensor:
    """Fills a reference variable that has no value yet with zeros, and returns it."""
    with tf.name_scope(name or "ZeroInitializer"):
        is_initialized = tf.raw_ops.IsVariableInitialized(ref=ref)
        with _requiring_no_value(is_initialized):
            return tf.raw_ops.Assign(ref=ref, value=tf.zeros(ref.shape, ref.dtype.base_dtype))


def zero_var_initializer(var: Any, dtype: Any, shape: Any, name: str | None = None) -> tf.Tensor:
    """Fills a resource variable that has no value yet with zeros, and returns its handle."""
    with tf.name_scope(name or "ZeroVarInitializer"):
        is_initialized = tf.raw_ops.VarIsInitializedOp(resource=var)
        with _requiring_no_value(is_initialized):
            filled = tf.raw_ops.AssignVariableOp(resource=var, value=tf.zeros(shape, dtype))
        with tf.control_dependencies([filled]):
            return tf.identity(var)


def _requiring_no_value(is_initialized: tf.Tensor) -> Any:
    check = tf.debugging.Assert(~is_initialized, ["input is already initialized"])
    return tf.control_dependencies([check])


def obtain_next(list: Any, counter: Any, name: str | None = None) -> tf.Tensor:
    """Advances the variable `counter` through a list, round and round, and returns the item."""
    with tf.name_scope(name or "ObtainNext"):
        # Both changes are atomic, so threads that run this at once get different items.
        count = tf.raw_ops.CountUpTo(ref=counter, limit=tf.int64.max) + 1
        place = count % tf.size(list, tf.int64)
        surplus = tf.where(tf.equal(place, 0), tf.minimum(count, tf.size(list, tf.int64)), 0)
        wrapped = tf.raw_ops.AssignSub(ref=counter, value=surplus, use_locking=True)
        with tf.control_dependencies([wrapped]):
            return tf.gather(list, place)
