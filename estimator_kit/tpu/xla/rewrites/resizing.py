"""Rewrites the gradient of nearest-neighbour resizing, which only a TPU build can lower."""

from collections.abc import Callable

import tensorflow as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.rewrites import calls
from estimator_kit.tpu.xla.step import Step


def rewrite(step: Step) -> None:
    """Replaces each ResizeNearestNeighborGrad with two products by one-hot matrices."""
    for node in step.all_nodes():
        if node.op == "ResizeNearestNeighborGrad":
            specs = [tf.TensorSpec([None] * 4, nd.dtype(node)), tf.TensorSpec([2], tf.int32)]
            calls.call_instead(step, node, _gradient(node), specs)


def _gradient(node: nd.Node) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    rounding = {name: nd.attr(node, name).b for name in ("align_corners", "half_pixel_centers")}

    def copies(before: tf.Tensor, after: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
        """Marks where each new row came from, by resizing the old rows' numbers."""
        numbers = tf.reshape(tf.cast(tf.range(before), tf.float32), [1, -1, 1, 1])
        taken = tf.raw_ops.ResizeNearestNeighbor(images=numbers, size=[after, 1], **rounding)
        return tf.one_hot(tf.cast(taken[0, :, 0, 0], tf.int32), before, dtype=dtype)

    def gradient(of_result: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        shape, dtype = tf.shape(of_result), of_result.dtype
        by_row = tf.einsum("nhwc,hy->nywc", of_result, copies(size[0], shape[1], dtype))
        return tf.einsum("nywc,wx->nyxc", by_row, copies(size[1], shape[2], dtype))

    return gradient
