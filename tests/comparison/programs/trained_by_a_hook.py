"""Trains in a hook's own run, as TF-GAN does. The Estimator's step only counts."""

import tensorflow.compat.v1 as tf


class Trainer(tf.train.SessionRunHook):
    def __init__(self, update):
        self._update = update

    def before_run(self, run_context):
        run_context.session.run(self._update)


def model_fn(features, mode):
    loss = tf.square(tf.get_variable("w", initializer=1.0) - features)
    hook = Trainer(tf.train.GradientDescentOptimizer(0.1).minimize(loss))
    count = tf.train.get_global_step().assign_add(1)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=count, training_hooks=[hook])


estimator = tf.estimator.Estimator(model_fn)
estimator.train(lambda: tf.data.Dataset.range(9, 99).map(tf.to_float), steps=5)
