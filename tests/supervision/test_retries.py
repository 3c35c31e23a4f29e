"""A run starts again from its last checkpoint when the TPU was unavailable."""

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit import UsageError, train
from estimator_kit.supervision import retries
from tests.training.support import (
    ON_BOTH,
    AtStep,
    exported_weight,
    run,
)

SAVING = {"mode": "train", "save_checkpoints_steps": 2}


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


@pytest.mark.parametrize(
    ("status", "kind", "text"),
    [(1, UsageError, "not enough memory"), (3, tf.errors.InternalError, "could not create")],
)
def test_a_failure_in_onednn_is_no_lost_tpu(tmp_path, waits, status, kind, text):
    def fail(_):
        message = f"Status: {status}, message: could not create a primitive"
        raise tf.errors.AbortedError(None, None, f"Operation received an exception:{message}")

    with pytest.raises(kind, match=text):
        run(tmp_path, hooks=[AtStep([1], fail)])
    assert waits == []


def test_an_evaluation_that_was_cut_off_is_made_up(tmp_path, waits):
    steps = []

    def after(step, metrics):
        steps.append(step)
        if len(steps) == 1:
            fail_with(tf.errors.UnavailableError)()

    run(tmp_path, after=after, eval_every_steps=3)
    assert steps == [3, 3, 6]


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
