import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tests.compat.graph_optimizer import twins

WIDTH = 2048


def batches(shape=(WIDTH,), **batching):
    rows = np.random.default_rng(0).normal(size=(160, *shape)).astype(np.float32)
    dataset = tf.data.Dataset.from_tensor_slices(rows).batch(64, **batching)
    return tf.data.make_one_shot_iterator(dataset).get_next()


def training_step(x, use_resource=False):
    """Two layers of GELU, dropout and a layer norm, under a hand-written optimizer."""
    with tf.variable_scope("", use_resource=use_resource):
        for layer in "ab":
            x = x + tf.get_variable(f"{layer}/bias", [WIDTH])
            x = x * 0.5 * (1 + tf.tanh(0.8 * (x + 0.04 * tf.pow(x, 3))))
            x = tf.nn.dropout(x, rate=0.1)
            mean, variance = tf.nn.moments(x, -1, keepdims=True)
            scale = 1 + tf.get_variable(f"{layer}/scale", [WIDTH])
            x = tf.identity((x - mean) * tf.rsqrt(variance + 1e-5) * scale, f"{layer}/out")
    loss = tf.reduce_mean(tf.reduce_sum(tf.cos(x), -1))
    return loss, tf.train.MomentumOptimizer(0.05, 0.9).minimize(loss)


@pytest.mark.parametrize(("use_resource", "drop_remainder"), [(False, False), (True, True)])
def test_fused_layers_train_the_same_with_the_same_dropout(use_resource, drop_remainder):
    types = twins.assert_same(
        lambda: training_step(batches(drop_remainder=drop_remainder), use_resource), steps=4
    )
    assert types["PartitionedCall"] >= 2
    assert not types["TanhGrad"]


def test_a_hook_may_fetch_and_feed_what_was_fused():
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        work = training_step(batches(drop_remainder=True))
        outcomes = []
        for optimized in (False, True):
            with twins.open_session(work, optimized) as session:
                fetched = session.run([work, "Tanh:0", "a/out:0"])
                fed = session.run(work, {"Tanh_1:0": np.full((64, WIDTH), 0.5)})
                outcomes.append([fetched, fed, session.run(tf.global_variables())])
        twins.assert_close(*outcomes)


@pytest.mark.parametrize(
    "source",
    [
        lambda: tf.placeholder_with_default(batches(), [None, WIDTH]),
        lambda: tf.boolean_mask(x := batches(), x[:, 0] > -1),
        lambda: tf.reshape(
            tf.placeholder_with_default(batches((2, WIDTH)), [None, None, WIDTH]), [-1, WIDTH]
        ),
    ],
)
def test_shapes_that_change_are_not_compiled_again_and_again(source):
    assert not twins.assert_same(lambda: training_step(source()))["PartitionedCall"]
