"""A built input_fn before a model_fn that knows nothing of its padding."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import UsageError
from tests import support

X = np.random.default_rng(0).normal(size=(21, 2)).astype(np.float32)
Y = np.r_[np.zeros(20, int), 1]  # Padding would repeat the last example.


def data(training=False, labels=Y, **settings):
    return input_fns.input_fn_builder((X, labels), training=training, **settings)


def spec(features, labels, mode, params, masked):
    loss = tf.reduce_sum(features["inputs"]) * tf.get_variable("w", initializer=0.0)
    tensors = [labels, features[input_fns.MASK_KEY]] if masked else [labels]
    metrics = lambda *tensors: {"mean": tf.metrics.mean(*tensors)}, tensors
    step = tf.train.get_global_step().assign_add(1)
    return model_fns.make_spec(mode, params, loss=loss, train_op=step, eval_metrics=metrics)


def counting(features, labels, mode, params):
    return spec(features, labels, mode, params, masked=False)


def masking(features, labels, mode, params):
    return spec(features, labels, mode, params, masked=True)


def test_a_canned_estimator_sees_each_example_once(tmp_path):
    model = tf.estimator.LinearClassifier([tf.feature_column.numeric_column("inputs", 2)], tmp_path)
    model.train(data(training=True, batch_size=8), steps=2)
    assert model.evaluate(data(batch_size=8))["label/mean"] == pytest.approx(1 / 21)
    assert len(list(model.predict(lambda: data()({"batch_size": 8})))) == 21


def test_the_driver_gives_a_users_model_fn_no_padding(tmp_path):
    options = ek.Options(model_dir=tmp_path, max_steps=1, train_batch_size=8)
    result = ek.train_and_evaluate(counting, data(training=True), data(), options)
    assert result.metrics["mean"] == pytest.approx(1 / 21)


@pytest.mark.parametrize(
    ("size", "always_pad", "static"), [(8, False, None), (8, True, 8), (7, False, 7)]
)
def test_the_batch_stays_static_where_it_can(tmp_path, size, always_pad, static):
    def model_fn(features, labels, mode, params):
        assert labels.shape.as_list() == [static]
        return masking(features, labels, mode, params)

    model = support.stock_estimator(model_fn, tmp_path, "cpu", size)
    assert model.evaluate(data(always_pad=always_pad))["mean"] == pytest.approx(1 / 21)


def test_a_tpu_refuses_to_let_padding_be_counted(tmp_path):
    model = support.stock_estimator(counting, tmp_path, "virtual://2", 8)
    assert model.evaluate(data(), steps=2)["mean"] == 0
    with pytest.raises(UsageError, match=r"never reads features\['is_real_example'\].* 2 whole"):
        model.evaluate(data(), steps=3)
    options = ek.Options(model_dir=tmp_path / "run", use_tpu=True, tpu="virtual://2")
    with pytest.raises(UsageError, match="would count it"):
        ek.train_and_evaluate(counting, data(training=True), data(), options)
    assert not list(tmp_path.glob("run/model.ckpt*"))
    model = support.stock_estimator(masking, tmp_path, "virtual://2", 8)
    assert model.evaluate(data(), steps=4)["mean"] == pytest.approx(1 / 21)


@pytest.fixture
def trained(tmp_path):
    model_fn = model_fns.model_fn_builder(
        model_fns.networks.mlp, model_fns.Classification(2), model_fns.optimizers.sgd(0.1)
    )
    model = tf.estimator.Estimator(model_fn, tmp_path, params={"batch_size": 8})
    return model.train(data(training=True), steps=2)


def test_add_metrics_sees_the_predictions_of_the_examples_alone(trained):
    def more(labels, predictions):
        return {"again": tf.metrics.accuracy(labels, predictions["class_ids"])}

    expected = trained.evaluate(data())
    found = tf.estimator.add_metrics(trained, more).evaluate(data(batch_size=8))
    assert found == pytest.approx(expected | {"again": expected["accuracy"]})


def test_a_stock_export_names_the_classes(trained, tmp_path):
    names = np.array(["no", "yes"])
    receiver_fn = data(training=True, labels=names[Y]).serving_input_receiver_fn
    answers = ek.Predictor(trained.export_saved_model(str(tmp_path / "e"), receiver_fn).decode())(X)
    assert list(answers["classes"].astype(str)) == list(names[answers["class_ids"]])
