"""A built model_fn behind an input_fn that obeys none of a TPU's rules."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import model_fns
from estimator_kit import UsageError
from model_fns import networks, optimizers
from tests import support
from tests.model_fns.support import X, Y, build

KEYS = np.array([f"row{number}" for number in range(48)])
LISTS = [[number % 7, 7 + number % 3][: number % 3] for number in range(48)]


def estimator(model_fn, folder):
    config = tf.estimator.RunConfig(str(folder), tf_random_seed=1, checkpoint_save_graph_def=False)
    return tf.estimator.Estimator(model_fn, config=config)


def slices(features, labels=Y):
    return tf.data.Dataset.from_tensor_slices((features, labels))


def test_a_short_batch_gives_the_update_and_the_metrics_of_its_examples(tmp_path):
    def linear(features, num_outputs):
        return tf.layers.dense(features["x"], num_outputs, kernel_initializer="zeros")

    def batches():
        return slices({"x": np.float64(X), "key": KEYS}).batch(20)

    model = estimator(build(linear), tmp_path).train(batches)
    kernel, bias = np.zeros((4, 3)), np.zeros(3)

    def probabilities(x):
        odds = np.exp(x @ kernel + bias)
        return odds / odds.sum(axis=1, keepdims=True)

    for rows in np.split(np.arange(48), [20, 40]):
        slope = (probabilities(X[rows]) - np.eye(3)[Y[rows]]) / len(rows)
        kernel, bias = kernel - 0.1 * X[rows].T @ slope, bias - 0.1 * slope.sum(axis=0)
    np.testing.assert_allclose(model.get_variable_value("dense/kernel"), kernel, atol=1e-6)
    metrics = model.evaluate(batches)
    assert metrics["examples"] == 48
    assert metrics["loss"] == pytest.approx(-np.log(probabilities(X)[np.arange(48), Y]).mean())


@pytest.mark.parametrize(("kind", "parts"), [("ragged", 1), ("sparse", 3), ("ragged", 30)])
def test_lists_of_ids_train_like_their_padded_form(tmp_path, kind, parts):
    def lists():
        ids = tf.ragged.constant(LISTS, tf.int64)
        return slices({"x": X, "ids": ids if kind == "ragged" else ids.to_sparse()}).batch(16)

    def padded():
        ids = np.array([row + [0] * (2 - len(row)) for row in LISTS])
        mask = np.arange(2) < np.array([[len(row)] for row in LISTS])
        return slices({"x": X, "ids": ids, "ids_mask": mask}).batch(16, drop_remainder=True)

    network = functools.partial(networks.wide_deep, id_counts={"ids": 10}, hidden_units=[4])
    adam = optimizers.adam(0.1, epsilon=1e-3)
    estimator(build(network, optimizers.with_microbatches(adam, parts)), tmp_path / "a").train(
        lists
    )
    estimator(build(network, adam), tmp_path / "b").train(padded)
    support.assert_same_checkpoints(tmp_path / "a", tmp_path / "b")


@pytest.mark.parametrize("network", [networks.text_cnn, networks.bert])
def test_sequences_padded_to_each_batch_s_longest(tmp_path, network):
    rows = [[1 + (number + place) % 5 for place in range(1 + number % 6)] for number in range(10)]

    def batches():
        pairs = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(rows)).map(lambda x: (x, x))
        return pairs.padded_batch(4, ([None], [None]))

    network = functools.partial(network, id_counts={"input_ids": 6}, per_token=True)
    model_fn = build(network, head=model_fns.TokenSequence(6, mask_id=0))
    metrics = estimator(model_fn, tmp_path).train(batches).evaluate(batches)
    commonest = np.bincount(np.concatenate(rows)).max() / sum(map(len, rows))
    assert (metrics["examples"], metrics["accuracy_baseline"]) == (10, pytest.approx(commonest))


@pytest.mark.parametrize(
    ("head", "shape"),
    [
        (model_fns.Classification(2), ()),
        (model_fns.Binary(), ()),
        (model_fns.MultiLabel(2), (2,)),
        (model_fns.Regression(), ()),
    ],
    ids=["classes", "binary", "labels", "regression"],
)
def test_labels_and_weights_of_unknown_rank(tmp_path, head, shape):
    labels = np.random.default_rng(0).integers(0, 2, (48, *shape))

    def known():
        return slices({"x": X, "example_weight": np.arange(48.0)}, labels).batch(20)

    def hidden(features, labels):
        weights, labels = (
            tf.py_func(np.array, [x], x.dtype) for x in (features["example_weight"], labels)
        )
        return {**features, "example_weight": weights}, labels

    model = estimator(build(networks.mlp, head=head), tmp_path).train(lambda: known().map(hidden))
    assert model.evaluate(lambda: known().map(hidden)) == model.evaluate(known)


def test_text_labels_and_their_names_in_a_stock_export(tmp_path):
    names = np.array(["cat", "dog", "eel"])
    model = estimator(build(networks.mlp, label_vocabulary=names), tmp_path)
    model.train(lambda: slices({"x": X}, names[Y]).batch(20))
    by_name = model.evaluate(lambda: slices({"x": X}, names[Y]).batch(20))
    assert by_name == model.evaluate(lambda: slices({"x": X}).batch(20))
    receiver_fn = tf.estimator.export.build_raw_serving_input_receiver_fn
    with tf.Graph().as_default():
        receiver_fn = receiver_fn({"x": tf.placeholder(tf.float32, [None, 4])})
    answers = ek.Predictor(model.export_saved_model(str(tmp_path / "e"), receiver_fn).decode())(X)
    assert list(answers["classes"].astype(str)) == list(names[answers["class_ids"]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in the label_vocabulary"):
        model.evaluate(lambda: slices({"x": X}, KEYS).batch(20))


def test_a_key_does_not_reach_the_network(tmp_path):
    model = estimator(build(networks.mlp, ignore_features=["number"]), tmp_path)
    model.train(lambda: slices({"x": X}).batch(20))
    keyed = {"x": X, "key": KEYS, "number": np.arange(48)}
    found, expected = (
        [row["logits"] for row in model.predict(lambda x=x: slices(x).batch(20))]
        for x in (keyed, {"x": X})
    )
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(UsageError, match=r"all text\. To learn from text, give"):
        model.evaluate(lambda: slices({"key": KEYS}).batch(20))


def test_the_driver_exports_sparse_features_as_padded_rows(tmp_path):
    def batches():
        return slices({"ids": tf.ragged.constant(LISTS, tf.int64).to_sparse()}).batch(20)

    model_fn = build(functools.partial(networks.mlp, id_counts={"ids": 10}))
    options = ek.Options(model_dir=tmp_path, max_steps=3)
    result = ek.train_and_evaluate(model_fn, batches, batches, options)
    assert result.metrics["examples"] == 48
    expected = [row["logits"] for row in estimator(model_fn, tmp_path).predict(batches)]
    predictor = ek.Predictor(result.export_dir)
    padded = np.array([row + [-1] * (2 - len(row)) for row in LISTS])
    np.testing.assert_allclose(predictor({"ids": padded})["logits"], expected, atol=1e-6)
    examples = [tf.train.Example() for _ in LISTS]
    for example, row in zip(examples, LISTS, strict=True):
        example.features.feature["ids"].int64_list.value.extend(row)
    np.testing.assert_allclose(predictor(examples)["logits"], expected, atol=1e-6)


def test_an_input_fn_may_return_arrays(tmp_path):
    model = estimator(build(networks.mlp), tmp_path).train(lambda: ({"x": X}, Y), steps=1)
    from_lists = model.evaluate(lambda: ({"x": X.tolist()}, Y.tolist()), steps=1)
    assert from_lists == model.evaluate(lambda: slices({"x": X}).batch(48))
