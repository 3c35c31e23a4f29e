import functools

import jax
import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf
import tf_keras
from jax.example_libraries import stax
from numpy.testing import assert_allclose, assert_array_equal

import model_fns
from estimator_kit import UsageError
from model_fns import networks, optimizers
from tests import support
from tests.model_fns.support import X, Y, batches, build, data, trained, trained_on_both
from tests.support import DEVICES, Modes, stock_estimator

layers = tf_keras.layers
_random = np.random.default_rng(0)
IMAGES = _random.normal(size=(48, 5, 5, 2)).astype(np.float32)


def stack(num_outputs):
    return [
        layers.Conv2D(3, 2, use_bias=False, kernel_regularizer="l2", name="conv"),
        layers.BatchNormalization(momentum=0.5, name="norm"),
        layers.Flatten(),
        layers.Dense(num_outputs, activity_regularizer="l2", name="dense"),
    ]


def sequential(num_outputs):
    return tf_keras.Sequential(stack(num_outputs))


def functional(num_outputs, input_shape):
    inputs = tf_keras.Input(input_shape)
    return tf_keras.Model(inputs, functools.reduce(lambda x, f: f(x), stack(num_outputs), inputs))


class Subclassed(tf_keras.Model):
    def __init__(self, num_outputs):
        super().__init__()
        self.parts = stack(num_outputs)

    def call(self, x):
        return functools.reduce(lambda x, f: f(x), self.parts, x)


def by_short_name(weights):
    return {"/".join(name.split(":")[0].split("/")[-2:]): value for name, value in weights.items()}


@pytest.mark.parametrize("factory", [sequential, functional, Subclassed])
def test_a_keras_model_trains_as_under_fit(tmp_path, factory, control_flow):
    both = trained_on_both(build(factory), tmp_path, arrays=(IMAGES, Y))
    before, after = map(by_short_name, both)
    model = functional(3, IMAGES.shape[1:])
    weights = by_short_name({weight.name: weight for weight in model.weights})
    for name, weight in weights.items():
        weight.assign(before[name])
    loss = tf_keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(tf_keras.optimizers.SGD(0.1), loss, run_eagerly=True)
    for batch in batches(4, (IMAGES, Y)):
        model.train_on_batch(*batch)
    for name, weight in weights.items():
        assert_allclose(after[name], weight, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("mode", [Modes.TRAIN, Modes.EVAL])
@pytest.mark.parametrize(
    "network",
    [
        lambda: tf_keras.Sequential([layers.Dropout(0.5), layers.Dense(3, "softmax")]),
        lambda x, is_training=False: tf.layers.dense(tf.layers.dropout(x, training=is_training), 3),
    ],
    ids=["keras", "is_training"],
)
def test_dropout_follows_the_mode(graph, network, mode):
    model_fn = build(network)
    loss = model_fn(tf.constant(X), tf.constant(Y), mode, {}).loss
    with tf.Session() as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        assert (abs(session.run(loss) - session.run(loss)) > 1e-5) == (mode == Modes.TRAIN)


def test_a_keras_softmax_is_not_applied_twice(tmp_path):
    def factory(activation):
        return lambda: tf_keras.Sequential([layers.Dense(3, activation)])

    trained(build(factory(None)), tmp_path / "logits")
    trained_on_both(build(factory("softmax")), tmp_path)
    support.assert_same_checkpoints(tmp_path / "logits", tmp_path / "vir")


def test_a_recurrent_keras_model_trains_alike_in_microbatches(tmp_path):
    def factory(num_outputs):
        embedding = layers.Embedding(7, 4, mask_zero=True)
        return tf_keras.Sequential([embedding, layers.LSTM(4), layers.Dense(num_outputs)])

    settings = {"arrays": (np.random.default_rng(1).integers(0, 7, (48, 6)), Y), "steps": 2}
    trained(build(factory), tmp_path / "whole", **settings)
    in_parts = optimizers.with_microbatches(optimizers.sgd(0.1), 2)
    trained_on_both(build(factory, in_parts), tmp_path, **settings)
    support.assert_same_checkpoints(tmp_path / "whole", tmp_path / "vir")


def test_an_export_of_a_built_in_network_refuses_nan(tmp_path):
    trained(build(networks.mlp), tmp_path, steps=1)
    path = stock_estimator(build(networks.mlp), tmp_path, "cpu").export_saved_model(
        str(tmp_path / "export"), data().serving_input_receiver_fn
    )
    model = tf2.saved_model.load(path)
    with pytest.raises(tf.errors.InvalidArgumentError, match="A feature is not finite"):
        model.signatures["serving_default"](inputs=tf2.constant([[0, 1, np.nan, 2]]))


def test_weights_that_a_factory_loads_and_freezes_are_kept(tmp_path):
    body = tf_keras.Sequential([layers.Dense(5, input_shape=[4], name="body")])
    kernel = body.get_weights()[0]
    body.save_weights(tmp_path / "body.h5")
    body.save_weights(tmp_path / "body.ckpt")

    def factory(file="body.h5"):
        loaded = tf_keras.Sequential([layers.Dense(5, input_shape=[4], name="body")])
        loaded.load_weights(tmp_path / file)
        loaded.trainable = False
        return tf_keras.Sequential([loaded, layers.Dense(3)])

    _, after = trained_on_both(build(factory), tmp_path)
    assert_array_equal(after["body/kernel"], kernel)
    with pytest.raises(UsageError, match=r"\.h5"):
        trained(build(functools.partial(factory, "body.ckpt")), tmp_path / "other")


def test_keras_3_and_a_model_instance_are_explained(graph):
    with pytest.raises(UsageError, match="Give a function that makes the model"):
        build(sequential(3))
    import keras

    if keras.__version__.startswith("2."):
        return
    networks = (
        lambda: keras.Sequential([keras.layers.Dense(3)]),
        lambda x: keras.layers.Dense(3)(x),
    )
    for network in networks:
        with pytest.raises(UsageError, match="This is Keras 3"):
            build(network)(tf.constant(X), tf.constant(Y), Modes.TRAIN, {})


def flax_style():
    def init(key, x):
        return {"params": {"w": jax.random.normal(key, (x.shape[1], 3))}}

    return init, lambda weights, x: jax.numpy.tanh(x) @ weights["params"]["w"]


@pytest.mark.parametrize("is_stax", [True, False])
def test_a_jax_pair_trains_as_in_jax_and_exports(tmp_path, is_stax):
    init, apply = stax.serial(stax.Dense(5), stax.Tanh, stax.Dense(3)) if is_stax else flax_style()
    model_fn = build((init, apply))
    before, after = trained_on_both(model_fn, tmp_path)

    def tree(values):
        if is_stax:
            return [
                (values["jax/0/0"], values["jax/0/1"]),
                (),
                (values["jax/2/0"], values["jax/2/1"]),
            ]
        return {"params": {"w": values["jax/params/w"]}}

    def loss(weights, x, y):
        return -jax.nn.log_softmax(apply(weights, x))[np.arange(len(y)), y].mean()

    weights = tree(before)
    for x, y in batches(4):
        weights = jax.tree.map(lambda w, g: w - 0.1 * g, weights, jax.grad(loss)(weights, x, y))
    jax.tree.map(functools.partial(assert_allclose, atol=1e-5), tree(after), weights)
    path = stock_estimator(model_fn, tmp_path / "cpu", "cpu").export_saved_model(
        str(tmp_path / "export"), data().serving_input_receiver_fn
    )
    serve = tf2.saved_model.load(path).signatures["serving_default"]
    assert_allclose(serve(inputs=tf2.constant(X[:7]))["logits"], apply(weights, X[:7]), atol=1e-5)


class TestStages:
    STAGES = (
        lambda x: tf.layers.dense(x, 5, tf.tanh, name="a"),
        lambda x: tf.layers.dense(x, 5, tf.tanh, name="b"),
        lambda num_outputs: tf_keras.Sequential([layers.Dense(num_outputs, name="c")]),
    )

    @pytest.mark.parametrize("microbatches", [1, 2])
    def test_weights_slots_and_products_stay_on_their_devices(self, graph, microbatches):
        optimizer = optimizers.with_microbatches(optimizers.adam(0.1), microbatches)
        model_fn = build(model_fns.Stages(self.STAGES, ["cpu:1", "cpu:2"]), optimizer)
        step = model_fn(tf.constant(X), tf.constant(Y), Modes.TRAIN, {}).train_op
        metadata = tf.RunMetadata()
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 3})) as session:
            session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
            session.run(
                step, options=tf.RunOptions(output_partition_graphs=True), run_metadata=metadata
            )
        nodes = [node for part in metadata.partition_graphs for node in part.node]
        kernels = {
            x.name: x.device[-1] for x in nodes if x.op == "VarHandleOp" and "kernel" in x.name
        }
        assert sorted(kernels.values()) == ["1"] * 6 + ["2"] * 3
        assert {node.device[-1] for node in nodes if "MatMul" in node.op} == {"1", "2"}

    def test_placement_changes_no_result(self, tmp_path):
        settings = {"run_config": {"session_config": tf.ConfigProto(device_count={"CPU": 2})}}
        trained(build(list(self.STAGES)), tmp_path / "one")
        trained_on_both(
            build(model_fns.Stages(self.STAGES, ["cpu:0", "cpu:1"])), tmp_path, **settings
        )
        support.assert_same_checkpoints(tmp_path / "one", tmp_path / "cpu")

    def test_a_missing_device_is_refused(self, tmp_path):
        with pytest.raises(UsageError, match="no device 'gpu:99'"):
            trained(build(model_fns.Stages(self.STAGES, ["gpu:99"])), tmp_path)


