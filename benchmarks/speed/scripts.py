"""Unchanged scripts, for any TensorFlow from 1.15 on. Only ESTIMATOR_KIT brings us in."""

import time

import tensorflow.compat.v1 as tf

from benchmarks.speed import legacy, workloads
from benchmarks.speed.stock import train

__all__ = ["predict_in_a_loop", "train", "train_and_evaluate"]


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


def predict_in_a_loop(folder, model, calls):
    """Each call has another example."""
    estimator = tf.estimator.Estimator(legacy.model_fn_of(model), folder)
    estimator.train(lambda: workloads.dataset(model, 1), max_steps=1)
    examples, _ = workloads.data(model, calls)
    began = time.perf_counter()
    for example in examples:
        list(estimator.predict(lambda x=example: tf.data.Dataset.from_tensors(x[None])))
    return {"seconds": (time.perf_counter() - began) / calls}
