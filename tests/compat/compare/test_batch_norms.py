"""The noise that `compare` grants the moving averages of a fused batch norm."""

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.compare.calls import batch_norms


def test_only_the_averages_have_noise_and_it_grows_with_the_numbers_in_a_channel():
    with tf.Graph().as_default() as graph:
        images = tf.placeholder(tf.float32, [None, 20, 10, 3])
        scale, mean, variance = (tf.Variable(tf.ones(3), name=x) for x in ("scale", "m", "v"))
        normed, *statistics = tf.nn.fused_batch_norm(images, scale, tf.zeros(3))
        for average, statistic in zip((mean, variance), statistics, strict=True):
            average.assign_sub((average - statistic) * 0.1)
        scale.assign_sub(tf.gradients(normed, scale)[0] * 0.1)
    assert batch_norms.noise_of_averages(graph, 50) == pytest.approx({"m": 1e-5, "v": 1e-5})