def test_the_transformer_is_causal_and_the_same_on_both_devices(tmp_path):
    tokens = _random.integers(0, 7, (48, 6))
    model_fn = build(
        functools.partial(networks.transformer_lm, width=8), head=model_fns.TokenSequence(7)
    )
    trained_on_both(model_fn, tmp_path, arrays=(tokens, np.roll(tokens, -1, axis=1)), steps=2)
    rows = stock_estimator(model_fn, tmp_path / "cpu", "cpu").predict(
        data(np.array([[1, 2, 3, 4, 5, 6], [1, 2, 3, 0, 5, 6]]), training=False)
    )
    first, second = (row["logits"] for row in rows)
    assert (np.abs(first - second).max(axis=1) > 1e-5).tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "network",
    [networks.mlp, sequential, stax.serial(stax.Flatten, stax.Dense(3))],
    ids=["layers", "keras", "jax"],
)
def test_bfloat16_computes_in_it_and_keeps_float32_checkpoints(tmp_path, network, device):
    arrays = IMAGES, Y
    _, exact = trained(build(network), tmp_path / "exact", arrays=arrays)
    _, rounded = trained(
        build(network, precision="bfloat16"), tmp_path / "run", device, arrays=arrays
    )
    assert {name: x.dtype for name, x in rounded.items()} == {
        name: x.dtype for name, x in exact.items()
    }
    assert 1e-5 < max(np.abs(rounded[name] - exact[name]).max() for name in exact) < 0.02
    losses = [
        stock_estimator(build(network, precision=precision), tmp_path / "run", device).evaluate(
            data(arrays, training=False), steps=3
        )["loss"]
        for precision in ("float32", "bfloat16")
    ]
    assert 0 < abs(losses[0] - losses[1]) < 0.02
