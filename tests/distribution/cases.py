"""Runs that must give one device's weights under a strategy.

`python -m tests.distribution.cases FOLDER` plays one task in each of the clusters in CLUSTERS.
"""

import functools
import json
import os
import sys

import numpy as np

import estimator_kit as ek

ek.install()

import tensorflow.compat.v1 as tf  # noqa: E402
import tf_keras  # noqa: E402

import input_fns  # noqa: E402
import model_fns  # noqa: E402
from model_fns import optimizers, schedules  # noqa: E402

_random = np.random.default_rng(0)
X = _random.normal(size=(44, 4)).astype("f")
GRID = _random.normal(size=(44, 2, 3, 4)).astype("f")
Y, WEIGHTS = _random.integers(0, 3, 44), _random.integers(0, 4, 44) / 2
L2 = tf_keras.regularizers.l2(0.1)


def layers(x, num_outputs):
    return tf.layers.dense(tf.layers.dense(x, 5, tf.tanh), num_outputs)


def normalized(x, num_outputs, training):
    x = tf.layers.dense(x, 5, tf.tanh, kernel_regularizer=L2, activity_regularizer=L2)
    x = tf.layers.batch_normalization(x, momentum=0.5, training=training)
    gain = tf.get_variable("gain", [5], regularizer=L2)
    return tf.layers.dense(x * tf.cast(gain, x.dtype), num_outputs)


def loaded_keras_model(num_outputs):
    model = tf_keras.Sequential(
        [
            tf_keras.layers.Dense(5, "tanh", input_shape=[4], kernel_regularizer=L2),
            tf_keras.layers.BatchNormalization(momentum=0.5),
            tf_keras.layers.Dense(num_outputs),
        ]
    )
    model.layers[0].set_weights([np.eye(4, 5), np.ones(5)])
    return model


def jax_pair():
    from jax.example_libraries import stax

    return stax.serial(stax.Dense(5), stax.Tanh, stax.Dense(3))


def built(network=layers, optimizer=None, head=None, arrays=(X, Y, WEIGHTS), **options):
    head, optimizer = head or model_fns.Classification(3), optimizer or optimizers.momentum(0.1)
    return (
        model_fns.model_fn_builder(network, head, optimizer),
        input_fns.input_fn_builder(arrays, training=True),
        input_fns.input_fn_builder(arrays, training=False),
        options,
    )


def all_wrappers():
    optimizer = optimizers.with_weight_decay(optimizers.momentum(0.1), 0.1, exclude="bias$")
    optimizer = optimizers.with_frozen(optimizers.with_clipping(optimizer, 0.1), "^dense/bias$")
    return built(optimizer=optimizers.with_moving_average(optimizer, 0.5))


def sparse_updates():
    network = functools.partial(model_fns.networks.wide_deep, id_counts={"user": 50})
    optimizer = optimizers.with_clipping(optimizers.adamw(0.01, epsilon=1e-4), 0.1)
    features = {"inputs": X, "user": np.arange(44) % 13}
    return built(network, optimizers.with_microbatches(optimizer, 2), arrays=(features, Y))


def plateau():
    rate = schedules.reduce_on_plateau(0.1, patience=1, min_delta=9)
    return built(optimizer=optimizers.sgd(rate), eval_every_steps=2)


def rows(params):
    return tf.data.Dataset.from_tensor_slices((X, Y)).repeat().batch(params["batch_size"])


def legacy_model_fn(features, labels, mode):
    logits = layers(features, 3)
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, {"logits": logits})
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    step = tf.train.MomentumOptimizer(0.1, 0.9).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


def regularized(reduction):
    def model_fn(features, labels, mode):
        logits = tf.layers.dense(features, 3, kernel_regularizer=L2)
        if mode == "infer":
            return tf.estimator.EstimatorSpec(mode, {"logits": logits})
        tf.losses.sparse_softmax_cross_entropy(labels, logits, reduction=reduction)
        loss = tf.losses.get_total_loss()
        step = tf.train.GradientDescentOptimizer(0.05).minimize(loss, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    return model_fn, rows, rows, {"eval_steps": 2}


CASES = {
    "all_wrappers": all_wrappers,
    "batch_norm_and_regularizers": lambda: built(normalized),
    "legacy": lambda: (legacy_model_fn, rows, rows, {"eval_steps": 2}),
    "legacy_total_of_means": lambda: regularized(tf.losses.Reduction.MEAN),
    "legacy_total_of_sums": lambda: regularized(tf.losses.Reduction.SUM),
    "microbatches": lambda: built(optimizer=optimizers.with_microbatches(optimizers.sgd(0.1), 2)),
    "plateau": plateau,
    "keras": lambda: built(loaded_keras_model),
    "jax": lambda: built(jax_pair()),
    "adamw": lambda: built(optimizer=optimizers.adamw(0.01)),
    "rmsprop": lambda: built(optimizer=optimizers.rmsprop(0.01)),
    "nadam": lambda: built(optimizer=optimizers.nadam(0.01)),
    "adafactor": lambda: built(optimizer=optimizers.adafactor(0.01)),
    "binary": lambda: built(head=model_fns.Binary(), arrays=(X, Y % 2)),
    "multi_label": lambda: built(head=model_fns.MultiLabel(4), arrays=(X, np.float32(X > 0))),
    "regression": lambda: built(head=model_fns.Regression(), arrays=(X, X.sum(1), WEIGHTS)),
    "segmentation": lambda: built(
        head=model_fns.Segmentation(4), arrays=(GRID, np.where(GRID[..., 0] > 1, 255, 1))
    ),
    "tokens": lambda: built(
        head=model_fns.TokenSequence(4, mask_id=0), arrays=(GRID[:, 0], GRID[:, 0].argmax(-1))
    ),
    "sparse_updates": sparse_updates,
}


def train(name, folder, **more):
    *functions, own = CASES[name]()
    settings = {"train_batch_size": 8, "max_steps": 7, "seed": 1, "log_every_steps": 1}
    return ek.train_and_evaluate(*functions, ek.Options(model_dir=folder, **settings | own | more))


if __name__ == "__main__":
    task = json.loads(os.environ["TF_CONFIG"])["task"]
    for name, cluster in json.loads(os.environ["CLUSTERS"]).items():
        os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
        train(name, os.path.join(sys.argv[1], name))
