"""Dropout across a resume, NaN in the loss or the weights, and an input that ends."""

import math

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from jax.example_libraries import stax

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import UsageError
from model_fns import optimizers
from tests import support
from tests.training.support import (
    ON_BOTH,
    TPU,
    counter,
    numbers,
    run,
    saved_steps,
)

SAVING = {"mode": "train", "save_checkpoints_steps": 2}


def fit(folder, network, optimizer, **options):
    data = np.random.default_rng(0).normal(size=(16, 3)).astype("f"), np.arange(16) % 2
    return ek.train_and_evaluate(
        model_fns.model_fn_builder(network, model_fns.Classification(2), optimizer),
        input_fns.input_fn_builder(data, training=True),
        None,
        ek.Options(**{"model_dir": folder, "train_batch_size": 8, "seed": 1} | options),
    )


def with_dropout(x, num_outputs, training):
    x = tf.layers.dropout(tf.layers.dense(x, 16), 0.5, training=training)
    return tf.layers.dense(x, num_outputs)


@pytest.mark.exhaustive
@ON_BOTH
@pytest.mark.parametrize("network", [with_dropout, stax.serial(stax.Dropout(0.5), stax.Dense(2))])
def test_dropout_resumes_with_the_same_masks(tmp_path, device, network):
    optimizer = optimizers.with_microbatches(
        optimizers.sgd(0.1), 2 if network is with_dropout else 1
    )
    for folder, last in (("whole", 4), ("resumed", 2), ("resumed", 4)):
        fit(tmp_path / folder, network, optimizer, max_steps=last, **device)
    support.assert_same_checkpoints(tmp_path / "whole", tmp_path / "resumed", tolerance=0)


@ON_BOTH
def test_masks_differ_by_step_replica_microbatch_and_layer(tmp_path, device):
    masks = []

    def network(x, num_outputs, training):
        for _ in range(2 * training):
            mask = tf.nn.dropout(tf.ones([64]), rate=0.5)
            with tf.control_dependencies(
                [tf.py_func(lambda x: masks.append(tuple(x)), [mask], [])]
            ):
                x = tf.identity(x)
        return tf.layers.dense(x, num_outputs)

    fit(
        tmp_path,
        network,
        optimizers.with_microbatches(optimizers.sgd(0.1), 2),
        max_steps=3,
        **device,
    )
    assert len(set(masks)) == len(masks) == 3 * 2 * 2 * (2 if device else 1)
    assert np.mean(masks) == pytest.approx(1, abs=0.15)


@ON_BOTH
def test_a_nan_loss_names_its_step_and_keeps_the_last_good_checkpoint(tmp_path, device):
    def network(x, num_outputs):
        poison = tf.where(tf.train.get_global_step() < 6, 1.0, math.nan)
        return tf.layers.dense(x, num_outputs) * poison

    with pytest.raises(FloatingPointError, match=r"NaN at step 7\. The last good .*model.ckpt-5\."):
        fit(
            tmp_path, network, optimizers.sgd(0.1), max_steps=20, save_checkpoints_steps=5, **device
        )
    assert saved_steps(tmp_path) == [5]
    assert all(np.isfinite(x).all() for x in support.checkpoint(tmp_path).values())


@ON_BOTH
def test_a_nan_in_an_own_model_fn(tmp_path, device):
    when = "in steps 3 to 4" if device else "at step 4"
    with pytest.raises(FloatingPointError, match=f"NaN {when}"):
        run(tmp_path, counter(loss_of=lambda weight: tf.sqrt(3 - weight)), **SAVING, **device)
    assert saved_steps(tmp_path) == [2]


@ON_BOTH
def test_broken_weights_under_a_finite_loss_are_not_saved(tmp_path, device):
    rate = lambda step: tf.where(step < 1, 0.1, math.inf)  # noqa: E731
    with pytest.raises(FloatingPointError, match="By step 2, these weights are not finite: 'dense"):
        fit(tmp_path, with_dropout, optimizers.sgd(rate), save_checkpoints_steps=1, **device)
    assert saved_steps(tmp_path) == [1]


def test_an_infinity_that_a_model_starts_with_is_saved(tmp_path):
    def network(x, num_outputs):
        allowed = tf.get_variable("allowed", initializer=[0, -math.inf])
        return tf.layers.dense(x, num_outputs) + tf.exp(allowed)

    fit(tmp_path, network, optimizers.sgd(0.1), max_steps=2)
    assert support.checkpoint(tmp_path)["allowed"][1] == -math.inf


def test_an_input_that_ends_within_a_tpus_loop(tmp_path):
    with pytest.raises(UsageError, match="ran out while the TPU expected more"):
        run(tmp_path, train_fn=lambda params: numbers(params, "eval"), **SAVING, **TPU)
    assert saved_steps(tmp_path) == [2, 4]


def test_a_callable_that_runs_dry_is_no_end_of_the_input(tmp_path):
    with pytest.raises(RuntimeError, match="StopIteration"):
        run(tmp_path, after=lambda step, metrics: next(iter([])), eval_every_steps=3)
