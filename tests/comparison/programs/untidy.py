"""Clears its model directory, imports by name, feeds placeholders, and has an idle bias."""

import importlib
import os
import pathlib
import sys

import numpy as np

tf = importlib.import_module("tensorflow.compat.v1")
MODEL = pathlib.Path("model")
RATE = 0.02 if "--plant" in sys.argv and "estimator_kit" in sys.modules else 0.01


def input_fn():
    return tf.placeholder(tf.float32, [32, 5], "x"), tf.placeholder(tf.float32, [32, 1], "y")


def feed():
    return {"x:0": np.random.rand(32, 5), "y:0": np.random.rand(32, 1)}


def model_fn(features, labels, mode):
    x = tf.layers.dense(features, 8, name="hidden")
    y = tf.layers.dense(tf.layers.batch_normalization(x, training=mode == "train"), 1)
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, y)
    loss = tf.losses.mean_squared_error(labels, y)
    step = tf.train.AdamOptimizer(RATE).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


os.makedirs("logs/first")
for path, remove in zip(sorted(MODEL.iterdir()), (os.remove, pathlib.Path.unlink, tf.gfile.Remove)):
    remove(str(path) if remove is tf.gfile.Remove else path)
MODEL.rmdir()
MODEL.mkdir()
tf.estimator.Estimator(model_fn, "model").train(input_fn, [tf.train.FeedFnHook(feed)], steps=9)
