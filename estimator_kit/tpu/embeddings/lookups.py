"""Turns a feature's ids into activations, and their gradients into those of the table's rows."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.tpu.embeddings.tables import Table


class Entries(NamedTuple):
    """One core's batch of a feature. Entry i adds `scales[i]` times a row to an activation."""

    activations: tf.Tensor
    ids: tf.Tensor
    scales: tf.Tensor


DTYPES = [tf.int64, tf.int64, tf.float32]


def entries(
    shape: list[int],
    table: Any,
    combiner: str,
    samples: tf.Tensor,
    ids: tf.Tensor,
    weights: tf.Tensor,
) -> Entries:
    """Turns what was enqueued for a feature into entries, scaled as its combiner asks.

    `shape` is the feature's: [batch] or [batch, sequence length]. `table` is the table's
    descriptor.
    """
    ids = tf.cast(tf.reshape(ids, [-1]), tf.int64)
    count = tf.size(ids, tf.int64)
    weights = tf.concat([tf.reshape(weights, [-1]), tf.ones([count])], 0)[:count]
    length = math.prod(shape[1:])
    example, position = _places(tf.cast(samples, tf.int64), count, length)
    if len(shape) <= 1:  # All ids of an example go to its one activation.
        position *= 0
    # Negative ids are padding, and a sequence ends at its length.
    kept = tf.where((ids >= 0) & (position < length))[:, 0]
    places, ids, weights = (tf.gather(x, kept) for x in (example * length + position, ids, weights))
    largest, size = tf.reduce_max(ids), table.vocabulary_size
    problem = f"The TPU embedding table {table.name} has {size} rows, but was given the id"
    with tf.control_dependencies(
        [tf.raw_ops.Assert(condition=largest < size, data=[problem, largest])]
    ):
        ids = tf.identity(ids)
    if combiner == "sum":
        return Entries(places, ids, weights)
    power = 2.0 if combiner == "sqrtn" else 1.0
    totals = tf.math.unsorted_segment_sum(weights**power, places, math.prod(shape))
    return Entries(
        places, ids, tf.math.divide_no_nan(weights, tf.gather(totals, places) ** (1 / power))
    )


def _places(samples: tf.Tensor, count: tf.Tensor, length: int) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each id's example, and its position within that.

    `samples` are sparse coordinates, or ragged row splits, or empty for dense ids.
    """
    numbers, flat = tf.range(count), tf.reshape(samples, [-1])
    padded = tf.pad(flat, [[0, 2]])
    stride = tf.size(flat, tf.int64) // tf.maximum(count, 1)
    sparse = tf.stack([tf.gather(padded, numbers * stride + axis) for axis in (0, 1)])
    rows = tf.maximum(tf.searchsorted(flat, numbers, "right", tf.int64) - 1, 0)
    ragged = tf.stack([rows, numbers - tf.gather(padded, rows)])
    dense = tf.stack([numbers // length, numbers % length])
    chosen = tf.where(tf.size(flat) > 0, tf.where(tf.rank(samples) > 1, sparse, ragged), dense)
    return chosen[0], chosen[1]


def activations(table: Table, shape: list[int], batch: Entries) -> tf.Tensor:
    """Returns the sums of the scaled rows, in the feature's shape with the table's width added."""
    rows = table.read(batch.ids) * batch.scales[:, None]
    summed = tf.math.unsorted_segment_sum(rows, batch.activations, math.prod(shape))
    return tf.reshape(summed, [*shape, table.descriptor.dimension])


def row_gradients(table: Table, batch: Entries, gradient: tf.Tensor) -> tf.Tensor:
    """Returns, for each entry, the gradient of its row, given that of the activations."""
    flat = tf.reshape(gradient, [-1, table.descriptor.dimension])
    return tf.gather(flat, batch.activations) * batch.scales[:, None]
