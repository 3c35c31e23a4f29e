import concurrent.futures

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose

import estimator_kit as ek
from estimator_kit import UsageError
from tests import support
from tests.input_fns.support import example
from tests.serving.support import X, dense, trained
from tests.training.support import ON_BOTH, counter, numbers, run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    trained(made := tmp_path_factory.mktemp("run"))
    return made


def test_any_number_of_examples_in_any_form(folder):
    predictor, logits = ek.Predictor(folder, batch_size=5), dense(support.checkpoint(folder), X)
    for count in (0, 1, 5, 12):
        protos = [tf.train.Example.FromString(example(inputs=x)) for x in X[:count]]
        for inputs in (X[:count], X[:count].tolist(), {"inputs": X[:count], "id": 1}, protos):
            assert_allclose(predictor(inputs)["logits"], logits[:count], atol=1e-5)
    assert set(predictor(X)["classes"]) <= {"=cat", "007", "żółw"}


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (X[0], r"shape \[3\], and the model takes \[N, 3\]"),
        ({"x": X}, "lacks 'inputs'"),
        ([[1, 2, 3], [1]], "differ in length"),
        ([["a", "b", "c"]], "do not fit the model's float32"),
        (3.0, "a single value"),
    ],
)
def test_an_input_that_does_not_fit(folder, inputs, message):
    with pytest.raises(UsageError, match=message):
        ek.Predictor(folder)(inputs)


def test_no_model_no_predictions(tmp_path, folder):
    with pytest.raises(UsageError, match="no export in"):
        ek.Predictor(tmp_path)
    with pytest.raises(UsageError, match="no checkpoint in"):
        ek.Predictor(tmp_path, counter())
    with pytest.raises(UsageError, match=r"another model.* it has no weight"):
        ek.Predictor(folder, counter())([1.0])
    with pytest.raises(UsageError, match="It has 'serving_default', 'serving_examples'"):
        ek.Predictor(folder, signature="predict")


@ON_BOTH
def test_a_model_fn_builds_one_graph_and_equals_predict(tmp_path, device):
    graphs = []

    def model_fn(features, mode, params):
        graphs.append(mode)
        return counter()(features, mode, params)

    run(tmp_path, mode="train", **device)
    estimator = ek.make_estimator(
        counter(), ek.Options(model_dir=tmp_path, train_batch_size=2, **device)
    )
    expected = [row["weight"] for row in estimator.predict(numbers)]
    predictor = ek.Predictor(tmp_path, model_fn)
    for count in (1, 3, 8):
        assert predictor(np.arange(count, dtype=float))["weight"].tolist() == expected[:count]
    run(tmp_path, mode="train", max_steps=7, **device)
    assert (predictor.reload(), predictor.reload()) == (True, False)
    assert (predictor([0.0])["weight"], graphs) == ([7], ["infer"])


def test_threads_call_while_it_reloads_and_a_bad_export_changes_nothing(tmp_path):
    run(tmp_path, mode="train", max_steps=1)
    predictor = ek.Predictor(tmp_path, batch_size=1)
    run(tmp_path, mode="train", max_steps=2)

    def call_until_reloaded(count):
        while (weights := set(predictor(np.zeros(count))["weight"])) != {2}:
            assert weights == {1}
        return len(predictor(np.zeros(count))["weight"])

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        sizes = pool.map(call_until_reloaded, [3, 4, 5])
        assert predictor.reload()
        assert list(sizes) == [3, 4, 5]
    (broken := tmp_path / "export/99999999999").mkdir()
    (broken / "saved_model.pb").write_bytes(b"half")
    with pytest.raises(UsageError, match="Cannot load the export"):
        predictor.reload()
    assert predictor([0.0])["weight"] == [2]


def test_a_stock_export_frozen_at_one_batch_size(tmp_path):
    estimator = support.stock_estimator(counter(), tmp_path, "cpu", 2).train(numbers, steps=3)

    def receiver():
        x = tf.placeholder(tf.float32, [4])
        return tf.estimator.export.TensorServingInputReceiver(x, x)

    path = estimator.export_saved_model(str(tmp_path / "frozen"), receiver)
    for predictor in (ek.Predictor(path), ek.Predictor(tmp_path / "frozen")):
        assert predictor(np.zeros(7))["weight"].tolist() == [3] * 7


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            lambda x, params: tf.reshape(tf.stack([x, -x], 1), [-1]),
            [0, 0, 1, -1, 2, -2, 3, -3, 4, -4],
        ),
        (lambda x, params: x + tf.zeros([4]), range(5)),
        (lambda x, params: tf.squeeze(tf.reshape(x, [params["batch_size"], 1])), range(5)),
    ],
    ids=["two rows each", "a hidden batch size", "squeezed"],
)
def test_no_output_is_cut_or_lost(folder, output, expected):
    def model_fn(features, mode, params):
        return tf.estimator.EstimatorSpec(mode, {"x": features + 0, "y": output(features, params)})

    predictor = ek.Predictor(folder, model_fn, params={"batch_size": 4}, batch_size=3)
    assert predictor(np.arange(5.0))["y"].tolist() == list(expected)


def recurrent(features, mode, params):
    joined = tf.concat([features["x"], features["h"]], axis=1)
    state = tf.layers.dense(tf.reshape(joined, [params["batch_size"], 5]), 2, tf.tanh)
    step = tf.train.get_global_step().assign_add(1)
    return tf.estimator.EstimatorSpec(mode, {"next": state}, tf.reduce_sum(state), step)


def test_an_input_may_be_passed_through_as_an_output(tmp_path):
    def model_fn(features, mode):
        step = tf.train.get_global_step().assign_add(1) if mode == "train" else None
        outputs = {"key": features, "twice": features * 2}
        return tf.estimator.tpu.TPUEstimatorSpec(mode, outputs, tf.reduce_mean(features), step)

    run(tmp_path, model_fn, mode="train")
    answer = ek.Predictor(tmp_path, model_fn)([1.0, 3.0])
    assert (answer["key"].tolist(), answer["twice"].tolist()) == ([1, 3], [2, 6])


@pytest.mark.parametrize("from_export", [False, True])
def test_state_is_carried_from_call_to_call(tmp_path, from_export):
    def train_fn(params):
        return tf.data.Dataset.from_tensors({"x": X[:2], "h": X[:2, :2]}).repeat()

    run(tmp_path, recurrent, train_fn, mode="train")
    specs = {"x": tf.TensorSpec([None, 3]), "h": tf.TensorSpec([None, 2])}
    source = {} if from_export else {"model_fn": recurrent, "features": specs}
    predictor = ek.Predictor(tmp_path, **source, state={"h": "next"})
    state, weights = np.zeros((3, 2)), support.checkpoint(tmp_path)
    for turn, x in enumerate(X.reshape(4, 3, 3)):
        if turn == 2:
            predictor.reset([1])
            state[1] = 0
        state = np.tanh(dense(weights, np.hstack([x, state])))
        assert_allclose(predictor(x)["next"], state, atol=1e-5)
    assert_allclose(predictor.state["h"], state, atol=1e-5)
    with pytest.raises(UsageError, match="state has 3 rows, and this call 1"):
        predictor(X[:1])
    given = np.tanh(dense(weights, np.hstack([X[:1], [[1, 2]]])))
    assert_allclose(predictor({"x": X[:1], "h": [[1, 2]]})["next"], given, atol=1e-5)
    predictor.reset()
    assert predictor.state == {}
