"""The stall timeout, in this process. `test_kills` has a real hang."""

import time

import pytest
import tensorflow.compat.v1 as tf

from tests.training.support import (
    ON_BOTH,
    numbers,
    run,
    saved_steps,
)

SAVING = {"mode": "train", "save_checkpoints_steps": 2}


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
    slow = lambda step, metrics: time.sleep(4.5 if step == 3 else 0)  # noqa: E731
    assert run(tmp_path, after=slow, eval_every_steps=3, stall_timeout=4).global_step == 6
