"""Two small image classifiers."""

import tensorflow as tf

from estimator_kit.contract import UsageError

_layers = tf.compat.v1.layers


def template_cnn(images: tf.Tensor, num_outputs: int) -> tf.Tensor:
    """The network of Google's TPUEstimator template, with the same variable names."""
    x = _as_images(images, "template_cnn", smallest=14)
    for filters, kernel, stride, pool in ((16, 4, 2, 4), (32, 1, 1, 2)):
        x = _layers.max_pooling2d(_layers.conv2d(x, filters, kernel, stride), pool, strides=2)
    return _layers.dense(_layers.flatten(x), num_outputs)


def fashion_cnn(images: tf.Tensor, num_outputs: int) -> tf.Tensor:
    """Two 3x3 convolutions of 16 channels with ReLU, and a dense layer."""
    x = _as_images(images, "fashion_cnn", smallest=5)
    for _ in range(2):
        x = _layers.conv2d(x, filters=16, kernel_size=3, activation=tf.nn.relu)
    return _layers.dense(_layers.flatten(x), num_outputs)


def _as_images(images: tf.Tensor, network: str, smallest: int) -> tf.Tensor:
    """Accepts grey images without a channel axis, and uint8 pixels, which it scales to [0, 1]."""
    if len(tf.nest.flatten(images)) > 1:
        raise UsageError(
            f"{network} takes one tensor of images, not the features {list(images)}. "
            "Choose one with --features."
        )
    (images,) = tf.nest.flatten(images)
    if images.shape.rank not in (3, 4) or min(images.shape[1:3]) < smallest:
        raise UsageError(
            f"{network} takes images of at least {smallest}x{smallest} pixels, but an example has "
            f"shape {images.shape[1:]}. Use other data or another network."
        )
    x = tf.cast(images, tf.float32) / (255.0 if images.dtype == tf.uint8 else 1.0)
    return x[..., None] if x.shape.rank == 3 else x
