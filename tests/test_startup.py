"""ESTIMATOR_KIT, and the processes that legacy code starts."""

import json

import pytest

from tests import forking, support

FAMILY = """
import multiprocessing, subprocess, sys
from collections import Iterable
import pandas, yaml
from numpy import *
assert yaml.load("1") == max(1, 0) and array([[NaN], []]).shape == (2,) and pandas.Series.as_matrix
import tensorflow as tf

def report():
    print(tf.__version__[0], hasattr(tf, "estimator"), flush=True)

if __name__ == "__main__" and sys.argv[1:]:
    report()
elif __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=report)
    child.start()
    subprocess.run([sys.executable, __file__, "child"], check=True)
    child.join()
"""
OLD_TEST = """
import sys
import pytest

def test_it():
    tf = pytest.importorskip("tensorflow")
    assert tf.__version__ == "1.15.5" and tf.contrib.training.HParams(a=1).a == 1
    sys.argv = ["ipykernel_launcher.py", "-f", "kernel.json", "--rate=2"]
    tf.flags.DEFINE_integer("rate", 1, "")
    assert tf.flags.FLAGS.rate == 2

def test_newer():
    pytest.importorskip("tensorflow", minversion="2")
"""


def test_children_get_their_parents_tensorflow(tmp_path):
    (tmp_path / "family.py").write_text(FAMILY)
    assert support.run_legacy("--tf1", "family.py", cwd=tmp_path).stdout == "1 True\n" * 2


def test_the_variable_does_the_job_of_run(tmp_path):
    (tmp_path / "family.py").write_text(FAMILY)
    done = support.python("family.py", "child", cwd=tmp_path, ESTIMATOR_KIT="tf2")
    assert done.stdout == "2 True\n", done.stderr


def test_the_variable_brings_the_hints_too():
    done = support.python("-c", "import tensorflow; tensorflow.Session", ESTIMATOR_KIT="tf2")
    assert done.stderr.endswith("1.x code. Set ESTIMATOR_KIT=tf1.\n")


def test_pytest_and_a_notebooks_arguments(tmp_path):
    (tmp_path / "test_old.py").write_text(OLD_TEST)
    done = support.python("-m", "pytest", cwd=tmp_path, ESTIMATOR_KIT="tf1")
    assert "1 passed, 1 skipped" in done.stdout, done.stdout


def test_a_process_without_tensorflow_sees_no_change(tmp_path):
    (tmp_path / "old.py").write_text("import warnings; warnings.warn('old', FutureWarning, 2)")
    code = "import sys; print(*sys.modules); import old; print(open); import nowhere"
    plain, ours = (support.python("-c", code, cwd=tmp_path, ESTIMATOR_KIT=x) for x in ("", "tf1"))
    assert (ours.returncode, ours.stderr) == (plain.returncode, plain.stderr)
    added = set(ours.stdout.split()) - set(plain.stdout.split())
    assert "estimator_kit.startup" in added
    assert {x.partition(".")[0] for x in added} <= {
        "estimator_kit",
        "importlib",
        "warnings",
        "__future__",
    }


def test_a_wrong_value_is_named_when_tensorflow_is_imported():
    done = support.python("-c", "print('started'); import tensorflow", ESTIMATOR_KIT="1")
    assert done.stdout == "started\n"
    assert "ESTIMATOR_KIT is '1'. Set it to tf1 or tf2" in done.stderr


OLD_FUNCTIONS = """
import numpy as np
import tensorflow as tf

X = np.arange(8, dtype=np.float).reshape(8, 1).astype("float32")

def network(x, num_outputs):
    return tf.contrib.layers.fully_connected(x, num_outputs, None, weights_initializer=tf.ones_initializer())

def data():
    tf.logging.debug("Reading")
    return tf.data.Dataset.from_tensor_slices((X, 3 * X[:, 0]))
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("device", [[], ["--use-tpu", "--tpu=virtual://2"]], ids=["cpu", "tpu"])
def test_train_and_predict_take_1_x_functions(tmp_path, device):
    (tmp_path / "old.py").write_text(OLD_FUNCTIONS)
    flags = ["--model-dir=run", "--model=old:network", "--head=regression", "--train-data=old:data"]
    flags += ["--mode=train", "--max-steps=100", "--optimizer=sgd", "--learning-rate=0.03"]
    done = forking.python("-m", "estimator_kit.train", "--tf1", *flags, *device, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    flags = ["--tf1", "--model-dir=run", "--data=old:data", "--output-format=csv"]
    done = forking.python("-m", "estimator_kit.predict", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = [float(row.split(",")[1]) for row in done.stdout.splitlines()[1:]]
    assert found == pytest.approx(range(0, 24, 3), abs=0.2)


def test_check_takes_1_x_functions(tmp_path):
    (tmp_path / "old.py").write_text(OLD_FUNCTIONS)
    flags = ["--tf1", "--model=old:network", "--head=regression", "--train-data=old:data"]
    done = forking.python("-m", "estimator_kit.check", "--json", *flags, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["findings"] == []
