"""The graph from a table's converted columns to the model's features."""

import math

import numpy as np
import tensorflow as tf

from estimator_kit.contract.keys import ID_PREFIX, INPUTS_KEY
from input_fns.base.data_source import Columns
from input_fns.base.sequences import mask_name
from input_fns.base.stores import Array
from input_fns.sources.tables.schema import Date, Numeric, Schema, Vector

CROSS_MODULUS, CROSS_FACTOR = 2**31 - 1, 1_103_515_245


def model_features(schema: Schema, numbers: tf.Tensor | None, ids: tf.Tensor | None) -> Columns:
    """Returns the matrix of numbers and categories, and each feature of ids.

    Args:
        numbers: a column for each numeric one, less its offset and with NaN for a missing value.
            Then `size` columns for each vector.
        ids: a column for each categorical one, with -1 for a value outside its vocabulary. Then
            `length` columns for each of the ids, with -1 for padding.
    """
    parts, features, crossable = [], {}, {}
    if numbers is not None:
        if schema.numeric:
            parts += _scaled(
                schema, numbers[:, : len(schema.numeric)] if schema.vectors else numbers
            )
        for index, column in enumerate(schema.numeric):
            if isinstance(column, Date) and column.cycles:
                parts.append(_waves(column, numbers[:, index]))
            if column.boundaries is not None:
                buckets = _bucket(column, numbers[:, index])
                features[ID_PREFIX + column.name] = crossable[column.name] = buckets
        for vector, place in schema.vector_places:
            parts += _scaled_vector(vector, numbers[:, place])
    if ids is not None:
        sizes = [len(each.values) for each in schema.categorical]
        if sizes:
            # One-hot: repeat each column once for each of its values, and compare with that value.
            own = tf.gather(ids, np.repeat(np.arange(len(sizes)), sizes), axis=1)
            parts.append(tf.cast(tf.equal(own, numbered_within(sizes)), tf.float32))
        crossed = {name for cross in schema.crosses for name in cross.columns}
        crossable |= {
            x.name: ids[:, i] + 1 for i, x in enumerate(schema.categorical) if x.name in crossed
        }
        start = len(sizes)
        for each in schema.ids:
            key = ID_PREFIX + each.name
            if each.separator:
                padded = ids[:, start : start + each.length]
                features |= {
                    key: tf.maximum(padded, 0),
                    mask_name(key): tf.cast(padded >= 0, tf.float32),
                }
            else:
                features[key] = crossable[each.name] = ids[:, start]
            start += each.length
    counts, column_sizes = schema.id_counts, schema.sizes
    for cross in schema.crosses:
        pairs = [(crossable[name], column_sizes[name]) for name in cross.columns]
        features[cross.key] = _crossed(pairs, counts[cross.key])
    return ({INPUTS_KEY: tf.concat(parts, axis=1)} if parts else {}) | features


def numbered_within(sizes: list[int]) -> Array:
    """Counts from 0 within each size in turn: `[2, 3]` gives `[0, 1, 0, 1, 2]`."""
    return np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])


def _scaled(schema: Schema, numbers: tf.Tensor) -> list[tf.Tensor]:
    """Returns the standardized numbers, and flags for the columns that had missing ones."""
    is_missing = tf.math.is_nan(numbers)
    if schema.dates:
        limits = [x.limits if isinstance(x, Date) else [-np.inf, np.inf] for x in schema.numeric]
        lowest, highest = (np.transpose(limits) - [x.offset for x in schema.numeric]).astype("f")
        numbers = tf.minimum(tf.maximum(numbers, lowest), highest)
    means, deviations = np.array([(x.mean - x.offset, x.deviation) for x in schema.numeric], "f").T
    scaled = tf.where(is_missing, 0.0, (numbers - means) / deviations)
    if flagged := [i for i, each in enumerate(schema.numeric) if each.has_missing]:
        return [scaled, tf.cast(tf.gather(is_missing, flagged, axis=1), tf.float32)]
    return [scaled]


def _waves(column: Date, values: tf.Tensor) -> tf.Tensor:
    """Returns the sines and then the cosines of the dates' cycles, or zeros for a missing date."""
    seconds = tf.cast(values[:, None], tf.float64) + column.offset
    periods = np.array(column.periods)
    angles = tf.cast(seconds % periods * (2 * math.pi / periods), tf.float32)
    waves = tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)
    return tf.where(tf.math.is_nan(values[:, None]), 0.0, waves)


def _scaled_vector(vector: Vector, numbers: tf.Tensor) -> list[tf.Tensor]:
    """Returns the standardized numbers, and the share that is missing if any were in training."""
    is_missing = tf.math.is_nan(numbers)
    means, deviations = np.array([vector.means, vector.deviations], "f")
    scaled = tf.where(is_missing, 0.0, (numbers - means) / deviations)
    if vector.has_missing:
        return [scaled, tf.reduce_mean(tf.cast(is_missing, tf.float32), axis=1, keepdims=True)]
    return [scaled]


def _bucket(column: Numeric, values: tf.Tensor) -> tf.Tensor:
    starts = (np.array(column.boundaries) - column.offset).astype(np.float32)
    passed = tf.reduce_sum(tf.cast(values[:, None] >= starts, tf.int32), axis=1)
    return tf.where(tf.math.is_nan(values), len(starts) + 1, passed)


def _crossed(columns: list[tuple[tf.Tensor, int]], count: int) -> tf.Tensor:
    """Returns an id for each combination: one of its own if all have room, and else a hash."""
    has_room = math.prod(size for _, size in columns) <= count
    total = tf.constant(0, tf.int64)
    for ids, size in columns:
        ids = tf.cast(ids, tf.int64)
        if has_room:  # noqa: SIM108
            total = total * size + ids
        else:
            total = (total + ids + 1) * CROSS_FACTOR % CROSS_MODULUS
    return tf.cast(total % count, tf.int32)
