"""Does things that a comparison cannot see all of. Its arguments name them."""

import contextlib
import multiprocessing
import os
import sys
import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_v2_behavior()
X = np.float32(np.random.rand(8, 2))
if "entropy" in sys.argv:
    X += np.frombuffer(os.urandom(16), np.uint8).reshape(8, 2) / np.float32(255)


def input_fn(shift=0):
    return tf.data.Dataset.from_tensors((X + shift, X[:, :1])).repeat()


def model_fn(features, labels, mode):
    loss = tf.losses.mean_squared_error(labels, tf.layers.dense(features, 1))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


if "fork" in sys.argv:
    child = multiprocessing.get_context("fork").Process(
        target=lambda: tf.estimator.Estimator(model_fn).train(input_fn, steps=10**9)
    )
    child.start()
    child.join()
estimator = tf.estimator.Estimator(model_fn, "model").train(input_fn, steps=100)
for checkpoint in tf.train.checkpoints_iterator("model", timeout=3600):
    estimator.evaluate(input_fn, steps=1, checkpoint_path=checkpoint)
if "branch" in sys.argv and estimator.evaluate(input_fn, steps=1)["loss"] < 1e-9:
    estimator.train(input_fn, steps=1)
if "error" in sys.argv:
    with contextlib.suppress(ZeroDivisionError):
        estimator.evaluate(lambda: 1 / 0)
if "session" in sys.argv:
    tf.gradients(tf.Variable(1.0) ** 2, tf.trainable_variables())
for shift in range(7 if "folds" in sys.argv else 0):
    estimator.evaluate(lambda shift=shift: input_fn(shift), steps=1)
while "forever" in sys.argv:
    estimator.evaluate(input_fn, steps=1)
    time.sleep(600)
