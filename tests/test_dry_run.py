"""`check` and `compare` as people start them: no file changes, and nothing is left behind."""

import json
import os
import pathlib
import signal
import subprocess
import sys
import time

import pytest

from tests import support

JOB = """\
import os, shutil, sys
import numpy as np
import tensorflow.compat.v1 as tf

HERE = os.path.dirname(os.path.abspath(__file__))
shutil.rmtree("results")
os.makedirs("results")
tf.gfile.DeleteRecursively(f"{HERE}/model")
np.save("mean.npy", 2.0)
with tf.python_io.TFRecordWriter(f"{HERE}/train.records") as writer:
    writer.write(b"1.5")
if "--command" in sys.argv:
    os.system(f"echo ran > {HERE}/mean.npy.done")

def input_fn(params):
    assert os.listdir("results") == [] and np.load("mean.npy") == 2
    numbers = tf.data.TFRecordDataset(f"{HERE}/train.records").map(tf.strings.to_number)
    return numbers.cache("numbers").repeat().batch(params["batch_size"], drop_remainder=True)

def model_fn(features, mode, params):
    errors = features - tf.get_variable("weight", [])
    loss = tf.reduce_mean(errors**2)
    optimizer = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
    step = optimizer.minimize(loss, tf.train.get_global_step()) if mode == "train" else None
    return tf.estimator.tpu.TPUEstimatorSpec(mode, {"errors": errors}, loss, step)

if __name__ == "__main__":
    open(f"{HERE}/job.py", "rU").close()
    config = tf.estimator.tpu.RunConfig(master="grpc://tpu.invalid:8470", model_dir="model")
    estimator = tf.estimator.tpu.TPUEstimator(model_fn, config=config, train_batch_size=8)
    estimator.train(input_fn, steps=2)
"""
CHECK = ["check", "--graphs=train", "--tpu=virtual://2"]
COMPARE = ["compare", "--tpu=virtual://2", "--steps=2"]


@pytest.fixture
def home(tmp_path):
    (tmp_path / "tmp").mkdir()
    for name in ("model/checkpoint", "results/weights.h5", "mean.npy", "train.records"):
        (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).write_text("old")
    (tmp_path / "home/job.py").write_text(JOB)
    return tmp_path / "home"


def harmless(home, *arguments):
    before = support.snapshot(home.parent)
    done = support.python("-m", "estimator_kit", *arguments, cwd=home, TMPDIR=f"{home.parent}/tmp")
    after = support.snapshot(home.parent)
    del before[home.parent / "tmp"], after[home.parent / "tmp"]
    assert after == before
    return done


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "arguments",
    [
        [*CHECK, "job.py"],
        [*CHECK, "--model-fn=job:model_fn", "--input-fn=job:input_fn", "--model-dir=model"],
        pytest.param([*COMPARE, "job.py"], marks=[pytest.mark.large, pytest.mark.exhaustive]),
    ],
    ids=["script", "flags", "compare"],
)
def test_code_that_starts_afresh_reaches_its_estimator(home, arguments):
    done = harmless(home, *arguments)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.large
@pytest.mark.exhaustive
def test_each_side_starts_from_the_checkpoint_that_it_has_written(home):
    saves = """
    with tf.Session(graph=tf.Graph()) as session:
        tf.train.create_global_step()
        tf.Variable(1 / 7, name="weight")
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, "model/first")
    config ="""
    (home / "job.py").write_text(JOB.replace("\n    config =", saves))
    report = json.loads(harmless(home, *COMPARE, "--json", "job.py").stdout)
    assert (report["equal"], report["checkpoint"]) == (True, f"{home}/model/first")


@pytest.mark.parametrize("command", [CHECK, COMPARE], ids=["check", "compare"])
@pytest.mark.parametrize(
    "call",
    [
        "os.system('rm mean.npy')",
        "subprocess.run(['rm', 'mean.npy'])",
        "threading.Thread(target=lambda: os.popen('rm mean.npy').read()).start()",
        "multiprocessing.get_context('fork').Pool(1).apply(remove)",
        "multiprocessing.get_context('spawn').Process(target=os.getpid).start()",
        "os.execlp('rm', 'rm', 'mean.npy')",
    ],
)
def test_a_script_stops_before_it_starts_a_program(home, command, call):
    (home / "job.py").write_text(
        "import multiprocessing, os, platform, subprocess, threading, time\n"
        "def remove(): os.system('rm mean.npy')\n"
        "platform.processor()\n"
        f"try: {call}\n"
        "except BaseException: pass\n"
        "time.sleep(60)"
    )
    done = harmless(home, *command, "job.py")
    assert done.returncode == 2
    assert f"job.py:{2 if 'fork' in call else 4} starts another program" in done.stderr
    assert "--allow-commands" in done.stderr


def test_a_flag_allows_commands(home):
    arguments = *CHECK, "--allow-commands", "job.py", "--command"
    done = support.python("-m", "estimator_kit", *arguments, cwd=home)
    assert done.returncode == 0, done.stderr
    assert (home / "mean.npy.done").read_text() == "ran\n"
    assert (home / "mean.npy").read_text() == (home / "model/checkpoint").read_text() == "old"


def processes_with(setting):
    found = []
    for path in pathlib.Path("/proc").glob("[0-9]*/environ"):
        try:
            if setting.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:  # It has ended, or is another user's.
            continue
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="It looks for processes in /proc")
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("command", [CHECK, COMPARE, ["scan"]], ids=["check", "compare", "scan"])
def test_a_signal_leaves_no_child_and_no_files(home, command, number):
    (home / "job.py").write_text(
        "import os, signal, tempfile, time\n"
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"
        "os.chmod(tempfile.mkdtemp(), 0o500)\n"
        "os.fork()\n"
        "time.sleep(300)\n"
        "import tensorflow"
    )
    temporary = home.parent / "tmp"
    process = subprocess.Popen(
        [sys.executable, "-m", "estimator_kit", *command, "job.py"],
        cwd=home,
        env=support.fresh_environment() | {"TMPDIR": str(temporary), "MARK": str(home)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while len(processes_with(f"MARK={home}")) < 3:
        assert process.poll() is None
        time.sleep(0.05)
    assert os.listdir(temporary)
    process.send_signal(number)
    assert process.wait() == -number
    deadline = time.monotonic() + 20
    while processes_with(f"MARK={home}") and time.monotonic() < deadline:
        time.sleep(0.05)
    assert (processes_with(f"MARK={home}"), os.listdir(temporary)) == ([], [])
