"""Holds the state of a resource, such as an ensemble, in a session.

A resource is a mutable hash table from numbers to serialized tensors. Like the kernels' own
resources, it has one handle, lives on a parameter server, and is no variable. One op reads or
writes several fields at once, so no reader sees half of an update.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf


class Field(NamedTuple):
    """One tensor of a resource."""

    key: int
    dtype: Any
    rank: int


def handle(container: str, shared_name: str, name: str | None) -> tf.Tensor:
    """Returns the handle of a resource, which is empty until `create` has run."""
    return tf.raw_ops.MutableHashTableV2(
        key_dtype=tf.int64,
        value_dtype=tf.string,
        container=container,
        shared_name=shared_name,
        use_node_name_sharing=True,
        name=name,
    )


def size(resource: Any) -> tf.Tensor:
    """Returns how many entries the resource has."""
    return tf.raw_ops.LookupTableSizeV2(table_handle=resource)


def is_created(resource: Any) -> tf.Tensor:
    """Returns whether the resource holds anything."""
    return size(resource) > 0


def create(resource: Any, values: Mapping[Field, Any]) -> Any:
    """Returns an op that writes the fields, unless the resource has been created before."""
    keys, serialized = _entries(values)
    count = tf.where(is_created(resource), 0, len(values))
    return insert(resource, keys[:count], serialized[:count])


def write(resource: Any, values: Mapping[Field, Any]) -> Any:
    """Returns an op that writes the fields."""
    return insert(resource, *_entries(values))


def insert(resource: Any, keys: Any, serialized: Any) -> Any:
    """Returns an op that stores serialized tensors under these keys."""
    return tf.raw_ops.LookupTableInsertV2(table_handle=resource, keys=keys, values=serialized)


def read(resource: Any, *fields: Field) -> list[tf.Tensor]:
    """Returns the values of the fields."""
    message = (
        "The boosted trees are not initialized. Restore a checkpoint, or run their initializer."
    )
    check = tf.raw_ops.Assert(condition=is_created(resource), data=[message])
    keys = tf.constant([field.key for field in fields], tf.int64)
    with tf.control_dependencies([check]):
        found = tf.raw_ops.LookupTableFindV2(table_handle=resource, keys=keys, default_value="")
    return [
        parse(serialized, field.dtype, field.rank)
        for field, serialized in zip(fields, tf.unstack(found, len(fields)), strict=True)
    ]


def parse(serialized: Any, dtype: Any, rank: int) -> tf.Tensor:
    """Undoes `tf.io.serialize_tensor`."""
    value = tf.io.parse_tensor(serialized, dtype)
    value.set_shape([None] * rank)
    return value


def _entries(values: Mapping[Field, Any]) -> tuple[tf.Tensor, tf.Tensor]:
    keys = tf.constant([field.key for field in values], tf.int64)
    tensors = [tf.convert_to_tensor(value, field.dtype) for field, value in values.items()]
    return keys, tf.stack([tf.io.serialize_tensor(tensor) for tensor in tensors])
