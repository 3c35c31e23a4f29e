"""Only a pipeline with nothing to tune and nothing to disturb gets a fixed prefetch."""

import pytest
import tensorflow.compat.v1 as tf

from tests.compat.graph_optimizer.inputs import reading


def numbers():
    return tf.data.Dataset.range(20).shuffle(5).repeat(2).batch(3)


def without_autotuning():
    options = tf.data.Options()
    options.autotune.enabled = False
    return numbers().with_options(options)


def flat_mapped(function):
    return numbers().flat_map(lambda x: tf.data.Dataset.from_tensors(function(x)))


def with_a_variable():
    offset = tf.get_variable("offset", [], tf.int64, tf.ones_initializer(), use_resource=True)
    return flat_mapped(lambda x: x + offset)


@pytest.mark.parametrize("make", [numbers, lambda: numbers().prefetch(1)])
def test_a_light_pipeline_ends_in_one_prefetch(make):
    assert reading.assert_same(make).count("PrefetchDataset") == 1


@pytest.mark.parametrize(
    "make",
    [
        without_autotuning,
        with_a_variable,
        lambda: numbers().map(tf.square),
        lambda: flat_mapped(lambda x: tf.py_func(abs, [x], tf.int64)),
    ],
)
def test_any_other_is_left_to_tf_data(make):
    assert "PrefetchDataset" not in reading.assert_same(make)
