"""The classifier of `bert-tensorflow`, with 4 layers of 256 on 128 tokens."""

import sys
import types

import numpy as np
import tensorflow.compat.v1 as tf

BATCH, STEPS, LARGE_BATCH = 8, 20, 32
OPERATIONS = 6 * BATCH * 128 * 4 * (12 * 256 * 256 + 2 * 128 * 256)
TOKENS, LENGTH = 30522, 128


def _layer_norm(inputs, scope, **_):
    with tf.variable_scope(scope, "LayerNorm"):
        beta = tf.get_variable("beta", inputs.shape[-1:], initializer=tf.zeros_initializer())
        gamma = tf.get_variable("gamma", inputs.shape[-1:], initializer=tf.ones_initializer())
    mean, variance = tf.nn.moments(inputs, -1, keepdims=True)
    return tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, 1e-12)


if tf.__version__.startswith("2.15"):  # It lacks this one function of contrib.
    layers = types.SimpleNamespace(layer_norm=_layer_norm)
    sys.modules["tensorflow.contrib"] = types.SimpleNamespace(layers=layers)


def write_data(path):
    with open(path, "wb") as file:
        np.save(file, np.random.RandomState(0).randint(0, TOKENS, (256, LENGTH)))


def examples(path, batch_size, training):
    from bert import run_classifier

    ones, zeros = [1] * LENGTH, [0] * LENGTH
    rows = [run_classifier.InputFeatures(x, ones, zeros, x[0] % 2) for x in np.load(path).tolist()]
    input_fn = run_classifier.input_fn_builder(rows, LENGTH, training, training)
    return input_fn({"batch_size": batch_size}).repeat()


def estimator(folder):
    from bert import modeling, run_classifier

    shape = modeling.BertConfig(TOKENS, 256, 4, 4, 1024)
    model_fn = run_classifier.model_fn_builder(shape, 2, None, 2e-5, 1000, 0, False, False)
    config = tf.estimator.tpu.RunConfig(model_dir=folder)
    return tf.estimator.tpu.TPUEstimator(model_fn, None, config, {}, False, BATCH)
