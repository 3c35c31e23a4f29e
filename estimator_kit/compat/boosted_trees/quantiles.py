"""The kernels that learn the boundaries of buckets from data, and put numbers into the buckets.

The resource holds the boundaries of each feature, and the summaries of the batches so far. Each
batch is an entry of its own, so workers can add theirs at the same time.
"""

import secrets
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from estimator_kit.compat.boosted_trees import sketches, store
from estimator_kit.compat.boosted_trees.sketches import Summary
from estimator_kit.compat.boosted_trees.store import Field

_EPSILON = Field(-1, tf.float32, 0)
_MOST_VALUES = Field(-2, tf.int64, 0)
_BOUNDARIES = Field(-3, tf.string, 1)
"""A serialized tensor for each feature. The batches, under positive keys, have the same form."""


def boosted_trees_bucketize(float_values: list[Any], bucket_boundaries: list[Any]) -> list[Any]:
    """Returns the index of the first boundary that each value does not exceed, or of the last."""
    results = []
    for values, boundaries in zip(float_values, bucket_boundaries, strict=True):
        buckets = tf.raw_ops.LowerBound(
            sorted_inputs=boundaries[None, :-1], values=tf.reshape(values, [1, -1])
        )
        results.append(buckets[0])
    return results


def is_boosted_trees_quantile_stream_resource_initialized(
    quantile_stream_resource_handle: Any,
) -> tf.Tensor:
    """Returns whether the resource has been created."""
    return store.is_created(quantile_stream_resource_handle)


def boosted_trees_create_quantile_stream_resource(
    quantile_stream_resource_handle: Any, epsilon: Any, num_streams: Any, max_elements: int
) -> Any:
    """Returns an op that creates the resource without boundaries, unless it exists."""
    no_boundaries = tf.tile(_packed([tf.zeros([0])]), [tf.cast(num_streams, tf.int32)])
    fields = {_EPSILON: epsilon, _MOST_VALUES: max_elements, _BOUNDARIES: no_boundaries}
    return store.create(quantile_stream_resource_handle, fields)


def boosted_trees_quantile_stream_resource_get_bucket_boundaries(
    quantile_stream_resource_handle: Any, num_features: int
) -> list[tf.Tensor]:
    """Returns the boundaries of each feature."""
    (boundaries,) = store.read(quantile_stream_resource_handle, _BOUNDARIES)
    return [store.parse(each, tf.float32, 1) for each in tf.unstack(boundaries, num_features)]


def boosted_trees_quantile_stream_resource_deserialize(
    quantile_stream_resource_handle: Any, bucket_boundaries: list[Any]
) -> Any:
    """Returns an op that sets the boundaries of each feature."""
    return store.write(quantile_stream_resource_handle, {_BOUNDARIES: _packed(bucket_boundaries)})


def boosted_trees_make_quantile_summaries(
    float_values: list[Any], example_weights: Any, epsilon: Any
) -> list[tf.Tensor]:
    """Returns the table of a `Summary` for each feature of a batch."""

    def summarize(features: Any, weights: Any, epsilon: Any) -> Any:
        weights = np.broadcast_to(weights.ravel(), features.shape[1:])
        return _pack([sketches.summarize(x, weights, float(epsilon)).table for x in features])

    features = tf.stack([tf.reshape(each, [-1]) for each in float_values])
    tables = tf.numpy_function(summarize, [features, example_weights, epsilon], tf.string)
    return _tables(tables, len(float_values))


def boosted_trees_quantile_stream_resource_add_summaries(
    quantile_stream_resource_handle: Any, summaries: list[Any]
) -> Any:
    """Returns an op that adds a batch's summary of each feature."""
    resource = quantile_stream_resource_handle
    # The keys rise, and their random half keeps apart the batches that arrive together.
    key = tf.numpy_function(
        lambda size: np.int64(int(size) << 32 | secrets.randbits(32)),
        [store.size(resource)],
        tf.int64,
    )
    return store.insert(resource, tf.reshape(key, []), tf.io.serialize_tensor(_packed(summaries)))


def boosted_trees_quantile_stream_resource_flush(
    quantile_stream_resource_handle: Any, num_buckets: Any, generate_quantiles: bool
) -> Any:
    """Returns an op that turns the batches so far into boundaries, and forgets them."""
    choose = Summary.quantiles if generate_quantiles else Summary.boundaries
    boundaries = _flush(
        quantile_stream_resource_handle,
        lambda summary, count: choose(summary, int(count)),
        num_buckets,
    )
    return store.write(quantile_stream_resource_handle, {_BOUNDARIES: boundaries})


def boosted_trees_flush_quantile_summaries(
    quantile_stream_resource_handle: Any, num_features: int
) -> list[tf.Tensor]:
    """Returns each feature's summary of the batches so far, and forgets them."""
    return _tables(_flush(quantile_stream_resource_handle, lambda x: x.table), num_features)


def _flush(resource: Any, result_of: Callable[..., Any], *arguments: Any) -> tf.Tensor:
    """Takes the batches out, and packs `result_of(summary, *arguments)` for each feature."""

    def combine(batches: Any, boundaries: Any, epsilon: Any, most_values: Any, *more: Any) -> Any:
        by_batch = [_unpack(batch) for batch in batches]
        results = []
        for feature in range(len(boundaries)):
            parts = (Summary(_unpack(batch[feature])) for batch in by_batch)
            summary = sketches.combine(parts, float(epsilon), int(most_values))
            results.append(result_of(summary, *more))
        return _pack(results)

    keys, entries = tf.raw_ops.LookupTableExportV2(
        table_handle=resource, Tkeys=tf.int64, Tvalues=tf.string
    )
    keys = tf.reshape(keys, [-1])
    order = tf.numpy_function(lambda x: np.argsort(x)[np.sort(x) > 0], [keys], tf.int64)
    settings = store.read(resource, _BOUNDARIES, _EPSILON, _MOST_VALUES)
    inputs = [tf.gather(entries, order), *settings, *arguments]
    results = tf.numpy_function(combine, inputs, tf.string)
    removal = tf.raw_ops.LookupTableRemoveV2(table_handle=resource, keys=tf.gather(keys, order))
    with tf.control_dependencies([removal]):
        return tf.reshape(results, [-1])


def _packed(tensors: list[Any]) -> tf.Tensor:
    """Returns a string for each tensor, as they differ in length."""
    return tf.stack([tf.io.serialize_tensor(each) for each in tensors])


def _pack(arrays: list[Any]) -> Any:
    """Does in NumPy what `_packed` does in a graph."""
    return np.array([tf.make_tensor_proto(x).SerializeToString() for x in arrays], object)


def _unpack(serialized: bytes) -> Any:
    return tf.make_ndarray(TensorProto.FromString(serialized))


def _tables(packed: Any, count: int) -> list[tf.Tensor]:
    tables = [tf.io.parse_tensor(each, tf.float32) for each in tf.unstack(packed, count)]
    return [tf.reshape(table, [-1, 4]) for table in tables]
