"""Unchanged scripts, for any TensorFlow from 1.15 on. Only ESTIMATOR_KIT brings us in."""

import sys
import time
import types

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.speed import legacy, readings, workloads
from benchmarks.speed.stock import train

__all__ = ["bert", "train", "train_and_evaluate", "wide_and_deep"]


def train_and_evaluate(folder, model, batch_size, steps, interval, examples):
    def evaluation_input():
        return tf.data.Dataset.from_tensor_slices(workloads.data(model, examples)).batch(batch_size)

    began, config = (
        time.perf_counter(),
        tf.estimator.RunConfig(folder, save_checkpoints_steps=interval),
    )
    tf.estimator.train_and_evaluate(
        tf.estimator.Estimator(legacy.model_fn_of(model), config=config),
        tf.estimator.TrainSpec(lambda: workloads.dataset(model, batch_size), steps),
        tf.estimator.EvalSpec(evaluation_input, steps=None, throttle_secs=0),
    )
    return {"seconds": time.perf_counter() - began}


def bert(folder, batch_size, steps):
    """bert-tensorflow's classifier, with 4 layers of 256 on 128 tokens."""
    tf.disable_v2_behavior()
    if tf.__version__.startswith("2.15"):  # It lacks this one function.
        layers = types.SimpleNamespace(layer_norm=_layer_norm)
        sys.modules["tensorflow.contrib"] = types.SimpleNamespace(layers=layers)
    from bert import modeling, run_classifier

    shape = modeling.BertConfig(30522, 256, 4, 4, 1024)
    model_fn = run_classifier.model_fn_builder(shape, 2, None, 2e-5, steps, 0, False, False)
    ids = np.random.default_rng(0).integers(0, 30522, (256, 128)).tolist()
    features = [run_classifier.InputFeatures(x, [1] * 128, [0] * 128, x[0] % 2) for x in ids]
    config, clock = tf.estimator.tpu.RunConfig(model_dir=folder), _Clock()
    estimator = tf.estimator.tpu.TPUEstimator(model_fn, None, config, {}, False, batch_size)
    input_fn = run_classifier.input_fn_builder(features, 128, True, True)
    estimator.train(input_fn, [clock], max_steps=steps)
    return {"speed": (steps - 4) / (clock.times[-1] - clock.times[3])}


class _Clock(tf.train.SessionRunHook):
    def begin(self):
        self.times = []

    def after_run(self, context, values):
        self.times.append(time.perf_counter())


def _layer_norm(inputs, scope, **_):
    with tf.variable_scope(scope, "LayerNorm"):
        beta = tf.get_variable("beta", inputs.shape[-1:], initializer=tf.zeros_initializer())
        gamma = tf.get_variable("gamma", inputs.shape[-1:], initializer=tf.ones_initializer())
    mean, variance = tf.nn.moments(inputs, -1, keepdims=True)
    return tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, 1e-12)


def wide_and_deep(folder, batch_size, steps, interval):
    random, columns = np.random.default_rng(0), tf.feature_column
    words = {name: random.integers(0, 500, 4096).astype("S") for name in ("town", "job", "device")}
    numbers = {name: random.random(4096, np.float32) for name in ("age", "income")}
    hashed = [columns.categorical_column_with_hash_bucket(name, 1000) for name in words]
    crossed = [columns.crossed_column([name, "device"], 10_000) for name in ("town", "job")]
    deep = [
        *map(columns.numeric_column, numbers),
        *(columns.embedding_column(x, 8) for x in hashed),
    ]
    config = tf.estimator.RunConfig(folder, save_summary_steps=interval)
    estimator = tf.estimator.DNNLinearCombinedClassifier(
        None, hashed + crossed, dnn_feature_columns=deep, dnn_hidden_units=[64, 32], config=config
    )

    def input_fn():
        rows = tf.data.Dataset.from_tensor_slices(
            ({**words, **numbers}, random.integers(0, 2, 4096))
        )
        return rows.shuffle(4096).repeat().batch(batch_size).prefetch(2)

    estimator.train(input_fn, max_steps=steps)
    return {"speed": readings.of_training(folder, interval)["speed"]}
