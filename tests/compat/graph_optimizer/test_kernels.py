import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.util import _pywrap_util_port

from estimator_kit.compat.graph_optimizer.kernels import onednn
from tests.compat.graph_optimizer import twins

pytestmark = pytest.mark.skipif(not onednn.is_available(), reason="needs oneDNN")

needs_eigen = pytest.mark.skipif(
    _pywrap_util_port.IsMklEnabled(), reason="with oneDNN on, the plain graph gets this wrong"
)
EMPTY = pytest.param(0, marks=needs_eigen)

FORWARD, FUSED = "_MklNativeConv2D", "_MklNativeFusedConv2D"
TO_IMAGES, TO_FILTER = "_MklNativeConv2DBackpropInput", "_MklNativeConv2DBackpropFilter"


def noise(*shape):
    return tf.constant(np.random.default_rng(shape).normal(size=shape).astype(np.float32))


def with_gradients(result, inputs):
    weights = tf.sin(tf.cumsum(tf.ones_like(result), -1) + tf.cumsum(tf.ones_like(result), 1))
    return [result, *tf.gradients(result, inputs, weights)]


def convolution(images, filters, stride=1, padding="SAME", known=None):
    """Returns a graph's builder. `known` is the shape of the images as the graph knows it."""

    def build():
        x, w = tf.placeholder_with_default(noise(*images), known or images), noise(*filters)
        return with_gradients(tf.nn.conv2d(x, w, stride, padding), [x, w])

    return build


@pytest.mark.parametrize(
    ("images", "filters", "stride", "padding", "kernels"),
    [
        ((4, 12, 12, 16), (3, 3, 16, 16), 1, "SAME", {FORWARD, TO_IMAGES, TO_FILTER}),
        ((8, 13, 12, 16), (4, 3, 16, 16), 2, "SAME", {FORWARD, TO_IMAGES, TO_FILTER}),
        (
            (4, 12, 12, 16),
            (3, 3, 16, 16),
            1,
            [[0, 0], [2, 0], [1, 1], [0, 0]],
            {FORWARD, TO_FILTER},
        ),
        ((16, 20, 20, 3), (3, 3, 3, 16), 2, "SAME", {FORWARD, TO_FILTER}),
        ((1, 24, 24, 16), (3, 3, 16, 16), 1, "SAME", {TO_IMAGES, TO_FILTER}),
        ((8, 4, 4, 16), (5, 5, 16, 16), 1, "SAME", {FORWARD, TO_IMAGES, TO_FILTER}),
        ((4, 1, 200, 8), (1, 20, 8, 8), 1, "SAME", {FORWARD, TO_IMAGES}),
        ((2, 5, 6, 2), (2, 3, 2, 2), 2, "SAME", set()),
        ((2, 7, 7, 2), (1, 1, 2, 2), 3, "SAME", set()),
    ],
)
def test_a_convolution_gets_onednn_where_that_has_a_kernel(
    images, filters, stride, padding, kernels
):
    types = twins.assert_same(convolution(images, filters, stride, padding), steps=1)
    assert {each for each in types if each.startswith("_Mkl")} == kernels


@pytest.mark.parametrize("batch", [EMPTY, 1, 3])
@pytest.mark.parametrize("side", [12, None])
def test_a_batch_of_unknown_size_chooses_when_it_comes(batch, side):
    def build():
        x = tf.placeholder_with_default(noise(batch, 12, 12, 16), [None, side, side, 16])
        w, bias = noise(3, 3, 16, 16), noise(16)
        result = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, w, 1, "SAME"), bias))
        return with_gradients(result, [x, w, bias])

    types = twins.assert_same(build, steps=1)
    assert (types[FUSED], types["Conv"], types["Conv2D"]) == (1, 1, 0)


