import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf
import tf_keras
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import model_fns
from estimator_kit import UsageError
from model_fns import optimizers
from tests import support
from tests.model_fns.support import X, Y, batches, build, data, trained, trained_on_both
from tests.support import DEVICES, Modes, stock_estimator

keras = tf_keras.optimizers
NAMES = ["dense/kernel", "dense/bias", "dense_1/kernel", "dense_1/bias"]


def logits_of(weights, x):
    return tf2.tanh(x @ weights[0] + weights[1]) @ weights[2] + weights[3]


def eagerly(optimizer, before, steps=4):
    """The same training with plain Keras."""
    weights = [tf2.Variable(before[name], name=name) for name in NAMES]
    for x, y in batches(steps):
        with tf2.GradientTape() as tape:
            losses = tf2.nn.sparse_softmax_cross_entropy_with_logits(y, logits_of(weights, x))
            loss = tf2.reduce_mean(losses)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
    return dict(zip(NAMES, (each.numpy() for each in weights), strict=True))


def adamw_without_biases():
    optimizer = keras.AdamW(0.05, weight_decay=0.5, epsilon=1e-8)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


def decaying(kind):
    return lambda: kind(keras.schedules.ExponentialDecay(0.1, 1, 0.5))


CASES = {
    "nadam": (optimizers.nadam(0.05), lambda: keras.legacy.Nadam(0.05)),
    "adafactor": (optimizers.adafactor(0.05), lambda: keras.Adafactor(0.05)),
    "adamw": (optimizers.adamw(0.05, weight_decay=0.5), adamw_without_biases),
    "keras schedule": (optimizers.from_keras(decaying(keras.Adam)), decaying(keras.Adam)),
    "legacy": (
        optimizers.from_keras(
            keras.legacy.Adamax, lambda step: 0.1 * 0.5 ** tf.cast(step, "float32")
        ),
        decaying(keras.legacy.Adamax),
    ),
    "clipping": (
        optimizers.with_clipping(lambda: tf.train.GradientDescentOptimizer(0.5), 0.1),
        lambda: keras.SGD(0.5, global_clipnorm=0.1),
    ),
    "all together": (
        optimizers.with_weight_decay(
            optimizers.with_microbatches(
                optimizers.with_clipping(optimizers.adafactor(0.05), 0.1), 2
            ),
            0.5,
            exclude=[],
        ),
        lambda: keras.Adafactor(0.05, weight_decay=0.5, global_clipnorm=0.1),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_updates_equal_eager_keras_on_both_devices(tmp_path, case):
    ours, theirs = CASES[case]
    before, after = trained_on_both(build(optimizer=ours), tmp_path)
    for name, expected in eagerly(theirs(), before).items():
        assert_allclose(after[name], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("kind", [keras.SGD, keras.legacy.SGD])
def test_a_keras_optimizer_resumes_its_state_but_not_its_settings(tmp_path, kind):
    def model_fn(rate):
        return build(optimizer=optimizers.from_keras(lambda: kind(rate, momentum=0.5)))

    trained(model_fn(0.1), tmp_path, steps=2)
    before, after = trained(model_fn(0.01), tmp_path, DEVICES[1], steps=4)
    expected = eagerly(
        keras.SGD(keras.schedules.PiecewiseConstantDecay([1], [0.1, 0.01]), 0.5), before
    )
    assert_allclose(after["dense/kernel"], expected["dense/kernel"], atol=1e-6)


def test_the_moving_average_evaluates_predicts_and_exports(tmp_path):
    model_fn = build(optimizer=optimizers.with_moving_average(optimizers.sgd(0.5), 0.2))
    before, after = trained_on_both(model_fn, tmp_path)
    average = before
    for step in range(4):
        weights, decay = (
            eagerly(keras.SGD(0.5), before, step + 1),
            min(0.2, (1 + step) / (10 + step)),
        )
        average = {name: decay * average[name] + (1 - decay) * weights[name] for name in NAMES}
    assert_allclose(after["dense/kernel"], weights["dense/kernel"], atol=1e-5)
    expected = logits_of([average[name] for name in NAMES], tf2.constant(X)).numpy()
    loss = -special.log_softmax(expected, axis=1)[range(len(Y)), Y].mean()
    for device in DEVICES:
        estimator = stock_estimator(model_fn, tmp_path / "vir", device)
        assert estimator.evaluate(data(training=False), 3)["loss"] == pytest.approx(loss, rel=1e-5)
    rows = estimator.predict(data(training=False))
    assert_allclose([row["logits"] for row in rows], expected, atol=1e-5)
    path = estimator.export_saved_model(str(tmp_path / "export"), data().serving_input_receiver_fn)
    serve = tf2.saved_model.load(path).signatures["serving_default"]
    assert_allclose(serve(inputs=tf2.constant(X))["logits"], expected, atol=1e-5)


def normalized(x, num_outputs, training):
    x = tf.layers.batch_normalization(x, training=training, name="first")
    x = tf_keras.layers.BatchNormalization(name="second")(x + 1, training=training)
    x = tf_keras.layers.Dense(4, kernel_regularizer="l2", name="hidden")(x)
    return tf.layers.dense(x, num_outputs, kernel_regularizer=tf.nn.l2_loss)


@pytest.mark.parametrize("microbatches", [1, 2])
def test_frozen_variables_and_their_statistics_stay(tmp_path, control_flow, microbatches):
    frozen = optimizers.with_frozen(optimizers.momentum(0.1), ["^first/", "dense/kernel"])
    optimizer = optimizers.with_microbatches(
        optimizers.with_weight_decay(frozen, 0.1), microbatches
    )
    before, after = trained(build(normalized, optimizer), tmp_path, DEVICES[1])
    same = {name for name in before if np.array_equal(before[name], after[name])}
    statistics = {f"first/{name}" for name in ("gamma", "beta", "moving_mean", "moving_variance")}
    assert same == statistics | {"dense/kernel"}


class TestMicrobatches:
    @pytest.mark.parametrize("device", DEVICES)
    def test_equal_one_large_batch_under_adam(self, tmp_path, device, control_flow):
        def network(x, num_outputs):
            x += tf.gather(tf.get_variable("table", [2, 4]), tf.cast(x[:, 0] > 0, tf.int32))
            x = tf_keras.layers.Dense(4, "tanh", kernel_regularizer="l2", name="hidden")(x)
            return tf.layers.dense(x, num_outputs, kernel_regularizer=tf.nn.l2_loss)

        arrays, adam = (X, Y, np.arange(48) % 5 // 3), optimizers.adam(0.01)
        settings = {"arrays": arrays, "run_config": {"save_summary_steps": 1}}
        trained(build(network, adam), tmp_path / "whole", **settings)
        in_parts = build(network, optimizers.with_microbatches(adam, 4))
        trained(in_parts, tmp_path / "parts", device, **settings)
        support.assert_same_checkpoints(tmp_path / "whole", tmp_path / "parts")
        losses = (dict(support.scalars(tmp_path / each, "loss"))[4] for each in ("whole", "parts"))
        assert next(losses) == pytest.approx(next(losses), rel=1e-5)

    def test_each_is_done_before_the_next_begins(self, tmp_path):
        events = []

        def noted(name, x):
            done = tf.py_func(lambda x: events.append((name, len(x))), [x], [])
            with tf.control_dependencies([done]):
                return tf.identity(x)

        @tf.custom_gradient
        def probe(x):
            return noted("forward", x), lambda gradient: noted("backward", gradient)

        optimizer = optimizers.with_microbatches(optimizers.sgd(0.1), 4)
        trained(build(lambda x: probe(tf.layers.dense(x, 3)), optimizer), tmp_path, steps=2)
        assert events == [("forward", 4), ("backward", 4)] * 8


def test_factories_serve_a_model_fn_of_ones_own(tmp_path):
    factory = optimizers.with_clipping(optimizers.with_frozen(optimizers.nadam(0.1), "still"), 1)

    def model_fn(features, labels, mode, params):
        moving, still = (tf.get_variable(name, []) for name in ("moving", "still"))
        loss = tf.reduce_mean(tf.square(features["inputs"] * moving + still))
        step = model_fns.cross_shard(factory(), params).minimize(loss, tf.train.get_global_step())
        return model_fns.make_spec(mode, params, loss=loss, train_op=step)

    before, after = trained_on_both(model_fn, tmp_path)
    assert_array_equal(after["still"], before["still"])
    assert after["moving"] != before["moving"]


@pytest.mark.parametrize(
    ("optimizer", "message"),
    [
        (
            lambda: optimizers.with_microbatches(optimizers.sgd(1), 4),
            "batch of 6. Use one of 1, 2, 3, 6",
        ),
        (
            lambda: optimizers.with_frozen(optimizers.sgd(1), "conv"),
            "matches 'conv'.* dense/kernel",
        ),
        (lambda: optimizers.with_frozen(optimizers.sgd(1), "dense"), "Every variable is frozen"),
        (lambda: optimizers.with_frozen(optimizers.sgd(1), "*"), "no regular expression"),
        (
            lambda: optimizers.with_weight_decay(tf.train.AdamOptimizer, 0.1),
            "needs the learning rate",
        ),
        (lambda: optimizers.with_clipping(optimizers.sgd(1), 0), "must be above 0"),
        (lambda: optimizers.from_keras(tf.train.AdamOptimizer), "needs a tf_keras optimizer"),
        (lambda: optimizers.from_keras(keras.Nadam), "legacy.Nadam"),
        (lambda: optimizers.sgd(-1), "learning rate must be at least 0"),
        (lambda: keras.SGD, "from_keras adapts"),
    ],
)
def test_mistakes(graph, optimizer, message):
    with pytest.raises(UsageError, match=message):
        build(optimizer=optimizer())(tf.zeros([6, 4]), tf.zeros([6], tf.int32), Modes.TRAIN, {})


def test_a_moving_average_that_nothing_would_restore_is_refused(graph):
    with pytest.raises(UsageError, match="Give this factory to model_fn_builder"):
        optimizers.with_moving_average(optimizers.sgd(1))()
