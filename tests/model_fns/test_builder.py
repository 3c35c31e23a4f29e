"""What the builder returns, in a stock Estimator or TPUEstimator."""

import logging

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from sklearn import metrics as sklearn_metrics

import input_fns
import model_fns
from estimator_kit import UsageError
from model_fns import optimizers
from tests import support
from tests.support import DEVICES, Modes, stock_estimator, tpu

_random = np.random.default_rng(0)
X = (5 + _random.normal(size=(50, 4))).astype(np.float32)
Y = _random.integers(0, 3, 50)
TRAIN = input_fns.input_fn_builder((X, Y), training=True, seed=0)


def linear(x, num_outputs):
    return tf.layers.dense(x, num_outputs)


def build(network=linear, optimizer=None, **options):
    head = model_fns.Classification(3)
    return model_fns.model_fn_builder(network, head, optimizer or optimizers.sgd(0.1), **options)


def softmax(weights, x):
    scores = np.exp(np.float64(x) @ weights["dense/kernel"] + weights["dense/bias"])
    return scores / scores.sum(axis=1, keepdims=True)


def kernel_gradient(weights, x, y):
    return x.T @ (softmax(weights, x) - np.eye(3)[y]) / len(x)


def first_batch():
    features, labels = next(TRAIN({"batch_size": 16}).as_numpy_iterator())
    return features["inputs"], labels


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model_dir = tmp_path_factory.mktemp("trained")
    stock_estimator(build(), model_dir, "cpu").train(TRAIN, max_steps=3)
    return model_dir


@pytest.mark.parametrize(
    ("optimizer", "first_step"),
    [
        (optimizers.sgd(0.1), lambda g: 0.1 * g),
        (optimizers.momentum(0.1, momentum=0.5, nesterov=True), lambda g: 0.15 * g),
        (optimizers.rmsprop(0.1, decay=0.8), lambda g: 0.1 * g / np.sqrt(0.8 + 0.2 * g * g)),
        (optimizers.adam(0.1), lambda g: 0.1 * np.sign(g)),
    ],
    ids=["sgd", "momentum", "rmsprop", "adam"],
)
def test_optimizers_follow_their_formulas_and_agree_across_devices(tmp_path, optimizer, first_step):
    for device in DEVICES:
        estimator = stock_estimator(build(optimizer=optimizer), tmp_path / device[:3], device)
        estimator.train(TRAIN, max_steps=1).train(TRAIN, max_steps=5)
    before, after = (support.checkpoint(tmp_path / f"vir/model.ckpt-{step}") for step in (0, 1))
    change = first_step(kernel_gradient(before, *first_batch()))
    np.testing.assert_allclose(after["dense/kernel"], before["dense/kernel"] - change, atol=1e-5)
    support.assert_same_checkpoints(tmp_path / "cpu", tmp_path / "vir")


@pytest.mark.parametrize("cores", [1, 2, 8])
@pytest.mark.parametrize("network", ["template_cnn", "fashion_cnn"])
def test_built_in_networks_equal_one_device_after_20_steps(tmp_path, network, cores):
    images = np.random.default_rng(1).integers(0, 256, (50, 14, 14), dtype=np.uint8)
    data = input_fns.input_fn_builder((images, Y), training=True)
    # Rounding can flip a tie in a max-pool, which momentum or Adam would magnify.
    model_fn = build(getattr(model_fns.networks, network), optimizers.sgd(0.01))
    stock_estimator(model_fn, tmp_path / "one", "cpu").train(data, max_steps=20)
    stock_estimator(model_fn, tmp_path / "tpu", f"virtual://{cores}").train(data, max_steps=20)
    support.assert_same_checkpoints(tmp_path / "one", tmp_path / "tpu")


@pytest.mark.parametrize(
    ("network", "kernels"),
    [
        ("template_cnn", [[4, 4, 1, 16], [1, 1, 16, 32], [2 * 2 * 32, 10]]),
        ("fashion_cnn", [[3, 3, 1, 16], [3, 3, 16, 16], [24 * 24 * 16, 10]]),
    ],
)
def test_built_in_networks_have_their_published_layers(graph, network, kernels):
    getattr(model_fns.networks, network)(tf.zeros([2, 28, 28, 1]), 10)
    found = {v.op.name: v.shape.as_list() for v in tf.trainable_variables() if "kernel" in v.name}
    assert found == dict(
        zip(["conv2d/kernel", "conv2d_1/kernel", "dense/kernel"], kernels, strict=True)
    )


