"""A loss that compares the examples of a batch, against one device."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import model_fns
from estimator_kit import UsageError
from tests import forking, support
from tests.tpu.test_estimator import dense, input_fn

MIRRORED = """
import model_fns, tensorflow.compat.v1 as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

def replica():
    own = tf.cast([tf.distribute.get_replica_context().replica_id_in_sync_group + 1], tf.float32)
    everything = model_fns.gather_over_replicas(own)
    return tf.gradients(tf.reduce_sum(everything * [2, 4] * tf.stop_gradient(own)), own)

with tf.Graph().as_default(), tf.Session() as session:
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    found = session.run(strategy.experimental_local_results(strategy.run(replica)))
    print(*(each[0][0] for each in found))
"""


def contrastive(gather):
    def model_fn(features, labels, mode, params):
        queries, keys = dense(features, 3), dense(tf.sin(features), 3)
        logits = tf.matmul(queries, gather(keys), transpose_b=True)
        loss = tf.reduce_mean(tf.reduce_logsumexp(logits, 1) - tf.reduce_sum(queries * keys, 1))
        optimizer = model_fns.cross_shard(tf.train.GradientDescentOptimizer(0.1), params)
        train_op = optimizer.minimize(loss, tf.train.get_global_step())
        return support.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op)

    return model_fn


@pytest.mark.parametrize(
    "device", ["virtual://4", pytest.param("pjrt://cpu:2", marks=support.needs_pjrt)]
)
def test_the_core_count_changes_nothing(tmp_path, device):
    def train(name, gather, device):
        support.stock_estimator(contrastive(gather), tmp_path / name, device).train(
            input_fn, steps=5
        )
        return support.checkpoint(tmp_path / name)["dense_1/kernel"]

    expected = train("one", tf.identity, "cpu")
    np.testing.assert_allclose(
        train("all", model_fns.gather_over_replicas, device), expected, atol=1e-5
    )
    assert np.abs(train("own", tf.identity, device) - expected).max() > 1e-3


@pytest.mark.parametrize(
    "rows", [np.int64([[1 << 40], [-3], [5], [7]]), np.array([True, False, False, True])]
)
def test_ids_and_masks_come_in_the_batchs_order(graph, rows):
    gathered = tf.tpu.replicate(model_fns.gather_over_replicas, [[x] for x in np.split(rows, 2)])
    assert gathered[1][0].shape == rows.shape
    with tf.Session("virtual://2") as session:
        np.testing.assert_array_equal(session.run(gathered), [[rows]] * 2)


def test_on_one_device_it_is_the_identity(graph):
    rows = tf.ones([2])
    assert model_fns.gather_over_replicas(rows) is rows
    with pytest.raises(UsageError, match="a scalar has none"):
        model_fns.gather_over_replicas(rows[0])


def test_under_a_strategy():
    done = forking.python("-c", MIRRORED)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.split() == ["6.0", "12.0"]
