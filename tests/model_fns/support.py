"""A small problem, and runs of it in a stock TPUEstimator."""

import numpy as np
import tensorflow.compat.v1 as tf

import input_fns
import model_fns
from tests import support

_random = np.random.default_rng(0)
X = _random.normal(size=(48, 4)).astype(np.float32)
Y = _random.integers(0, 3, 48)


def two_layers(x, num_outputs):
    return tf.layers.dense(tf.layers.dense(x, 5, tf.tanh), num_outputs)


def build(network=two_layers, optimizer=None, head=None, **options):
    head, optimizer = (
        head or model_fns.Classification(3),
        optimizer or model_fns.optimizers.sgd(0.1),
    )
    return model_fns.model_fn_builder(network, head, optimizer, **options)


def data(arrays=(X, Y), training=True):
    return input_fns.input_fn_builder(arrays, training=training, seed=0)


def trained(model_fn, folder, device="cpu", steps=4, arrays=(X, Y), **settings):
    """Returns the weights before and after."""
    support.stock_estimator(model_fn, folder, device, **settings).train(
        data(arrays), max_steps=steps
    )
    return tuple(support.checkpoint(folder / f"model.ckpt-{step}") for step in (0, steps))


def trained_on_both(model_fn, folder, tolerance=1e-5, **settings):
    """Also asserts that the devices agree, in names and values."""
    results = [trained(model_fn, folder / each[:3], each, **settings) for each in support.DEVICES]
    support.assert_same_checkpoints(folder / "cpu", folder / "vir", tolerance)
    return results[1]


def batches(count, arrays=(X, Y)):
    dataset = data(arrays)({"batch_size": 16}).take(count)
    return [(features["inputs"], labels) for features, labels in dataset.as_numpy_iterator()]
