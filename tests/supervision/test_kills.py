"""Real processes under SIGKILL, SIGTERM, a full disk and a hang."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tensorflow as tf

import estimator_kit as ek
from estimator_kit import train
from tests import support
from tests.training.support import saved_steps

pytestmark = pytest.mark.large

ON_A_TPU = ["--use-tpu", "--tpu=virtual://2"]
ON_BOTH = pytest.mark.parametrize(
    "device", [[], pytest.param(ON_A_TPU, marks=pytest.mark.exhaustive)], ids=["cpu", "tpu"]
)
FLAGS = ["--train-data=a.npz", "--eval-data=a.npz", "--model=mlp", "--seed=1"]

HOOKS = """
import os, resource, signal, time
import tensorflow.compat.v1 as tf

class AtStep4(tf.train.SessionRunHook):
    def before_run(self, run_context):
        if run_context.session.run(tf.train.get_global_step()) == 4:
            self.act()

class FillsTheDisk(AtStep4):
    def act(self):
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

class Hangs(AtStep4):
    def act(self):
        if not os.fork():  # As an input_fn's worker would, it outlives the trainer.
            os.closerange(1, 3)
            time.sleep(60)
            os._exit(0)
        print("hanging", flush=True)
        time.sleep(600)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(100, 2000)).astype("f")
    np.savez("a.npz", x=x, y=x[:, :3].argmax(axis=1))
    (tmp_path / "hooks.py").write_text(HOOKS)


@pytest.fixture
def start():
    def start(*flags):
        processes.append(
            subprocess.Popen(
                [sys.executable, "-m", "estimator_kit.train", "--model-dir=run", *FLAGS, *flags],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                env=support.fresh_environment(),
                start_new_session=True,
                # A shell's background job, which these tests may be, ignores Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        )
        return processes[-1]

    processes = []
    yield start
    for process in processes:
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            process.wait()


def read_until(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


def kill_while_there_is(process, folder, pattern):
    """Freezes the process to make sure that the kill falls inside the write."""
    while process.poll() is None:
        if any(folder.glob(pattern)):
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if any(folder.glob(pattern)):
                process.kill()
                process.wait()
                return
            process.send_signal(signal.SIGCONT)
    pytest.fail(f"Never saw {pattern}: {process.stderr.read()}")


def assert_it_ends_as_a_calm_run(start, flags):
    # Both are commands: on some CPUs only a command turns oneDNN on, which rounds otherwise.
    for folder in ("run", "calm"):
        process = start(*flags, f"--model-dir={folder}")
        _, err = process.communicate()
        assert process.returncode == 0, err
    support.assert_same_checkpoints("run", "calm", tolerance=0)


@ON_BOTH
def test_killed_at_any_moment_it_ends_as_an_undisturbed_run_does(tmp_path, start, device):
    flags = [
        *["--max-steps=400", "--save-checkpoints-steps=7", "--keep-checkpoints=1", "--dropout=0.2"],
        *["--eval-every-steps=50", "--best-metric=loss", "--plateau-patience=1", *device],
        *["--log-every-steps=1", "--moving-average-decay=0.9"],
    ]
    moments = random.Random(0)
    kill_while_there_is(start(*flags), tmp_path, "run/model.ckpt-*temp*")
    for _ in range(4):
        process = start(*flags)
        for _ in range(moments.randint(10, 60)):
            read_until(process, "step ")
        time.sleep(moments.random() / 20)
        process.kill()
        assert process.wait() == -signal.SIGKILL
    sharded = "run/model.ckpt-*_temp/part*"
    kill_while_there_is(start(*flags), tmp_path, sharded if device else "run/*.data*temp*")
    assert 0 < max(saved_steps("run")) < 400
    kill_while_there_is(start(*flags), tmp_path, "run/export/*/*/variables")
    assert not any(path.name.isdigit() for path in tmp_path.glob("run/export/*"))

    assert_it_ends_as_a_calm_run(start, flags)
    killed, calm = (json.loads((tmp_path / x / "result.json").read_text()) for x in ("run", "calm"))
    assert killed | {"export_dir": ""} == calm | {"export_dir": ""}
    assert (tmp_path / "run/evaluations.json").read_text() == (
        tmp_path / "calm/evaluations.json"
    ).read_text()
    assert [str(path) for path in tmp_path.glob("run/export/*")] == [killed["export_dir"]]
    x = np.load("a.npz")["x"]
    np.testing.assert_equal(ek.Predictor("run")(x), ek.Predictor("calm")(x))
    assert not list(tmp_path.glob("run/*temp*"))


@pytest.mark.parametrize(
    ("device", "number"),
    [
        pytest.param([], signal.SIGINT, id="int-cpu"),
        pytest.param(ON_A_TPU, signal.SIGTERM, id="term-tpu"),
        pytest.param([], signal.SIGTERM, id="term-cpu", marks=pytest.mark.exhaustive),
        pytest.param(ON_A_TPU, signal.SIGINT, id="int-tpu", marks=pytest.mark.exhaustive),
    ],
)
def test_a_signal_saves_and_then_ends_the_process(start, device, number):
    process = start(
        "--max-steps=1e6", "--save-checkpoints-steps=1e6", "--iterations-per-loop=30", *device
    )
    read_until(process, "step 100/")
    for _ in range(2):  # `timeout` and `make` send it twice.
        process.send_signal(number)
    out, err = process.communicate()
    assert process.returncode == -number
    (step,) = saved_steps("run")
    assert (step >= 100, step % (30 if device else 1)) == (True, 0)
    assert f"Interrupted at step {step}, which is saved" in out
    assert "Traceback" not in err
    assert support.checkpoint("run")["global_step"] == step


def test_a_second_ctrl_c_does_not_wait_for_a_long_loop(start):
    long = ["--max-steps=1e7", "--save-checkpoints-steps=1e7", "--use-tpu", "--tpu=virtual://2"]
    process = start(*long)
    read_until(process, "step 100/")
    process.send_signal(signal.SIGINT)
    assert "Press Ctrl-C again" in process.stderr.readline()
    time.sleep(1.2)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert (process.returncode, saved_steps("run")) == (-signal.SIGINT, [])


@ON_BOTH
def test_a_full_disk_loses_nothing(tmp_path, start, device):
    flags = ["--max-steps=8", "--save-checkpoints-steps=2", "--keep-checkpoints=1", *device]
    process = start(*flags, "--hooks=hooks:FillsTheDisk")
    _, err = process.communicate()
    assert process.returncode == 1
    assert err.startswith("error: Cannot write run/model.ckpt-6: File too large."), err
    assert tf.train.latest_checkpoint("run") == "run/model.ckpt-4"
    assert not list(tmp_path.glob("run/model.ckpt-6*"))
    assert_it_ends_as_a_calm_run(start, flags)


def test_a_hang_holds_the_lock_until_the_stall_timeout_and_no_longer(start, capsys):
    flags = ["--max-steps=8", "--save-checkpoints-steps=2"]
    process = start(*flags, "--hooks=hooks:Hangs", "--stall-timeout=5")
    read_until(process, "hanging")
    assert train.main(["--model-dir=run", *FLAGS, *flags]) == 2
    assert "Another run is training in run" in capsys.readouterr().err
    assert process.wait() == 42
    assert "error: Training made no progress for 5 s" in process.stderr.read()
    assert train.main(["--model-dir=run", *FLAGS, *flags]) == 0
    assert "Resuming from step 4" in capsys.readouterr().out
