"""Two small image classifiers."""

import tensorflow as tf

from model_fns.networks.inputs import as_images

_layers = tf.compat.v1.layers


def template_cnn(images: tf.Tensor, num_outputs: int, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """The network of Google's TPUEstimator template, with the same variable names."""
    x = as_images(images, "template_cnn", 14, dtype)
    for filters, kernel, stride, pool in ((16, 4, 2, 4), (32, 1, 1, 2)):
        x = _layers.max_pooling2d(_layers.conv2d(x, filters, kernel, stride), pool, strides=2)
    return _layers.dense(_layers.flatten(x), num_outputs)


def fashion_cnn(images: tf.Tensor, num_outputs: int, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Two 3x3 convolutions of 16 channels with ReLU, and a dense layer."""
    x = as_images(images, "fashion_cnn", 5, dtype)
    for _ in range(2):
        x = _layers.conv2d(x, filters=16, kernel_size=3, activation=tf.nn.relu)
    return _layers.dense(_layers.flatten(x), num_outputs)
