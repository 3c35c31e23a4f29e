"""Exports its best model, as a hook feeds a rate by its own count of the steps."""

import sys

import numpy as np
import tensorflow.compat.v1 as tf

X = np.float32(np.random.rand(200, 2))
IS_PLANTED = "--plant" in sys.argv and "estimator_kit" in sys.modules
Y = X[:, :1] * np.where(np.arange(200)[:, None] > 150, -1 if IS_PLANTED else 1, 1).astype("f")


class FeedRate(tf.train.SessionRunHook):
    def begin(self):
        self.steps = 0

    def before_run(self, context):
        self.steps += 1
        late = 0.02 if IS_PLANTED else 0.01
        return tf.train.SessionRunArgs([], {"rate:0": 0.1 if self.steps < 700 else late})


def model_fn(features, labels, mode):
    y = tf.layers.dense(features["x"], 1)
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, y)
    loss = tf.losses.mean_squared_error(labels, y)
    optimizer = tf.train.GradientDescentOptimizer(tf.placeholder(tf.float32, [], "rate"))
    step = optimizer.minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


def input_fn():
    return tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).repeat().batch(4)


def receiver_fn():
    features = {"x": tf.placeholder(tf.float32, [None, 2])}
    return tf.estimator.export.ServingInputReceiver(features, features)


tf.estimator.train_and_evaluate(
    tf.estimator.Estimator(model_fn, "model"),
    tf.estimator.TrainSpec(input_fn, 1000, [FeedRate()]),
    tf.estimator.EvalSpec(input_fn, 2, exporters=tf.estimator.BestExporter("best", receiver_fn)),
)
