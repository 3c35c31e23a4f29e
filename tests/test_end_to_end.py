"""The product as a user meets it: in real processes, outside the checkout."""

import contextlib
import fcntl
import gzip
import json
import os
import pathlib
import pty
import shutil
import struct
import subprocess
import sys
import termios

import numpy as np
import pytest

from tests import forking, support

ROOT = pathlib.Path(__file__).parent.parent
FASHION = pathlib.Path(os.environ.get("FASHION_MNIST_DIR", "/usr/share/datasets/fashion-mnist"))
TRAIN = ["-m", "estimator_kit.train", "--model-dir=run"]
TPU = ["--use-tpu", "--tpu=virtual://8"]

SERVE_WITH_PLAIN_TENSORFLOW = """
import sys
sys.modules.update(estimator_kit=None, model_fns=None, input_fns=None, tensorflow_estimator=None)
import numpy as np, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
batches = np.split(np.load("images.npy"), [1, 4])
answers = [model.signatures["serving_default"](inputs=tf.constant(batch)) for batch in batches]
np.save("classes.npy", np.concatenate([answer["class_ids"] for answer in answers]))
"""


@pytest.mark.skipif(
    not FASHION.exists() and "FASHION_MNIST_DIR" not in os.environ,
    reason="install Debian's dataset-fashion-mnist, or set FASHION_MNIST_DIR",
)
@pytest.mark.large
@pytest.mark.parametrize(
    "device", [pytest.param([], marks=pytest.mark.exhaustive), TPU], ids=["cpu", "tpu"]
)
def test_fashion_mnist(tmp_path, device):
    done = support.python(
        *TRAIN,
        *["--model=fashion_cnn", "--optimizer=adam", "--learning-rate=0.001", "--seed=0"],
        f"--train-data={FASHION}/train-images-idx3-ubyte.gz",
        f"--eval-data={FASHION}/t10k-images-idx3-ubyte.gz",
        *["--train-batch-size=64", "--eval-batch-size=96", "--max-steps=1000", *device],
        cwd=tmp_path,
    )
    assert (done.returncode, done.stderr) == (0, "")
    result = json.loads((tmp_path / "run/result.json").read_text())
    assert result["metrics"]["examples"] == 10_000
    assert result["metrics"]["accuracy"] >= 0.84

    def read(name, header_bytes):
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes())[header_bytes:], "u1")

    images = read("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28, 1)
    np.save(tmp_path / "images.npy", np.float32(images / 255))
    done = support.python("-c", SERVE_WITH_PLAIN_TENSORFLOW, result["export_dir"], cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    served = np.mean(np.load(tmp_path / "classes.npy") == read("t10k-labels-idx1-ubyte.gz", 8))
    assert served == pytest.approx(result["metrics"]["accuracy"], abs=2e-4)


def test_installed_from_an_sdist_it_runs_anywhere(tmp_path):
    source, site, elsewhere = tmp_path / "source", tmp_path / "site", tmp_path / "elsewhere"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "run", "dist"))
    assert support.python("setup.py", "sdist", "--formats=gztar", cwd=source).returncode == 0
    (sdist,) = (source / "dist").iterdir()
    pip = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    done = support.python(*pip, "--target", site, sdist)
    assert done.returncode == 0, done.stderr
    for package in ("estimator_kit", "model_fns", "input_fns"):
        expected = {path.relative_to(ROOT) for path in (ROOT / package).rglob("*.py")}
        assert {path.relative_to(site) for path in (site / package).rglob("*.py")} == expected
        assert (site / package / "py.typed").exists()

    elsewhere.mkdir()
    installed = {"cwd": elsewhere, "PYTHONPATH": str(site)}
    assert (
        "--job-dir" in support.python(site / "bin/estimator-kit", "train", "-h", **installed).stdout
    )
    # As a launcher has it: the arguments of the user, those of the tuner, and the trial's folder.
    launched = [*TRAIN[:2], "--max-steps=2", "--use-tpu"]
    launched += ["--learning_rate", "0.01", "--job-dir", "job/3"]
    task = {"type": "master", "index": 0, "trial": "3"}
    done = support.python(
        *launched,
        **installed,
        TF_CONFIG=json.dumps({"cluster": {"master": ["127.0.0.1:2222"]}, "task": task}),
        KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS="virtual://8",
        CLOUD_ML_HP_METRIC_FILE="output.metrics",
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert (elsewhere / "job/3/result.json").exists()
    assert '"accuracy": ' in (elsewhere / "output.metrics").read_text()


def test_a_mistake_exits_with_2_and_no_traceback(tmp_path):
    done = support.python(*TRAIN, "--train-data=nothing.gz", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "error: nothing.gz does not exist. Check the path.\n"
    assert not list(tmp_path.iterdir())


def test_a_project_with_its_own_model_fns_module_is_told_of_the_clash(tmp_path):
    (tmp_path / "model_fns.py").write_text("")
    done = forking.python(*TRAIN, cwd=tmp_path)
    assert done.returncode == 2
    assert "hides estimator-kit's own model_fns" in done.stderr


def test_a_terminal_gets_a_bar_and_verbose_shows_tensorflows_log(tmp_path):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    command = [sys.executable, *TRAIN, "--max-steps=100", "--verbose"]
    with (tmp_path / "stderr").open("w") as log:
        process = subprocess.Popen(command, cwd=tmp_path, stdout=theirs, stderr=log)
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            screen += chunk
    assert process.wait() == 0
    assert b"| 100/100 [" in screen
    assert b"loss " in screen.split(b"Evaluated")[0]
    assert b"step 100/100:" not in screen
    assert "INFO:tensorflow:Calling model_fn" in (tmp_path / "stderr").read_text()
