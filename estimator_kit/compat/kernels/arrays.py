"""The kernels that resample, reduce or bucketize plain arrays."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf


def bucketize_with_input_boundaries(input: Any, boundaries: Any, name: Any = None) -> tf.Tensor:
    """Counts the boundaries that each value has reached. TensorFlow Transform's graphs use it."""
    with tf.name_scope(name or "BucketizeWithInputBoundaries"):
        values = tf.convert_to_tensor(input)
        edges = tf.reshape(tf.convert_to_tensor(boundaries, tf.float32), [-1])
        edges = tf.cast(edges, values.dtype)
        check = tf.debugging.Assert(
            tf.reduce_all(edges[:-1] <= edges[1:]), ["Expected sorted boundaries"]
        )
        with tf.control_dependencies([check]):
            buckets = tf.searchsorted(edges, tf.reshape(values, [-1]), side="right")
        return tf.reshape(buckets, tf.shape(values))


def periodic_resample(values: Any, shape: Any, name: str | None = None) -> tf.Tensor:
    """Moves elements out of one dimension, which is None in `shape`, to lengthen the others."""
    with tf.name_scope(name or "PeriodicResample"):
        values = tf.convert_to_tensor(values)
        wanted = tf.TensorShape(shape).as_list()
        result = tf.gather(tf.reshape(values, [-1]), _sources(tf.shape(values), wanted))
        if (count := values.shape.num_elements()) is not None:
            rest = count // math.prod(size for size in wanted if size)
            result.set_shape([size or rest for size in wanted])
        else:
            result.set_shape([size or None for size in wanted])
        return result


def periodic_resample_op_grad(
    grad: Any, original_shape: Any, desired_shape: Any, name: str | None = None
) -> tf.Tensor:
    """Puts each element of a gradient where `periodic_resample` took its element from."""
    with tf.name_scope(name or "PeriodicResampleOpGrad"):
        shape = tf.constant(tf.TensorShape(original_shape).as_list())
        sources = _sources(shape, tf.TensorShape(desired_shape).as_list())
        return tf.reshape(tf.math.unsorted_segment_sum(grad, sources, tf.reduce_prod(shape)), shape)


def _sources(input_shape: tf.Tensor, wanted: list[Any]) -> tf.Tensor:
    """Returns, in the shape of `periodic_resample`'s result, each element's flat index before."""
    free_axes = [axis for axis, size in enumerate(wanted) if not size]
    if len(free_axes) != 1:
        raise ValueError(f"periodic_resample needs exactly one None in its shape, not {wanted}.")
    (free,) = free_axes
    old = tf.unstack(input_shape, len(wanted))
    rest = tf.reduce_prod(input_shape) // math.prod(size for size in wanted if size)
    new = [size or rest for size in wanted]
    fits = tf.reduce_all([rest > 0, *(a >= b for a, b in zip(wanted, old, strict=True) if a)])
    problem = ["periodic_resample can shorten only the dimension that is None, and not to 0:"]
    with tf.control_dependencies([tf.debugging.Assert(fits, [*problem, input_shape, new])]):
        strides = tf.math.cumprod(input_shape, exclusive=True, reverse=True)
    sources, period = 0, 1
    for axis in range(len(wanted)):
        later_axes = len(wanted) - axis - 1
        place = tf.reshape(tf.range(new[axis]), [-1] + [1] * later_axes)
        growth = (new[axis] + old[axis] - 1) // old[axis]
        if axis == free:
            sources += place * strides[free]
        else:
            # The place within each enlarged element chooses a block of the free dimension.
            sources += (
                place // growth * strides[axis] + place % growth * period * rest * strides[free]
            )
        period *= growth
    return sources


def reduce_slice_sum(data: Any, indices: Any, axis: Any, name: str | None = None) -> tf.Tensor:
    """Returns the sum of each slice. See `_reduce_slices`."""
    with tf.name_scope(name or "ReduceSliceSum"):
        return _reduce_slices(tf.math.unsorted_segment_sum, data, indices, axis)


def reduce_slice_prod(data: Any, indices: Any, axis: Any, name: str | None = None) -> tf.Tensor:
    """Returns the product of each slice. See `_reduce_slices`."""
    with tf.name_scope(name or "ReduceSliceProd"):
        return _reduce_slices(tf.math.unsorted_segment_prod, data, indices, axis)


def reduce_slice_max(data: Any, indices: Any, axis: Any, name: str | None = None) -> tf.Tensor:
    """Returns the maximum of each slice. See `_reduce_slices`."""
    with tf.name_scope(name or "ReduceSliceMax"):
        return _reduce_slices(tf.math.unsorted_segment_max, data, indices, axis, empty=-math.inf)


def reduce_slice_min(data: Any, indices: Any, axis: Any, name: str | None = None) -> tf.Tensor:
    """Returns the minimum of each slice. See `_reduce_slices`."""
    with tf.name_scope(name or "ReduceSliceMin"):
        return _reduce_slices(tf.math.unsorted_segment_min, data, indices, axis, empty=math.inf)


def _reduce_slices(
    reduce: Callable[..., tf.Tensor], data: Any, indices: Any, axis: Any, empty: float | None = None
) -> tf.Tensor:
    """Reduces slices of `data` along an axis. They may overlap, and `empty` fills in for floats.

    `indices` has a row `[start, end]` for each slice, or is a list of the bounds between them.
    """
    data, indices = tf.convert_to_tensor(data), tf.cast(indices, tf.int32)
    bounds, has_pairs = tf.reshape(indices, [-1]), tf.size(indices) > tf.shape(indices)[0]
    step = tf.where(has_pairs, 2, 1)
    # This order of the axes swaps `axis` with the first one, and so also swaps them back.
    axis, axes = tf.cast(axis, tf.int32), tf.range(tf.rank(data))
    swap = tf.tensor_scatter_nd_update(axes, [[0], [axis]], [axis, 0])
    rows = tf.transpose(data, swap)
    starts, ends = bounds[:-1:step], tf.minimum(bounds[1::step], tf.shape(rows)[0])
    members = tf.ragged.range(starts, ends)
    reduced = reduce(tf.gather(rows, members.values), members.value_rowids(), members.nrows())
    if empty is not None and data.dtype.is_floating:
        reduced = tf.transpose(tf.where(starts < ends, tf.transpose(reduced), empty))
    result = tf.transpose(reduced, swap)
    known_axis = tf.get_static_value(axis)
    if data.shape.rank is not None and known_axis is not None:
        shape = data.shape.as_list()
        shape[known_axis] = _slice_count(indices.shape)
        result.set_shape(shape)
    return result


def _slice_count(indices_shape: tf.TensorShape) -> int | None:
    if not indices_shape.is_fully_defined():
        return None
    count, *width = indices_shape.as_list()
    return count if width == [2] else max(count - 1, 0)