@pytest.mark.parametrize(
    ("images", "filters", "stride", "padding"),
    [
        ((3, 1, 1, 4), (3, 3, 4, 5), 1, "SAME"),
        ((3, 2, 2, 4), (3, 3, 4, 5), 1, "SAME"),
        ((3, 2, 2, 4), (3, 3, 4, 5), 2, "SAME"),
        ((3, 3, 2, 4), (5, 4, 4, 5), 1, "SAME"),
        ((3, 3, 2, 4), (3, 2, 4, 5), 1, "VALID"),
    ],
)
def test_a_tiny_image_is_one_product(images, filters, stride, padding):
    build = convolution(images, filters, stride, padding, known=[None, *images[1:]])
    types = twins.assert_same(build, steps=1)
    assert not any("Conv" in each for each in types)


def test_a_prediction_for_one_tiny_image_copies_no_weights():
    types = twins.assert_same(lambda: convolution((1, 2, 2, 4), (3, 3, 4, 5))()[0], steps=1)
    assert not types["GatherV2"]


@pytest.mark.parametrize(("length", "stride"), [(30, 1), (None, 1), (30, 2)])
def test_a_filter_as_wide_as_a_sentence_runs_along_a_row(length, stride):
    build = convolution((8, 30, 32, 1), (3, 32, 1, 64), [stride, 1], "VALID", [8, length, 32, 1])
    types = twins.assert_same(build, steps=1)
    assert all(types[each] == bool(length) for each in (FORWARD, TO_IMAGES, TO_FILTER))
    assert types["Reshape"] >= 3


def test_a_dilated_filter_has_the_gradients_of_one_with_zeros_between_its_taps():
    with tf.Graph().as_default():
        x, w = noise(2, 9, 9, 3), noise(2, 2, 3, 4)
        spread = tf.scatter_nd(
            [[0, 0], [0, 2], [2, 0], [2, 2]], tf.reshape(w, [4, 3, 4]), [3, 3, 3, 4]
        )
        dilated = with_gradients(tf.nn.conv2d(x, w, 1, "SAME", dilations=2), [x, w])
        plain = with_gradients(tf.nn.conv2d(x, spread, 1, "SAME"), [x, w])
        twins.assert_close(twins.run(dilated, True, 1).steps, twins.run(plain, False, 1).steps)


def batch_norm(training):
    x, scale, offset = noise(8, 16, 16, 16) * 3 + 2, noise(16), noise(16) + 1
    averages = {} if training else {"mean": offset, "variance": scale**2 + 1}
    y, *statistics = tf.nn.fused_batch_norm(x, scale, offset, is_training=training, **averages)
    return [with_gradients(y, [x, scale, offset]), statistics if training else []]


def of(function, *shapes):
    inputs = [noise(*shape) for shape in shapes]
    return with_gradients(function(*inputs), inputs)


@pytest.mark.parametrize(
    ("kernel", "build"),
    [
        ("FusedBatchNormGradV3", lambda: batch_norm(training=True)),
        ("FusedBatchNormV3", lambda: batch_norm(training=False)),
        ("MatMul", lambda: of(tf.matmul, (128, 300), (300, 20))),
        ("BatchMatMulV2", lambda: of(tf.matmul, (8, 64, 70), (1, 70, 20))),
        ("Einsum", lambda: of(lambda *x: tf.einsum("abc,cde->abde", *x), (8, 64, 70), (70, 4, 5))),
        ("AvgPool", lambda: of(lambda x: tf.nn.avg_pool(x, 3, 2, "SAME"), (8, 16, 17, 16))),
        ("MaxPoolGrad", lambda: of(lambda x: tf.nn.max_pool(x, 3, 2, "SAME"), (8, 16, 17, 16))),
        # With many equal maxima, the same one must get the gradient.
        (
            "MaxPoolGrad",
            lambda: of(
                lambda x: tf.nn.max_pool(x + tf.stop_gradient(tf.round(x) - x), 2, 2, "VALID"),
                (8, 16, 17, 16),
            ),
        ),
        (
            "DepthwiseConv2dNative",
            lambda: of(
                lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
                (8, 16, 17, 16),
                (3, 3, 16, 2),
            ),
        ),
    ],
)
def test_other_ops_get_onednn(kernel, build):
    types = twins.assert_same(build, steps=1)
    assert types[f"_Mkl{kernel}"] or types[f"_MklNative{kernel}"]


