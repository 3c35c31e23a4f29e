"""Each case needs a fresh interpreter, as `install()` changes the process for good."""

import pytest
import tensorflow as tf

from tests import support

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


@pytest.mark.exhaustive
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
