"""Replicas of several cores, against the unpartitioned model on one device."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.compiler.xla.experimental import xla_sharding

from estimator_kit import UsageError
from tests import support
from tests.support import stock_estimator
from tests.tpu.test_estimator import Input, assert_trains_like_one_device, dense, regression

IMAGES = np.random.default_rng(0).normal(size=(64, 5, 6, 2)).astype(np.float32)
LABELS = IMAGES[:, 0, 0, :1] - IMAGES[:, 4, 5, 1:]


def images(params):
    dataset = tf.data.Dataset.from_tensor_slices((IMAGES, LABELS))
    return dataset.batch(params["batch_size"], drop_remainder=True)


def convolution(x):
    initializer = tf.glorot_uniform_initializer(seed=1)
    return dense(tf.layers.flatten(tf.layers.conv2d(x, 3, 3, kernel_initializer=initializer)), 1)


def partitioned(model_dir, address, dims):
    settings = {"per_host_input_for_training": Input.PER_HOST_V2, "num_cores_per_replica": 4}
    return stock_estimator(
        regression(convolution), model_dir, address, input_partition_dims=dims, **settings
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    estimator = stock_estimator(regression(convolution), tmp_path_factory.mktemp("whole"), "cpu")
    return estimator.train(images, max_steps=4)


@pytest.mark.parametrize(
    "dims",
    [[[1, 2, 2, 1], None], [[1, 4, 1, 1], [1, 1]]],
    ids=["uneven tiles and a copy", "an empty tile and a core's own"],
)
def test_spatial_partitioning(tmp_path, whole, dims, on):
    estimator = partitioned(tmp_path, on(8), dims).train(images, max_steps=4)
    support.assert_same_checkpoints(whole.model_dir, tmp_path)
    found, expected = (each.evaluate(images, steps=2)["mse"] for each in (estimator, whole))
    assert found == pytest.approx(expected, rel=1e-5)
    estimator = partitioned(tmp_path, on(8), [dims[0], None])
    rows = [
        list(each.predict(lambda params: images(params).map(lambda x, _: x)))
        for each in (estimator, whole)
    ]
    np.testing.assert_array_equal([row["features"] for row in rows[0]], IMAGES)
    np.testing.assert_allclose(*([row["outputs"] for row in each] for each in rows), atol=1e-5)


def test_replicas_may_span_hosts(tmp_path, whole):
    estimator = stock_estimator(
        regression(convolution),
        tmp_path,
        "virtual://4/hosts=2",
        per_host_input_for_training=Input.PER_HOST_V2,
        num_cores_per_replica=4,
        input_partition_dims=[[1, 2, 2, 1], None],
    )
    estimator.train(images, max_steps=4)
    support.assert_same_checkpoints(whole.model_dir, tmp_path)


def placed(core):
    def network(x):
        is_on_a_tpu = x.shape[0] < 16
        with tf.device(tf.tpu.core(core) if is_on_a_tpu else ""):
            hidden = dense(x, 8, tf.tanh)
        if is_on_a_tpu:
            hidden = xla_sharding.split(hidden, 1, 2, use_sharding_op=True)
            hidden = xla_sharding.replicate(tf.identity(hidden))
        return dense(hidden, 1)

    return regression(network)


def test_cores_and_sharding_annotations(tmp_path, control_flow, on):
    assert_trains_like_one_device(placed(1), tmp_path, on(8), num_cores_per_replica=2)


def test_a_wrong_partition_gets_tpu_estimators_own_error(tmp_path):
    with pytest.raises(ValueError, match="product of each input partition dim should equal"):
        partitioned(tmp_path, "virtual://8", [[1, 2, 1, 1], None]).train(images, max_steps=1)


def test_a_core_that_the_replica_lacks(tmp_path, on):
    with pytest.raises(UsageError, match="logical core 2, but a replica has 2"):
        assert_trains_like_one_device(placed(2), tmp_path, on(4), steps=1, num_cores_per_replica=2)
