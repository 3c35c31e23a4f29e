"""Two convolutions and a wide dense layer, as in the MNIST tutorial, on `numpy_input_fn`."""

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.speed.jobs import classifier

BATCH, STEPS, LARGE_BATCH = 100, 40, 500
OPERATIONS = BATCH * (4 * 784 * 25 * 32 + 6 * (196 * 800 * 64 + 3136 * 1024))


def write_data(path):
    random = np.random.RandomState(0)
    with open(path, "wb") as file:
        np.savez(file, x=random.rand(10_000, 784).astype("f"), y=random.randint(0, 10, 10_000))


def examples(path, batch_size, training):
    data = np.load(path)
    make = tf.estimator.inputs.numpy_input_fn
    return make({"x": data["x"]}, data["y"], batch_size, num_epochs=None, shuffle=training)()


def _model_fn(features, labels, mode):
    x = tf.reshape(features["x"], [-1, 28, 28, 1])
    for filters in (32, 64):
        x = tf.layers.conv2d(x, filters, 5, padding="same", activation=tf.nn.relu)
        x = tf.layers.max_pooling2d(x, 2, 2)
    x = tf.layers.dense(tf.reshape(x, [-1, 7 * 7 * 64]), 1024, tf.nn.relu)
    x = tf.layers.dropout(x, 0.4, training=mode == tf.estimator.ModeKeys.TRAIN)
    optimizer = tf.train.GradientDescentOptimizer(0.001)
    return classifier.spec(mode, tf.layers.dense(x, 10), labels, optimizer)


def estimator(folder):
    return tf.estimator.Estimator(_model_fn, folder)
