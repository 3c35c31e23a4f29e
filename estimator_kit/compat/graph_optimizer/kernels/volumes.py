"""Computes a 3-D convolution, and its filter's gradient, from a 2-D one for each tap in depth.

In 3-D, oneDNN has only its reference code for the filter's gradient and for a batch of one, and
Eigen is several times slower than oneDNN is in 2-D.
"""

import tensorflow as tf

from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.kernels import onednn


def rewrite(copy: GraphCopy) -> int:
    """Replaces those of the two ops whose volumes have a known size."""
    count = 0
    for op in copy.ops("Conv3D", "Conv3DBackpropFilterV2"):
        filter_shape = op.inputs[1].shape if op.type == "Conv3D" else op.outputs[0].shape
        volume = op.inputs[0].shape[1:]
        is_known = filter_shape.is_fully_defined() and volume.is_fully_defined()
        is_plain = op.get_attr("data_format") == b"NDHWC" and max(op.get_attr("dilations")) == 1
        is_ungrouped = is_known and filter_shape[3:4] == volume[3:]
        if is_ungrouped and is_plain and onednn.is_float32(op) and onednn.is_available():
            with copy.replacing(op):
                copy.replace(op.outputs[0], _from_planes(op, filter_shape.as_list()))
            count += 1
    return count


def _from_planes(op: tf.Operation, filter_shape: list[int]) -> tf.Tensor:
    volumes, taps = op.inputs[0], filter_shape[0]
    depth, *plane_shape = volumes.shape.as_list()[1:]
    _, stride, *strides = op.get_attr("strides")
    settings = {"strides": [1, *strides], "padding": op.get_attr("padding")}
    zeros = 0 if settings["padding"] == b"VALID" else max(taps - (depth - 1) % stride - 1, 0)
    padded = tf.pad(volumes, [(0, 0), (zeros // 2, zeros - zeros // 2), (0, 0), (0, 0), (0, 0)])
    count = (depth + zeros - taps) // stride + 1
    # For each tap, the planes that it meets, as one batch of images.
    planes = [
        tf.reshape(padded[:, tap : tap + (count - 1) * stride + 1 : stride], [-1, *plane_shape])
        for tap in range(taps)
    ]
    if op.type == "Conv3D":
        pairs = zip(planes, tf.unstack(op.inputs[1]), strict=True)
        total = tf.add_n([tf.raw_ops.Conv2D(input=x, filter=w, **settings) for x, w in pairs])
        return tf.reshape(total, [-1, count, *total.shape.as_list()[1:]])
    shape = tf.shape(op.inputs[2])
    gradient = tf.reshape(op.inputs[2], [-1, shape[2], shape[3], filter_shape[-1]])
    settings |= {"filter_sizes": filter_shape[1:], "out_backprop": gradient}
    return tf.stack([tf.raw_ops.Conv2DBackpropFilter(input=x, **settings) for x in planes])
