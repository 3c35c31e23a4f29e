"""The transformations of `tf.contrib.data` that became methods of Dataset."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.data.util import nest

Transformation = Callable[[tf.data.Dataset], tf.data.Dataset]


def batch_and_drop_remainder(batch_size: Any) -> Transformation:
    """Returns a transformation that batches, and drops a last batch that is short."""
    return lambda dataset: dataset.batch(batch_size, drop_remainder=True)


def padded_batch_and_drop_remainder(
    batch_size: Any, padded_shapes: Any, padding_values: Any = None
) -> Transformation:
    """Returns a transformation that pads and batches, and drops a last batch that is short."""
    return lambda dataset: dataset.padded_batch(
        batch_size, padded_shapes, padding_values, drop_remainder=True
    )


def sloppy_interleave(map_func: Any, cycle_length: int, block_length: int = 1) -> Transformation:
    """Returns a parallel interleave that takes elements in whatever order they are ready."""
    return tf.data.experimental.parallel_interleave(map_func, cycle_length, block_length, True)


def sliding_window_batch(
    window_size: Any, stride: Any = None, window_shift: Any = None, window_stride: Any = 1
) -> Transformation:
    """Returns a transformation that stacks each full window of elements."""
    if stride is not None and window_shift is not None:
        raise ValueError("`stride` is the old name of `window_shift`. Give only one of them.")
    shift = next(each for each in (stride, window_shift, 1) if each is not None)

    def stack(*windows: Any) -> tf.data.Dataset:
        together = tf.data.Dataset.zip(windows if len(windows) > 1 else windows[0])
        return together.batch(window_size, drop_remainder=True)

    return lambda dataset: dataset.window(window_size, shift, window_stride, True).flat_map(stack)


def assert_element_shape(expected_shapes: Any) -> Transformation:
    """Returns a transformation that checks and sets the shapes of each element."""

    def check(*parts: Any) -> Any:
        element = parts if len(parts) > 1 else parts[0]
        return nest.map_structure_up_to(element, tf.ensure_shape, element, expected_shapes)

    return lambda dataset: dataset.map(check)


def reduce_dataset(dataset: tf.data.Dataset, reducer: Any) -> Any:
    """Folds a dataset into one value. As in 1.15, the reducer's `finalize_func` is not applied."""
    return dataset.reduce(reducer.init_func(tf.constant(0, tf.int64)), reducer.reduce_func)
