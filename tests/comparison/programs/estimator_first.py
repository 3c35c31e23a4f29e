"""Imports Estimator's own package before TensorFlow, which leaves 1.15 without `tf.estimator`."""

from tensorflow_estimator import estimator  # isort: skip
import tensorflow as tf


def model_fn(features, mode):
    loss = tf.square(tf.get_variable("w", initializer=0.0) - features)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return estimator.EstimatorSpec(mode, loss=loss, train_op=step)


estimator.Estimator(model_fn).train(lambda: tf.constant(8.0), steps=3)
