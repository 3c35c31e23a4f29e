"""Damage, NaN, a lost TPU, stalls and signals, in this process. `test_kills` has real ones."""

import json
import math
import os
import signal
import time

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from jax.example_libraries import stax

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import UsageError, train
from estimator_kit.supervision import retries
from model_fns import optimizers
from tests import support
from tests.training.support import (
    ON_BOTH,
    TPU,
    AtStep,
    counter,
    exported_weight,
    numbers,
    run,
    saved_steps,
)

DATA = "model.ckpt-4.data-00000-of-00001"
SAVING = {"mode": "train", "save_checkpoints_steps": 2}


def fit(folder, network, optimizer, **options):
    data = np.random.default_rng(0).normal(size=(16, 3)).astype("f"), np.arange(16) % 2
    return ek.train_and_evaluate(
        model_fns.model_fn_builder(network, model_fns.Classification(2), optimizer),
        input_fns.input_fn_builder(data, training=True),
        None,
        ek.Options(**{"model_dir": folder, "train_batch_size": 8, "seed": 1} | options),
    )


def truncate(path):
    path.write_bytes(path.read_bytes()[:-3])


def flip_a_bit(path):
    path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:])


@pytest.mark.parametrize(
    ("name", "damage", "device"),
    [
        (DATA, truncate, {}),
        (DATA, truncate, {"use_tpu": True, "tpu": "virtual://2"}),
        (DATA, flip_a_bit, {}),
        (DATA, os.unlink, {}),
        ("model.ckpt-4.index", truncate, {}),
    ],
)
def test_a_damaged_checkpoint_is_set_aside(tmp_path, caplog, capsys, name, damage, device):
    model_fn = counter([0, 0, 1, 0, 9, 0, 2])
    options = {"eval_every_steps": 2, "best_metric": "accuracy", **device}
    run(tmp_path, model_fn, max_steps=4, **options)
    damage(tmp_path / name)
    remains = {path.name: path.read_bytes() for path in tmp_path.glob("model.ckpt-4.*")}
    assert run(tmp_path, model_fn, mode="eval", **device).global_step == 2
    assert not (tmp_path / "damaged").exists()
    result = run(tmp_path, counter([0, 0, 1, 0, 0, 0, 2]), **options)
    assert f"model.ckpt-4 is damaged. Falling back to {tmp_path}/model.ckpt-2." in caplog.text
    assert "Resuming from step 2" in capsys.readouterr().out
    assert {path.name: path.read_bytes() for path in tmp_path.glob("damaged/1/*")} == remains
    assert (result.best["global_step"], exported_weight(result)) == (6, 6)


@pytest.mark.parametrize("content", [None, b"", b"\0\xff" * 9, b'model_checkpoint_path: "model.ck'])
def test_a_lost_index_file(tmp_path, caplog, content):
    run(tmp_path, max_steps=4, **SAVING)
    (tmp_path / "checkpoint").unlink()
    if content is not None:
        (tmp_path / "checkpoint").write_bytes(content)
    hook = AtStep([], None)
    run(tmp_path, hooks=[hook], keep_checkpoints=1, **SAVING)
    assert f"Falling back to {tmp_path}/model.ckpt-4." in caplog.text
    assert (hook.seen, saved_steps(tmp_path)) == ([5, 6], [2, 6])
    assert tf.train.latest_checkpoint(tmp_path) == f"{tmp_path}/model.ckpt-6"


def test_with_nothing_whole_it_does_not_start_over(tmp_path):
    run(tmp_path, mode="train", max_steps=4)
    truncate(tmp_path / DATA)
    (tmp_path / "checkpoint").unlink()
    with pytest.raises(UsageError, match=r"Every checkpoint in .* is damaged"):
        run(tmp_path)
    assert saved_steps(tmp_path) == [4]


def test_state_files_carry_a_format(tmp_path):
    run(tmp_path, max_steps=1)
    assert {json.loads(x.read_text())["format"] for x in tmp_path.rglob("*.json")} == {1}
    for content, message in (
        ('{"format": 2}', "Upgrade"),
        ('{"format": 1}', "damaged"),
        ("", "damaged"),
    ):
        (tmp_path / "evaluations.json").write_text(content)
        with pytest.raises(UsageError, match=f"evaluations.json .*{message}"):
            run(tmp_path)


