import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.graph_optimizer.kernels import fourier, onednn
from tests.compat.graph_optimizer import twins
from tests.compat.graph_optimizer.test_kernels import convolution, noise, with_gradients

pytestmark = pytest.mark.skipif(not onednn.is_available(), reason="needs oneDNN")


@pytest.fixture
def _for_every_shape(monkeypatch):
    monkeypatch.setattr(fourier, "_LARGEST_SHARE", np.inf)


def convolutions(types):
    return {each for each in types if "Conv" in each}


def normalized(x):
    scale = noise(x.shape.as_list()[-1]) + 3
    return tf.nn.fused_batch_norm(x, scale, scale / 2)[0]


@pytest.mark.usefixtures("_for_every_shape")
@pytest.mark.parametrize("seed", range(12))
def test_any_shape_and_padding_gives_the_same(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(6, 12, 2)
    taps = random.integers(1, 6, 2)
    zeros = [[0, 0], *random.integers(0, 6, (2, 2)).tolist(), [0, 0]]
    padding = ["SAME", "VALID", zeros][seed % 3]

    def build():
        x, w = noise(3, height, width, 2), noise(*taps, 2, 5)
        return with_gradients(normalized(tf.nn.conv2d(x, w, 1, padding)), [x, w])

    assert not convolutions(twins.assert_same(build, steps=1, tolerance=5e-5))


@pytest.mark.usefixtures("_for_every_shape")
def test_a_dilated_filter_is_one_with_zeros_between_its_taps():
    with tf.Graph().as_default():
        x, w = noise(2, 9, 8, 3), noise(2, 2, 3, 4)
        corners = [[0, 0], [0, 3], [3, 0], [3, 3]]
        spread = tf.scatter_nd(corners, tf.reshape(w, [4, 3, 4]), [4, 4, 3, 4])
        dilated = with_gradients(tf.nn.conv2d(x, w, 1, "SAME", dilations=3), [x, w])
        plain = with_gradients(tf.nn.conv2d(x, spread, 1, "SAME"), [x, w])
        outcome = twins.run(dilated, True, 1)
        twins.assert_close(outcome.steps, twins.run(plain, False, 1).steps)
    assert not any("Backprop" in each for each in outcome.op_types)


def test_a_blank_background_stays_exactly_zero_before_a_relu():
    def build():
        images = tf.pad(noise(64, 4, 4, 32), [[0, 0], [5, 5], [5, 5], [0, 0]])
        rows = tf.data.Dataset.from_tensor_slices(images).repeat(2).take(65).batch(64)
        iterator = tf.data.make_initializable_iterator(rows)
        tf.add_to_collection("iterators", iterator.initializer)
        x, w = iterator.get_next(), noise(5, 5, 32, 32)
        result = tf.nn.conv2d(x, w, 1, "SAME")
        return tf.equal(result, 0), with_gradients(result, [x, w])

    types = twins.assert_same(build, steps=2, tolerance=5e-5)
    assert types["_MklNativeConv2D"]
    assert not any("Backprop" in each for each in types)


@pytest.mark.usefixtures("_for_every_shape")
def test_a_gradient_of_exactly_zero_stays_so_for_adam():
    def build():
        top, bottom = (
            tf.pad(noise(4, 1, 9, 3), [[0, 0], x, [0, 0], [0, 0]]) for x in ([0, 8], [8, 0])
        )
        x, w = tf.concat([tf.abs(top), noise(4, 9, 9, 1)], 3), noise(5, 5, 4, 3)
        result = tf.nn.conv2d(x, w, 1, "SAME")
        gradients = [tf.gradients(result, [x, w], each) for each in (bottom, noise(4, 9, 9, 3) + 5)]
        return [tf.equal(each, 0) for each in tf.nest.flatten(gradients)]

    assert not any("Backprop" in each for each in twins.assert_same(build, steps=1))


@pytest.mark.usefixtures("_for_every_shape")
def test_a_transposed_convolution_is_not_taken_for_a_gradient():
    def build():
        x, w = noise(4, 9, 9, 8), noise(5, 5, 8, 8)
        return with_gradients(tf.nn.relu(tf.nn.conv2d_transpose(x, w, x.shape, 1)), [x, w])

    assert any("BackpropInput" in each for each in twins.assert_same(build, steps=1))


@pytest.mark.parametrize(
    ("images", "filters", "stride"),
    [((2, 14, 14, 32), (5, 5, 32, 32), 1), ((64, 14, 14, 32), (5, 5, 32, 32), 2)],
)
def test_a_small_batch_and_a_stride_stay_direct(images, filters, stride):
    types = twins.assert_same(convolution(images, filters, stride), steps=1, tolerance=5e-5)
    assert not types["_MklBatchMatMulV2"]
