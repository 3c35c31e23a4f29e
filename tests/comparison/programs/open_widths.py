"""Convolves the input's own tensor, whose width is open, as a reader of text lines does."""

import tensorflow.compat.v1 as tf


def input_fn():
    numbers = tf.data.Dataset.range(4, 100)
    return numbers.map(lambda width: tf.ones([2, 8, width, 1])).map(open_width)


def open_width(images):
    return tf.placeholder_with_default(images, [None, 8, None, 1])


def model_fn(features, mode):
    hidden = tf.layers.batch_normalization(tf.layers.conv2d(features, 4, 3), training=True)
    loss = tf.reduce_mean(tf.square(hidden - 1))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


tf.estimator.Estimator(model_fn).train(input_fn)
