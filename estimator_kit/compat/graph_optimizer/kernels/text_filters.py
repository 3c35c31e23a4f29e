"""Turns a convolution whose filter is as wide as its image into one along a single row.

A text CNN slides such a filter down a sentence, with the embedding as the width and one channel.
The same memory read as one row, with the embedding as its channels, suits oneDNN's kernels.
"""

import tensorflow as tf

from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.kernels import geometry


def rewrite(copy: GraphCopy) -> int:
    """Replaces such convolutions and their gradients."""
    count = 0
    for op in copy.ops(*geometry.TYPES):
        convolution = geometry.convolution_of(op)
        if convolution and _spans_the_width(convolution):
            with copy.replacing(op):
                copy.replace(op.outputs[0], _along_a_row(op, convolution))
            count += 1
    return count


def _spans_the_width(convolution: geometry.Convolution) -> bool:
    height, width = convolution.height, convolution.width
    is_spanned = width.image == width.taps and width.padding == (0, 0) and width.dilation == 1
    return is_spanned and height.image != 1 and height.padding is not None


def _along_a_row(op: tf.Operation, convolution: geometry.Convolution) -> tf.Tensor:
    height, width = convolution.height, convolution.width
    assert height.padding is not None
    channels, filters = width.taps * convolution.channels, convolution.filters
    filter_shape = [1, height.taps, channels, filters]
    settings = {
        "strides": [1, 1, height.stride, 1],
        "dilations": [1, 1, height.dilation, 1],
        "padding": op.get_attr("padding"),
    }
    if settings["padding"] == b"EXPLICIT":
        settings["explicit_paddings"] = [0, 0, 0, 0, *height.padding, 0, 0]

    def as_row(tensor: tf.Tensor, length: int | None, depth: int) -> tf.Tensor:
        sizes = tf.shape(tensor)
        row = tf.reshape(tensor, [sizes[0], 1, sizes[1], depth])
        row.set_shape([convolution.batch, 1, length, depth])
        return row

    if op.type == geometry.FORWARD:
        images = as_row(op.inputs[0], height.image, channels)
        weights = tf.reshape(op.inputs[1], filter_shape)
        row = tf.raw_ops.Conv2D(input=images, filter=weights, **settings)
        return tf.expand_dims(tf.squeeze(row, 1), 2)
    gradient = as_row(op.inputs[2], height.output, filters)
    if op.type == geometry.TO_FILTER:
        images = as_row(op.inputs[0], height.image, channels)
        weights = tf.raw_ops.Conv2DBackpropFilter(
            input=images, filter_sizes=filter_shape, out_backprop=gradient, **settings
        )
        return tf.reshape(weights, op.inputs[1])
    sizes = op.inputs[0]
    row = tf.raw_ops.Conv2DBackpropInput(
        input_sizes=[sizes[0], 1, sizes[1], channels],
        filter=tf.reshape(op.inputs[1], filter_shape),
        out_backprop=gradient,
        **settings,
    )
    row.set_shape([convolution.batch, 1, height.image, channels])
    return tf.reshape(row, sizes)