def with_dropout(x, num_outputs, training):
    x = tf.layers.dropout(tf.layers.dense(x, 16), 0.5, training=training)
    return tf.layers.dense(x, num_outputs)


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


def fail_with(kind):
    def fail(*_):
        raise kind(None, None, "Socket closed")

    return fail


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(retries, "time", type("Clock", (), {"sleep": (noted := []).append}))
    return noted


@ON_BOTH
def test_each_loss_of_the_tpu_after_progress_is_retried(tmp_path, device, waits):
    errors = {3: tf.errors.UnavailableError, 5: tf.errors.AbortedError}
    hook = AtStep(errors, lambda _: fail_with(errors.pop(hook.seen[-1]))())
    options = {"max_retries": 1, "iterations_per_loop": 1, **SAVING, **device}
    assert exported_weight(run(tmp_path, hooks=[hook], **options)) == 6
    assert (hook.seen, waits) == ([1, 2, 3, 3, 4, 5, 5, 6], [2, 2])


def test_an_evaluation_that_was_cut_off_is_made_up(tmp_path, waits):
    steps = []

    def after(step, metrics):
        steps.append(step)
        if len(steps) == 1:
            fail_with(tf.errors.UnavailableError)()

    run(tmp_path, after=after, eval_every_steps=3)
    assert steps == [3, 3, 6]


def test_a_callable_that_runs_dry_is_no_end_of_the_input(tmp_path):
    with pytest.raises(RuntimeError, match="StopIteration"):
        run(tmp_path, after=lambda step, metrics: next(iter([])), eval_every_steps=3)


class Away(tf.train.SessionRunHook):
    def after_create_session(self, session, coord):
        message = "From /job:worker/replica:0/task:0:\nSocket closed"
        raise tf.errors.UnavailableError(None, None, message)


@pytest.mark.parametrize("device", [[], ["--use-tpu", "--tpu=virtual://2"]], ids=["cpu", "tpu"])
def test_a_tpu_that_stays_away_gives_42(tmp_path, device, waits, capsys):
    flags = [f"--hooks={__file__}:Away", "--max-retries=3", "--retry-delay=100", "--model=mlp"]
    assert train.main([f"--model-dir={tmp_path}", *flags, *device]) == 42
    assert waits == [100, 200, 300]
    assert "unavailable: Socket closed\nGave up after 3 retries" in capsys.readouterr().err


@ON_BOTH
def test_a_stall_ends_the_run(tmp_path, device):
    def drying_up(params):
        never = tf.FIFOQueue(1, tf.float32, [params["batch_size"]])
        first = tf.data.make_one_shot_iterator(numbers(params, "train")).get_next
        return tf.cond(tf.train.get_global_step() < 2, first, never.dequeue)

    with pytest.raises(TimeoutError, match="Training made no progress for 5 s"):
        run(tmp_path, train_fn=drying_up, stall_timeout=5, **SAVING, **device)
    assert saved_steps(tmp_path) == [2]


def test_a_slow_callable_is_no_stall(tmp_path):
    slow = lambda step, metrics: time.sleep(4.5 * (step == 3))  # noqa: E731
    assert run(tmp_path, after=slow, eval_every_steps=3, stall_timeout=4).global_step == 6


@ON_BOTH
def test_ctrl_c_finishes_the_loop_saves_and_raises(tmp_path, device):
    class CtrlC(tf.train.SessionRunHook):
        def before_run(self, run_context):
            signal.raise_signal(signal.SIGINT)

        def end(self, session):
            (tmp_path / "ended").touch()

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, hooks=[CtrlC()], iterations_per_loop=3, **device)
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler
    assert saved_steps(tmp_path) == [3 if device else 1]
    assert [(tmp_path / name).exists() for name in ("ended", "result.json")] == [True, False]


def test_a_second_trainer_or_evaluator_is_refused_but_a_look_is_not(tmp_path):
    def after(step, metrics):
        for mode, message in (("train", "is training in"), ("continuous_eval", "is evaluating")):
            with pytest.raises(UsageError, match=f"Another run {message}"):
                run(tmp_path, mode=mode)
        looks.append(run(tmp_path, mode="eval").global_step)

    looks = []
    run(tmp_path, after=after, eval_every_steps=3)
    assert looks == [3, 6]
