"""Stock Estimator with its defaults, for TensorFlow 2.15."""

import time

import tensorflow.compat.v1 as tf

from benchmarks.speed import legacy, readings, workloads


def _estimator(folder, model, interval):
    config = tf.estimator.RunConfig(folder, save_summary_steps=interval)
    return tf.estimator.Estimator(legacy.model_fn_of(model), config=config)


def train(folder, model, batch_size, steps, interval):
    estimator = _estimator(folder, model, interval)
    estimator.train(lambda: workloads.dataset(model, batch_size), max_steps=steps)
    return readings.of_training(folder, interval)


def evaluate_often(folder, model, batch_size, steps, interval, examples):
    def evaluation_input():
        return tf.data.Dataset.from_tensor_slices(workloads.data(model, examples)).batch(batch_size)

    began, estimator = time.perf_counter(), _estimator(folder, model, interval)
    for _ in range(steps // interval):
        estimator.train(lambda: workloads.dataset(model, batch_size), steps=interval)
        estimator.evaluate(evaluation_input)
    return {"seconds": time.perf_counter() - began}