def test_uneven_masks_penalties_and_embeddings_equal_one_device(tmp_path, control_flow):
    def network(x, num_outputs):
        rows = tf.gather(tf.get_variable("table", [12, 4]), tf.cast(x[:, 0], tf.int32))
        return tf.layers.dense(x + rows, num_outputs, kernel_regularizer=tf.nn.l2_loss)

    def masked(params):
        mask = {input_fns.MASK_KEY: np.float32([1] * 5 + [0] * 11)}
        return TRAIN(params).map(lambda features, labels: (features | mask, labels))

    for device in DEVICES:
        model_fn = build(network, optimizers.momentum(0.01))
        stock_estimator(model_fn, tmp_path / device[:3], device).train(masked, max_steps=5)
    support.assert_same_checkpoints(tmp_path / "cpu", tmp_path / "vir")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("count", "batch_size"), [(10, 4), (3, 8), (50, 16)])
def test_metrics_and_loss_count_each_example_once(trained, device, count, batch_size):
    data = input_fns.input_fn_builder((X[:count], Y[:count]), training=False)
    found = stock_estimator(build(), trained, device, batch_size).evaluate(data, steps=5)
    expected = softmax(support.checkpoint(trained), X[:count])
    assert found["examples"] == count
    assert found["accuracy"] == sklearn_metrics.accuracy_score(Y[:count], expected.argmax(axis=1))
    loss = sklearn_metrics.log_loss(Y[:count], expected, labels=[0, 1, 2])
    assert found["loss"] == pytest.approx(loss, rel=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("wrapped", [False, True])
def test_predictions_are_trimmed(trained, device, wrapped):
    data = input_fns.input_fn_builder(X[:19], training=False)
    rows = list(
        stock_estimator(build(), trained, device).predict(
            (lambda params: data(params)) if wrapped else data
        )
    )
    expected = softmax(support.checkpoint(trained), X[:19])
    np.testing.assert_allclose([row["probabilities"] for row in rows], expected, atol=1e-5)
    assert [row["class_ids"] for row in rows] == list(expected.argmax(axis=1))


def test_a_plain_estimator(tmp_path):
    estimator = tf.estimator.Estimator(build(), str(tmp_path), params={"batch_size": 16})
    found = estimator.train(TRAIN, max_steps=2).evaluate(
        input_fns.input_fn_builder((X, Y), training=False)
    )
    assert (found["global_step"], found["examples"]) == (2, 50)


@pytest.mark.parametrize(
    ("device", "sync"), [("cpu", True), (DEVICES[1], True), (DEVICES[1], False)]
)
def test_batch_norm_statistics_move_in_training_only(tmp_path, device, sync, control_flow):
    def network(x, num_outputs, training):
        return linear(
            tf.layers.batch_normalization(x, training=training, momentum=0.5), num_outputs
        )

    stock_estimator(build(network, sync_batch_norm=sync), tmp_path, device).train(
        TRAIN, max_steps=1
    )
    rows = first_batch()[0][: 16 if sync else 4]
    moving_mean = support.checkpoint(tmp_path)["batch_normalization/moving_mean"]
    np.testing.assert_allclose(moving_mean, 0.5 * rows.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("functional", [False, True])
def test_keras_layers_update_and_regularize(tmp_path, device, control_flow, functional):
    def layers(x, training=None):
        x = tf.keras.layers.BatchNormalization(momentum=0.5, name="norm")(x, training=training)
        penalty = tf.keras.regularizers.L2(2.0)
        return tf.keras.layers.Dense(3, kernel_regularizer=penalty, name="dense")(0 * x)

    def network(x, training):
        if not functional:
            return layers(x, training)
        inputs = tf.keras.Input([4])
        return tf.keras.Model(inputs, layers(inputs))(x, training=training)

    stock_estimator(build(network), tmp_path, device).train(TRAIN, max_steps=1)
    before, after = (support.checkpoint(tmp_path / f"model.ckpt-{step}") for step in (0, 1))
    rows = first_batch()[0]
    np.testing.assert_allclose(after["norm/moving_mean"], 0.5 * rows.mean(axis=0), atol=1e-5)
    np.testing.assert_allclose(after["dense/kernel"], 0.6 * before["dense/kernel"], atol=1e-6)


class IgnoresTheStep(tf.train.Optimizer):
    def __init__(self):
        super().__init__(False, "hand_written")

    def apply_gradients(self, grads_and_vars, global_step=None, name=None):
        return tf.group([variable.assign_sub(0.1 * grad) for grad, variable in grads_and_vars])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "optimizer", [IgnoresTheStep, lambda: tf.train.AdagradOptimizer(0.1), optimizers.adafactor(0.1)]
)
def test_the_step_advances_by_one_with_any_optimizer(tmp_path, device, optimizer):
    estimator = stock_estimator(build(optimizer=optimizer), tmp_path, device)
    estimator.train(TRAIN, steps=2).train(TRAIN, steps=2)
    assert estimator.get_variable_value("global_step") == 4


@pytest.mark.parametrize("device", DEVICES)
def test_loss_and_learning_rate_are_logged_for_each_step(tmp_path, device, caplog):
    model_fn = build(optimizer=optimizers.sgd(lambda step: 0.5 ** tf.cast(step + 4, tf.float32)))
    estimator = stock_estimator(model_fn, tmp_path, device, run_config={"save_summary_steps": 1})
    with caplog.at_level(logging.INFO, "tensorflow"):
        estimator.train(TRAIN, max_steps=4)
    assert support.scalars(tmp_path, "learning_rate") == [(n, 0.5 ** (n + 3)) for n in (1, 2, 3, 4)]
    lines = [line for line in caplog.messages if line.startswith("step ")]
    assert [line.split(": loss ")[0] for line in lines] == [f"step {n}" for n in (1, 2, 3, 4)]
    x, y = first_batch()
    expected = sklearn_metrics.log_loss(
        y, softmax(support.checkpoint(tmp_path / "model.ckpt-0"), x)
    )
    assert dict(support.scalars(tmp_path, "loss"))[1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.usefixtures("graph")
class TestInOneGraph:
    def call(self, model_fn=None, features=None, labels=None, use_tpu=False):
        features = tf.zeros([2, 4]) if features is None else features
        labels = tf.zeros([2], tf.int32) if labels is None else labels
        return (model_fn or build())(features, labels, Modes.TRAIN, {"use_tpu": use_tpu})

    @pytest.mark.parametrize("use_tpu", [False, True])
    def test_spec_and_cross_shard_follow_the_device(self, graph, use_tpu):
        spec = self.call(use_tpu=use_tpu)
        assert isinstance(spec, tpu.TPUEstimatorSpec if use_tpu else tf.estimator.EstimatorSpec)
        sums = [op for op in graph.get_operations() if op.type == "CrossReplicaSum"]
        assert len(sums) == (2 if use_tpu else 0)

    def test_cross_shard_wraps_once(self):
        wrapped = model_fns.cross_shard(tf.train.AdamOptimizer(), {"use_tpu": True})
        assert model_fns.cross_shard(wrapped, {"use_tpu": True}) is wrapped
        with pytest.raises(UsageError, match="only on a TPU"):
            model_fns.cross_shard(wrapped, {})
        with pytest.raises(UsageError, match=r"SGD is not a tf\.compat\.v1\.train\.Optimizer"):
            model_fns.cross_shard(tf.keras.optimizers.SGD(), {})

    @pytest.mark.parametrize(
        ("arguments", "message"),
        [
            (
                lambda: {"features": tf.placeholder(tf.float32, [None, 4]), "use_tpu": True},
                "Dimension 0 of features",
            ),
            (
                lambda: {"features": {"id": tf.constant(["a", "b"])}, "use_tpu": True},
                r"\['id'\] has dtype string",
            ),
            (lambda: {"labels": tf.zeros([2, 4])}, "one whole-number label per example"),
            (lambda: {"model_fn": build(lambda x: linear(x, 5))}, r"shape \[batch, 3\]"),
            (
                lambda: {"model_fn": build(lambda x, depth: x)},
                "missing a required argument: 'depth'",
            ),
            (lambda: {"model_fn": build(optimizer=tf.train.AdamOptimizer())}, "give a factory"),
            (lambda: {"model_fn": build(model_fns.networks.template_cnn)}, "takes images"),
        ],
    )
    def test_mistakes_are_refused(self, arguments, message):
        with pytest.raises(UsageError, match=message):
            self.call(**arguments())

    def test_make_spec_refuses_scalars_in_the_outfeed(self):
        metrics = (lambda total: {"mean": tf.metrics.mean(total)}, {"total": tf.constant(1.0)})
        with pytest.raises(UsageError, match=r"eval_metrics\['total'\] is a scalar"):
            model_fns.make_spec(Modes.EVAL, {}, loss=tf.constant(0.0), eval_metrics=metrics)
