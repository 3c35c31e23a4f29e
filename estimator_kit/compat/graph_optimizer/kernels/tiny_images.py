"""Computes a convolution as one product, where each output sees the whole image.

That is so for a 3x3 filter over 2x2 pixels, as at the end of a ResNet for small images. Most of its
taps meet only padding there, and both kernel libraries are at their worst.
"""

import itertools

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.kernels import geometry
from estimator_kit.compat.graph_optimizer.sizes import Sizes

_MOST_OUTPUTS = 9
"""The matrix holds a copy of the filter's weights for each position of the output."""
_LEAST_BATCH = 16
"""For fewer images, making that matrix takes longer than a convolution without gradients."""


def rewrite(copy: GraphCopy) -> int:
    """Replaces such convolutions and their gradients."""
    ops, count = copy.ops(*geometry.TYPES), 0
    has_gradients = any(op.type != geometry.FORWARD for op in ops)
    if not ops or not (has_gradients or (Sizes(copy.step).batch or 0) >= _LEAST_BATCH):
        return 0
    for op in ops:
        convolution = geometry.convolution_of(op)
        taps = None if convolution is None else _taps(convolution)
        if convolution and taps is not None:
            with copy.replacing(op):
                copy.replace(op.outputs[0], _as_product(op, convolution, taps))
            count += 1
    return count


def _taps(convolution: geometry.Convolution) -> npt.NDArray[np.int32] | None:
    """Returns the tap that links each pixel to each output, or None if some are not linked."""
    by_axis = []
    for axis in (convolution.height, convolution.width):
        if not (axis.image and axis.output) or axis.image > axis.taps:
            return None
        links = itertools.product(range(axis.image), range(axis.output))
        taps = [axis.tap(output, pixel) for pixel, output in links]
        if None in taps:
            return None
        by_axis.append(np.array(taps, np.int32).reshape(axis.image, axis.output))
    rows, columns = by_axis
    both = rows[:, None, :, None] * convolution.width.taps + columns[None, :, None, :]
    linked = both.reshape(len(rows) * len(columns), -1)
    return linked if linked.shape[1] <= _MOST_OUTPUTS else None


def _as_product(
    op: tf.Operation, convolution: geometry.Convolution, taps: npt.NDArray[np.int32]
) -> tf.Tensor:
    height, width = convolution.height, convolution.width
    channels, filters, (pixels, outputs) = convolution.channels, convolution.filters, taps.shape
    # The filter as rows of `filters` weights, and the row that each part of the matrix repeats.
    rows = taps[:, None, :] * channels + np.arange(channels, dtype=np.int32)[:, None]
    row_count = height.taps * width.taps * channels

    def flat(tensor: tf.Tensor, size: int) -> tf.Tensor:
        return tf.reshape(tensor, [-1, size])

    if op.type == geometry.TO_FILTER:
        images, gradient = flat(op.inputs[0], pixels * channels), op.inputs[2]
        matrix = tf.matmul(images, flat(gradient, outputs * filters), transpose_a=True)
        summed = tf.math.unsorted_segment_sum(flat(matrix, filters), rows.ravel(), row_count)
        return tf.reshape(summed, [height.taps, width.taps, channels, filters])
    matrix = flat(op.inputs[1], filters)
    if not np.array_equal(rows.ravel(), np.arange(row_count)):
        matrix = tf.gather(matrix, rows.ravel())
    matrix = flat(matrix, outputs * filters)
    if op.type == geometry.FORWARD:
        result = tf.matmul(flat(op.inputs[0], pixels * channels), matrix)
        return tf.reshape(result, [-1, height.output, width.output, filters])
    result = tf.matmul(flat(op.inputs[2], outputs * filters), matrix, transpose_b=True)
    return tf.reshape(result, [-1, height.image, width.image, channels])
