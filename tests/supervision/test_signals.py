"""Ctrl-C, in this process. `test_kills` signals real ones."""

import signal

import pytest
import tensorflow.compat.v1 as tf

from tests.training.support import (
    ON_BOTH,
    run,
    saved_steps,
)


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