@pytest.mark.parametrize(
    ("batch", "stride", "padding"), [(1, 1, "SAME"), (2, 2, "SAME"), (2, 2, "VALID")]
)
def test_a_volume_is_convolved_plane_by_plane(batch, stride, padding):
    def convolve(x, w):
        return tf.nn.conv3d(x, w, [1, stride, 1, stride, 1], padding)

    types = twins.assert_same(
        lambda: of(convolve, (batch, 8, 16, 16, 12), (3, 2, 3, 12, 16)), steps=1
    )
    assert (types[FORWARD], types[TO_FILTER]) == (3, 3)


@pytest.mark.parametrize("rows", [EMPTY, 1, 17])
def test_any_number_of_images_may_be_selected(rows):
    def build():
        x = tf.placeholder_with_default(noise(17, 16, 16, 8)[:rows], [None, 16, 16, 8])
        weights = [noise(3, 3, 8, 1), noise(1, 3, 3, 8, 8), noise(8)]
        y = tf.nn.depthwise_conv2d(tf.nn.max_pool(x, 2, 1, "SAME"), weights[0], [1] * 4, "SAME")
        y, _, _ = tf.nn.fused_batch_norm(tf.nn.avg_pool(y, 2, 1, "SAME"), weights[2], weights[2])
        # TensorFlow leaves the gradient of a depthwise filter unset if there is no image.
        return with_gradients(
            tf.nn.conv3d(y[:, None], weights[1], [1] * 5, "SAME"), [x, weights[1]]
        )

    assert twins.assert_same(build, steps=1, tolerance=1e-3)["_MklNativeMaxPoolGrad"]


@needs_eigen
def test_a_nan_comes_through_a_convolution_and_its_relu():
    def build():
        x = noise(4, 12, 12, 16) + tf.scatter_nd([[0, 0, 0, 0]], [np.nan], [4, 12, 12, 16])
        return tf.nn.relu(
            tf.nn.bias_add(tf.nn.conv2d(x, noise(3, 3, 16, 16), 1, "SAME"), noise(16))
        )

    assert twins.assert_same(build, steps=1)[FUSED]


@pytest.mark.parametrize("time_axis", [0, 1])
def test_sequences_are_reversed_by_whole_vectors(time_axis):
    def build():
        x = tf.placeholder_with_default(noise(4, 4, 16), [None, None, 16])
        return with_gradients(tf.reverse_sequence(x, [0, 4, 1, 3], time_axis, 1 - time_axis), [x])

    assert twins.assert_same(build, steps=1, tolerance=0)["GatherV2"] == 2


def test_the_switch_of_onednn_is_heeded(monkeypatch):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    types = twins.assert_same(convolution((4, 12, 12, 16), (3, 3, 16, 16)), steps=1)
    assert not any(each.startswith("_Mkl") for each in types)


def test_a_convolution_in_a_loop_and_a_branch(control_flow):
    def build():
        x = tf.placeholder_with_default(noise(4, 2, 12, 16), [None, 2, 12, 16])
        w, tiny = noise(3, 3, 16, 16) / 10, noise(3, 23, 16, 16)

        def body(count, x):
            x = tf.cond(count > 0, lambda: tf.nn.conv2d(x, w, 1, "SAME"), lambda: x)
            return count + 1, x + tf.nn.conv2d(x, tiny, [2, 12], "SAME") / 50

        return with_gradients(
            tf.while_loop(lambda count, _: count < 3, body, (0, x))[1], [x, w, tiny]
        )

    types = twins.assert_same(build, steps=1)
    assert bool(types[FORWARD]) == (control_flow == "v1")
