"""Standalone Keras and the scikit-learn wrappers, against what they gave on TensorFlow 1.15."""

import json

import pytest

from tests import forking, support
from tests.compat.legacy import recorded

QUICK = ("every_optimizer", "fitting_on_generators", "preprocessing", "in_a_model_fn")


def run(code, folder, *flags, **environment):
    (folder / "script.py").write_text(code)
    return forking.python("-m", "estimator_kit.run", *flags, "script.py", cwd=folder, **environment)


def assert_close(found, expected):
    assert recorded.leaves(found) == {
        path: pytest.approx(value, abs=1e-4, rel=1e-4) if isinstance(value, float) else value
        for path, value in recorded.leaves(expected).items()
    }


@pytest.mark.third_party
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("release", "cases"),
    [
        ("2.2.4", (*QUICK, "files")),
        *(pytest.param(x, (), marks=pytest.mark.exhaustive) for x in ("2.0.8", "2.2.4", "2.3.1")),
    ],
)
def test_it_gives_its_old_numbers(tmp_path, release, cases):
    old = recorded.fixture(f"standalone_keras_{release}")
    found = recorded.results("standalone_keras", tmp_path, *cases, ESTIMATOR_KIT_KERAS=release)
    assert_close(found, {name: old[name] for name in cases or old})


@pytest.mark.third_party
def test_the_pinned_release_stands_beside_tf_keras(tmp_path):
    (tmp_path / "requirements.txt").write_text("Keras==2.3.1")
    code = """
import pickle, sys, keras, tensorflow as tf
assert sys.modules["keras"] is keras
model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[2])])
assert pickle.loads(pickle.dumps(type(model))) is type(model)
print(keras.__version__, model.predict([[[0, 0]]]), model.layers[0].name)
"""
    done = run(code, tmp_path, "--tf1", KERAS_BACKEND="jax")
    assert done.stdout == "2.3.1 [[0.]] dense\n", done.stderr


@pytest.mark.third_party
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("flags", "package"),
    [(["--tf1"], "keras"), (["--tf1"], "tensorflow.keras"), ([], "tensorflow.keras")],
)
def test_the_wrappers_work_with_todays_scikit_learn(tmp_path, flags, package):
    program = recorded.HERE / "programs/keras_wrappers.py"
    done = support.run_legacy(*flags, program, package, cwd=tmp_path)
    assert_close(json.loads(done.stdout.splitlines()[-1]), recorded.fixture("keras_wrappers"))


def test_without_the_download_each_import_names_its_command(tmp_path):
    (tmp_path / "requirements.txt").write_text("keras==2.1.6")
    code = """
import tensorflow as tf
for statement in ("import keras", "tf.keras.wrappers.scikit_learn", "import keras_applications"):
    try:
        exec(statement)
    except Exception as error:
        print(isinstance(error, ImportError), str(error).partition("Run: ")[2])
"""
    done = run(code, tmp_path, "--tf1", ESTIMATOR_KIT_CONTRIB=str(tmp_path))
    assert done.stdout.splitlines() == [
        "False estimator-kit install-contrib --also keras==2.1.6",
        "True estimator-kit install-contrib",
        "True estimator-kit install-contrib --also keras==2.1.6",
    ], done.stderr


def test_a_pin_from_before_tensorflow_2_asks_for_tf1(tmp_path):
    (tmp_path / "requirements.txt").write_text("keras==2.2.4")
    assert "ran only on TensorFlow 1.x. Add --tf1" in run("import keras", tmp_path).stderr
