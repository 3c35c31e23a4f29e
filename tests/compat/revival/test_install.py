"""Each case needs a fresh interpreter, as `install()` changes the process for good."""

import pathlib
import sys
import time

import numpy as np
import pytest
import tensorflow as tf

from estimator_kit.compat import versions
from tests import forking, support

ESTIMATOR_REMOVED = not tf.__version__.startswith("2.15.")

TRAIN_A_STEP = """
import tensorflow as tf, tensorflow.compat.v1 as v1, tensorflow.estimator
from tensorflow.compat.v1.estimator import tpu
from tensorflow.keras import layers
assert tpu.TPUEstimator is tf.compat.v1.estimator.tpu.TPUEstimator is v1.estimator.tpu.TPUEstimator
assert tf.estimator.Estimator is tf.compat.v2.estimator.Estimator
assert layers.Dense is tf.keras.layers.Dense

def model_fn(features, mode):
    loss = tf.reduce_sum(layers.Dense(1)(v1.layers.dense(features, 2)))
    step = v1.train.AdamOptimizer().minimize(loss, v1.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

estimator = tf.estimator.Estimator(model_fn, "run")
spec = tf.estimator.TrainSpec(lambda: tf.ones([1, 3]), max_steps=2)
estimator.train(spec.input_fn, max_steps=2)
print("step", estimator.get_variable_value("global_step"))
"""
INSTALL = "import estimator_kit; estimator_kit.install(); estimator_kit.install()"


@pytest.mark.parametrize(
    ("before", "warns"),
    [
        ("", False),
        ("import tensorflow", False),
        ("import tensorflow as tf; from tensorflow.keras import layers; tf.keras.Model", True),
    ],
    ids=["first", "after tensorflow", "after keras"],
)
def test_estimator_trains_whatever_was_imported_before(tmp_path, before, warns):
    done = support.python("-c", f"{before}\n{INSTALL}\n{TRAIN_A_STEP}", cwd=tmp_path)
    assert done.stdout.endswith("step 2\n"), done.stderr
    assert ("tf.keras was used before" in done.stderr) == (warns and ESTIMATOR_REMOVED)


def test_importing_and_help_load_no_tensorflow():
    done = support.python("-X", "importtime", "-m", "estimator_kit.train", "--help")
    assert done.returncode == 0
    assert "--iterations-per-loop" in done.stdout
    assert "estimator_kit.config.options" in done.stderr
    assert "tensorflow" not in done.stderr


def test_our_packages_define_no_absl_flags():
    from absl import flags

    import estimator_kit.assembly.assemble
    import input_fns
    import model_fns

    ours = tuple(module.__name__ for module in (estimator_kit, input_fns, model_fns))
    owners = flags.FLAGS.flags_by_module_dict()
    assert owners
    assert not [owner for owner in owners if owner.startswith(ours)]


@pytest.mark.parametrize(
    ("installed", "fix"),
    [
        ({"tensorflow": "2.14.1"}, "'tensorflow==2.22.*' 'tf-keras==2.22.*'"),
        ({"tensorflow": "2.23.0rc1"}, "'tensorflow==2.22.*' 'tf-keras==2.22.*'"),
        ({"tensorflow-cpu": "2.19.1", "tf-keras": "2.22.0"}, "--no-deps 'tf-keras==2.19.*'"),
        (
            {"tensorflow": "2.22.0", "tensorflow-cpu": "2.17.1", "tf-keras": "2.22.0"},
            "--no-deps 'tf-keras==2.17.*'",
        ),
        ({"tensorflow": "2.22.0"}, "--no-deps 'tf-keras==2.22.*'"),
        (
            {"tensorflow": "2.20.0", "tf-keras": "2.20.1"},
            "--no-deps 'tensorflow-estimator==2.15.*'",
        ),
    ],
)
def test_wrong_versions_get_the_command_that_fixes_them(tmp_path, monkeypatch, installed, fix):
    for name, version in installed.items():
        folder = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "path", [str(tmp_path)])
        patch.delitem(sys.modules, "tensorflow")
        with pytest.raises(ImportError) as caught:
            versions.check()
    assert str(caught.value).endswith(f"-m pip install {fix}")
    is_overlaid = {"tensorflow", "tensorflow-cpu"} <= installed.keys()
    assert ("tensorflow 2.22.0 and tensorflow-cpu 2.17.1 are" in str(caught.value)) == is_overlaid


def test_without_fcntl_predicting_works_and_training_says_what_it_needs(tmp_path):
    export = pathlib.Path(__file__).parents[2] / "release/fixtures/2361e63/table"
    code = f"""
import os, sys
sys.modules["fcntl"] = None
import estimator_kit as ek
from estimator_kit import train
print(ek.Predictor({str(export)!r})({{"mass": [25], "town": [""], "code": ["1"]}})["classes"])
sys.exit(train.main(["--model-dir=run"]))
"""
    done = forking.python("-c", code, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "['dog']\n")
    assert "fcntl, which Windows does not have" in done.stderr


@pytest.mark.skipif(not ESTIMATOR_REMOVED, reason="TensorFlow 2.15 has the originals")
def test_replacements_refuse_what_they_cannot_do():
    from tensorflow.python.tpu import session_support

    with pytest.raises(NotImplementedError, match="TF_TPU_WATCHDOG_TIMEOUT"):
        session_support.start_worker_watchdog(None)


def test_no_thread_of_an_array_input_outlives_its_coordinator():
    class SlowToClose(tf.compat.v1.Session):
        def run(self, fetches, *args, **kwargs):
            time.sleep(0.3 * fetches.type.startswith("QueueClose"))
            return super().run(fetches, *args, **kwargs)

    with tf.Graph().as_default():
        tf.compat.v1.estimator.inputs.numpy_input_fn(np.ones(3), shuffle=False)()
        with SlowToClose() as session:
            coordinator = tf.train.Coordinator()
            coordinator.request_stop()
            threads = tf.compat.v1.train.start_queue_runners(session, coordinator)
            coordinator.join()
            assert [thread.is_alive() for thread in threads] == [False, False]
