"""A head and a weight for each label, against scikit-learn and one device."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from sklearn import metrics

import model_fns
from estimator_kit import UsageError
from estimator_kit.contract.metrics import usual_direction
from tests import support
from tests.model_fns.support import X, Y, build, two_layers

HEADS = {"was seen?": model_fns.Classification(2), "price": model_fns.Regression()}
LABELS = {"was seen?": np.int32(X[:, 0] + Y > 1), "price": X[:, 1] * 3}
WEIGHTS = np.float32(Y + 0.5)


def input_fn(params):
    rows = tf.data.Dataset.from_tensor_slices(({"inputs": X, "example_weight": WEIGHTS}, LABELS))
    return rows.repeat().batch(params["batch_size"], drop_remainder=True)


def test_each_label_is_scored_as_by_scikit_learn_on_each_device(tmp_path):
    optimizer = model_fns.optimizers.with_microbatches(model_fns.optimizers.sgd(0.1), 2)
    model_fn = build(two_layers, optimizer, HEADS, head_weights={"price": 0.25})
    cpu, tpu = (support.stock_estimator(model_fn, tmp_path / x[:3], x) for x in support.DEVICES)
    for estimator in (cpu, tpu):
        estimator.train(input_fn, steps=4)
    support.assert_same_checkpoints(tmp_path / "cpu", tmp_path / "vir")
    rows = next(cpu.predict(lambda params: tf.constant(X), yield_single_examples=False))
    seen, price = rows["was seen?/probabilities"][:, 1], rows["price/predictions"]
    entropy = metrics.log_loss(LABELS["was seen?"], seen, sample_weight=WEIGHTS)
    squared = metrics.mean_squared_error(LABELS["price"], price, sample_weight=WEIGHTS)
    expected = {
        "loss": entropy + 0.25 * squared,
        "was seen?/loss": entropy,
        "was seen?/auc": metrics.roc_auc_score(LABELS["was seen?"], seen, sample_weight=WEIGHTS),
        "price/root_mean_squared_error": squared**0.5,
        "examples": 48,
    }
    found = tpu.evaluate(input_fn, steps=3)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=3e-3)


def test_a_label_s_weight_scales_its_gradient(graph):
    def network(x):
        start = {"was seen?": [0.0, 0.0], "price": [1.0]}
        return {k: tf.get_variable(k[:3], initializer=v) + 0 * x[:, :1] for k, v in start.items()}

    tf.train.create_global_step()
    model_fn = build(network, model_fns.optimizers.sgd(1.0), HEADS, head_weights={"price": 0.25})
    labels = {name: tf.constant(x) for name, x in LABELS.items()}
    spec = model_fn(tf.constant(X), labels, support.Modes.TRAIN, {})
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(spec.train_op)
        seen, price = session.run(tf.trainable_variables())
    assert seen[1] == pytest.approx(LABELS["was seen?"].mean() - 0.5, abs=1e-5)
    assert price[0] == pytest.approx(1 - 0.25 * 2 * (1 - LABELS["price"].mean()), abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"head": {0: model_fns.Binary()}}, "labels' names as keys"),
        ({"head": {"price": model_fns.Regression}}, "is no head"),
        ({"head_weights": {"prize": 1}}, "name 'prize'"),
        ({"head_weights": {"price": -1}}, "0 or more"),
        ({"head": model_fns.Binary(), "head_weights": {"price": 1}}, "for a dict of heads"),
        ({"head": model_fns.Binary()}, "a dict with a head for each"),
        ({"head": {"prize": model_fns.Regression()}}, "the heads are for 'prize'"),
        ({"network": lambda x: x}, "must return 3 outputs"),
        ({"network": lambda x: tf.sigmoid(x[:, :3])}, "one sigmoid over"),
        ({"network": lambda x: {"price": x}}, "Return one for each head"),
    ],
)
def test_mistakes_are_named(graph, settings, message):
    labels = {name: tf.constant(x) for name, x in LABELS.items()}
    with pytest.raises(UsageError, match=message):
        build(**{"head": HEADS, **settings})(tf.constant(X), labels, support.Modes.EVAL, {})


def test_a_label_s_name_does_not_turn_its_metric_around():
    names = ["error/auc", "loss/f1/1", "recall/loss", "precision/mean_absolute_error"]
    assert list(map(usual_direction, names)) == ["max", "max", "min", "min"]
