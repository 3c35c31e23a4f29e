"""What public code does beside calling TensorFlow's API: private names, tools, pickles, workers."""

import json

import pytest

from tests import forking, support
from tests.compat.legacy import recorded

_LOAD_TOKENIZERS = """
import pickle, sys
print([pickle.load(open(x, "rb")).texts_to_sequences(["b a c"]) for x in sys.argv[1:]])
"""
_BRANCH_ON_A_TENSOR = """
import tensorflow.compat.v1 as tf

def model_fn(features, mode):
    loss = tf.reduce_sum(tf.square(tf.get_variable("w", initializer=0.0) - features))
    if loss > 5.0:
        loss *= 2
    step = tf.train.GradientDescentOptimizer(0.125).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

config = tf.estimator.RunConfig("model", train_distribute=tf.distribute.MirroredStrategy())
estimator = tf.estimator.Estimator(model_fn, config=config)
estimator.train(lambda: tf.data.Dataset.from_tensors([4.0]).repeat(), steps=1)
print(estimator.get_variable_value("w"))
"""
_A_USERS_TESTS = """
import inspect
import tensorflow as tf
from tensorflow.python.keras import keras_parameterized, testing_utils

class Tests(keras_parameterized.TestCase):
    @keras_parameterized.run_all_keras_modes
    def test_a_layer(self):
        self.assertEqual(testing_utils.should_run_tf_function(), tf.executing_eagerly())
        testing_utils.layer_test(tf.keras.layers.ReLU, input_shape=(3, 2))

    def test_protos(self):
        self.assertProtoEquals("value: [1, 2]", tf.train.FloatList(value=[1, 2]))
        with self.assertRaises(AssertionError):
            self.assertProtoEquals("value: [1, 3]", tf.train.FloatList(value=[1, 2]))

    def test_arguments(self):
        names = inspect.getargspec(tf.estimator.Estimator.train).args
        self.assertEqual(names[:4], ["self", "input_fn", "hooks", "steps"])

tf.test.main()
"""


@pytest.mark.parametrize("program", ["private_names", "scipy_images"])
def test_the_answers_are_the_old_ones(program, tmp_path):
    recorded.assert_as_under_1_15(program, tmp_path)


@pytest.mark.parametrize(
    "flags", [["--tf1"], pytest.param(["--written-for=2.8"], marks=pytest.mark.exhaustive)]
)
def test_workers_get_the_scripts_tensorflow_and_keras(flags, tmp_path, monkeypatch):
    monkeypatch.setenv("ESTIMATOR_KIT_KERAS", "tf.keras")
    done = support.run_legacy(*flags, recorded.HERE / "programs/workers.py", cwd=tmp_path)
    assert json.loads(done.stdout.splitlines()[-1]) == [
        [square, flags == ["--tf1"], "src"] for square in (4, 9, 16)
    ]


@pytest.mark.parametrize("flags", [["--tf1"], []])
def test_the_tokenizers_of_every_release_load(flags, tmp_path):
    """Each release pickled a `Tokenizer(oov_token="?")` that was fitted on "a b b"."""
    (tmp_path / "load.py").write_text(_LOAD_TOKENIZERS)
    paths = [recorded.FIXTURES / f"tokenizer_{release}.pickle" for release in ("1.15", "2.15")]
    for package in (b"keras", b"tensorflow.python.keras"):  # The paths of other releases.
        paths.append(tmp_path / f"{package.decode()}.pickle")
        paths[-1].write_bytes(paths[1].read_bytes().replace(b"keras.src", package))
    done = support.run_legacy(*flags, "load.py", *paths, cwd=tmp_path, start=forking.python)
    assert done.stdout.splitlines()[-1] == str([[[2, 3, 1]]] * 4)


def test_autograph_reaches_a_mirrored_model_fn_through_our_wrappers(tmp_path):
    (tmp_path / "script.py").write_text(_BRANCH_ON_A_TENSOR)
    done = support.run_legacy("script.py", cwd=tmp_path, start=forking.python)
    assert "AutoGraph" not in done.stderr
    assert done.stdout.splitlines()[-1] == "2.0"


def test_a_users_own_tests_pass(tmp_path):
    (tmp_path / "tests.py").write_text(_A_USERS_TESTS)
    done = support.run_legacy("--tf1", "tests.py", cwd=tmp_path, start=forking.python)
    assert "\nOK" in done.stderr
