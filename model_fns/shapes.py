"""Sizes and rows of tensors whose shapes are static on a TPU, and may be unknown elsewhere."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf


def size(tensor: tf.Tensor, axis: int = 0) -> Any:
    """Returns the size of an axis: an int if it is static, and else a tensor."""
    static = tf.compat.dimension_value(tensor.shape[axis])
    return tf.shape(tensor)[axis] if static is None else static


def may_have(batch: Any, *example_shapes: list[int]) -> bool:
    """Returns whether it is a tensor whose examples have, or may have, one of these shapes."""
    return isinstance(batch, tf.Tensor) and any(
        batch.shape[1:].is_compatible_with(shape) for shape in example_shapes
    )


def with_rank(tensor: tf.Tensor, rank: int) -> tf.Tensor:
    """Adds or removes axes of size 1 at the end."""
    kept = [size(tensor, axis) for axis in range(min(rank, tensor.shape.rank))]
    return tf.reshape(tensor, kept + [1] * (rank - len(kept)))


def rows(batch: Any, start: tf.Tensor, stop: tf.Tensor) -> Any:
    """Returns some examples of a dense, ragged or sparse batch."""
    if not isinstance(batch, tf.SparseTensor):
        return batch[start:stop]
    others = batch.dense_shape[1:]
    begin = tf.concat([[tf.cast(start, tf.int64)], tf.zeros_like(others)], 0)
    part = tf.sparse.slice(batch, begin, tf.concat([[tf.cast(stop - start, tf.int64)], others], 0))
    part.set_shape([None, *batch.shape[1:]])
    return part


def as_tensors(batch: Any) -> Any:
    """Converts the arrays and lists that an input_fn may return in place of tensors."""
    if isinstance(batch, Mapping):
        converted = {name: as_tensors(each) for name, each in batch.items()}
        return batch if all(converted[name] is batch[name] for name in batch) else converted
    if batch is None or any(map(tf.is_tensor, tf.nest.flatten(batch))):
        return batch
    return (
        tuple(map(as_tensors, batch)) if isinstance(batch, tuple) else tf.convert_to_tensor(batch)
    )
