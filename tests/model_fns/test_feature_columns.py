"""Feature columns in the builders, against the canned Estimators."""

import functools
import json
import pathlib

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import UsageError, check, predict, train
from model_fns import networks, optimizers
from tests import support

fc = tf.feature_column
_random = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "age": _random.integers(18, 80, 44),
        "town": _random.choice(["Bern", "Oslo", "Köln", "Rome", ""], 44),
        "job": _random.choice([f"job{number}" for number in range(9)], 44),
        "shop": _random.integers(0, 6, 44),
        "tags": _random.choice(["a|b", "c", "", "b|c|d"], 44),
        "label": _random.integers(0, 2, 44),
    }
)
TAGS = [[tag for tag in cell.split("|") if tag] for cell in ROWS.tags]


def columns(shared=fc.shared_embeddings):
    age = fc.numeric_column("age", normalizer_fn=lambda x: (tf.cast(x, tf.float32) - 50) / 20)
    ages = fc.bucketized_column(fc.numeric_column("age"), [30, 50])
    town = fc.categorical_column_with_vocabulary_list("town", ["Bern", "Oslo", "Köln"])
    job = fc.categorical_column_with_hash_bucket("job", 20)
    shop = fc.categorical_column_with_identity("shop", 6)
    tags = fc.categorical_column_with_hash_bucket("tags", 20)
    crosses = [fc.crossed_column([ages, "job"], 30_000), fc.crossed_column([town, "tags"], 30)]
    embedded = [fc.embedding_column(tags, 3, "sqrtn", max_norm=0.5), fc.embedding_column(town, 2)]
    with tf.Graph().as_default():
        embedded += shared([job, tags], 2) if shared else []
    indicators = [fc.indicator_column(shop), fc.indicator_column(tags)]
    return {"linear": [age, ages, town, tags, *crosses], "dnn": [age, ages, *embedded, *indicators]}


def listed():
    """The columns as one list, for flags."""
    both = columns(None)
    return [*both["linear"][1:], both["dnn"][0], *both["dnn"][2:]]


def raw(params, mode):
    """A user's own input_fn, with text, a sparse feature and a last batch that is short."""
    features = {name: ROWS[name].tolist() for name in ("age", "town", "job", "shop")}
    features["tags"] = tf.ragged.constant(TAGS).to_sparse()
    rows = tf.data.Dataset.from_tensor_slices((features, ROWS.label))
    size = params.get("batch_size", 8)
    if mode == "train":
        return rows.repeat().batch(size, drop_remainder=True)
    return rows.batch(size, drop_remainder=mode == "eval")


def built(given, network=networks.wide_deep, head=None):
    if network in (networks.wide_deep, networks.mlp):
        network = functools.partial(network, hidden_units=[6, 4])
    head = head or model_fns.Binary()
    return model_fns.model_fn_builder(network, head, optimizers.adam(0.05), feature_columns=given)


def logits(model, input_fn=raw):
    return np.squeeze([row["logits"] for row in model.predict(input_fn)])


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("t.csv", index=False)


def canned(version, kind, given, folder="canned"):
    family = tf.compat.v1.estimator if version == 1 else tf.estimator
    if kind == "linear":
        return family.LinearClassifier(given["linear"], folder)
    if kind == "dnn":
        return family.DNNClassifier([6, 4], given["dnn"], folder)
    return family.DNNLinearCombinedClassifier(
        folder, given["linear"], dnn_feature_columns=given["dnn"], dnn_hidden_units=[6, 4]
    )


@pytest.mark.parametrize(("version", "kind"), [(1, "both"), (2, "both"), (2, "dnn"), (2, "linear")])
def test_a_canned_checkpoint_warm_starts_the_model_and_predicts_the_same(version, kind):
    shared = tf.compat.v1.feature_column.shared_embedding_columns
    given = columns(shared if version == 1 else fc.shared_embeddings)
    original = canned(version, kind, given).train(raw, steps=10)
    chosen = given if kind == "both" else {kind: given[kind]}
    model_fn = built(chosen, networks.mlp if kind == "dnn" else networks.wide_deep)
    model = tf.estimator.Estimator(model_fn, "ours", warm_start_from="canned")
    expected = logits(original)
    assert expected.std() > 0.01
    np.testing.assert_allclose(logits(model), expected, atol=1e-5)


def test_weighted_columns_and_vectors_are_combined_as_canned():
    ids = fc.weighted_categorical_column(fc.categorical_column_with_identity("ids", 5), "weights")
    vector = fc.numeric_column("vector", (2,))
    embedded = fc.embedding_column(ids, 3)
    dense = [embedded, fc.indicator_column(ids), fc.bucketized_column(vector, [0.0])]
    given = {"linear": [ids, vector, embedded], "dnn": dense}
    features = {
        "ids": np.argsort(_random.random((16, 5)))[:, :2],
        "weights": np.float32(_random.normal(size=(16, 2))),
        "vector": np.float32(_random.normal(size=(16, 2))),
    }

    def batches():
        return tf.data.Dataset.from_tensor_slices((features, np.arange(16) % 2)).batch(4)

    original = canned(2, "both", given).train(batches)
    model = tf.estimator.Estimator(built(given), "ours", warm_start_from="canned")
    np.testing.assert_allclose(logits(model, batches), logits(original, batches), atol=1e-5)


@pytest.mark.parametrize(
    "device",
    [
        "virtual://2",
        pytest.param("pjrt://cpu:2", marks=[support.needs_pjrt, pytest.mark.exhaustive]),
    ],
)
def test_text_features_train_on_a_tpu_as_on_a_cpu(tmp_path, device):
    given = columns()
    start = canned(2, "both", given).train(raw, steps=1).model_dir
    input_fn = input_fns.with_feature_columns(raw, given, sequence_length=3)
    results = [
        ek.train_and_evaluate(
            built(given), each, each, ek.Options(max_steps=4, init_checkpoint=start, **more)
        )
        for each, more in (
            (raw, {"model_dir": "cpu"}),
            (input_fn, {"model_dir": "tpu", "use_tpu": True, "tpu": device}),
        )
    ]
    support.assert_same_checkpoints(tmp_path / "cpu", tmp_path / "tpu", 1e-4)
    assert results[1].metrics == pytest.approx(results[0].metrics, abs=1e-3)
    rows = ROWS[["age", "town", "job", "shop"]].to_dict("list")
    rows["tags"] = [row + [""] * (3 - len(row)) for row in TAGS]
    expected = logits(tf.estimator.Estimator(built(given), "tpu"))
    np.testing.assert_allclose(ek.Predictor("tpu")(rows)["logits"], expected, atol=1e-5)


def test_a_list_that_a_tpu_would_cut_is_an_error():
    def lists(params):
        tags = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(TAGS)).repeat()
        batches = tags.ragged_batch(params["batch_size"], drop_remainder=True)
        return batches.map(lambda x: ({"tags": x}, tf.zeros([params["batch_size"]], tf.int32)))

    given = [fc.categorical_column_with_hash_bucket("tags", 20)]
    model = support.stock_estimator(built(given), "run", "virtual://2")
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=r"more values for .*tags.* than --seq"
    ):
        model.train(input_fns.with_feature_columns(lists, given), steps=1)


def test_any_other_network_gets_the_input_layer():
    def network(x, num_outputs):
        assert x.shape[1] == 1 + 3 + 3 + 2 + 6 + 20
        return tf.compat.v1.layers.dense(x, num_outputs)

    model = tf.estimator.Estimator(built(columns(None)["dnn"], network), "run").train(raw, steps=2)
    assert model.get_variable_value("dense/kernel").shape == (35, 1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (list, "no feature columns"),
        (lambda: ["age"], "'age' is no feature column"),
        (lambda: [fc.numeric_column("a"), fc.numeric_column("a")], "Two feature columns are named"),
        (lambda: {"dnn": [fc.categorical_column_with_identity("a", 2)]}, "Wrap it in an embedding"),
        (lambda: [fc.sequence_categorical_column_with_identity("a", 2)], "is a sequence column"),
        (lambda: [fc.numeric_column("size")], "need 'size', but the features are 'age'"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(UsageError, match=message):
        tf.estimator.Estimator(built(given()), "run").train(raw, steps=1)


def test_a_table_hands_its_raw_columns_to_a_canned_estimator():
    given = columns()
    original = canned(2, "both", given).train(raw, steps=5)
    source = input_fns.open_source("t.csv", feature_columns=given, list_columns="tags")
    input_fn = input_fns.input_fn_builder(source, training=True, batch_size=8)
    once = input_fns.input_fn_builder(source, training=False, batch_size=8)
    np.testing.assert_allclose(logits(original, once), logits(original), atol=1e-6)
    assert original.train(input_fn, steps=1).evaluate(once)["label/mean"] == pytest.approx(
        ROWS.label.mean()
    )


def test_from_flags_a_table_reaches_a_tpu_and_the_export_takes_its_columns(capsys):
    parts = {"linear": listed()[:5], "dnn": listed()[5:]}
    original = canned(2, "both", parts).train(raw, steps=10)
    flags = [
        "--train-data=t.csv", "--eval-data=t.csv", "--list-columns=tags", "--hidden-units=6,4",
        f"--feature-columns={__file__}:listed", "--model-dir=run",
    ]  # fmt: skip
    still = ["--init-checkpoint=canned", "--learning-rate=0", "--max-steps=1"]
    assert train.main([*flags, *still, "--use-tpu", "--tpu=virtual://2"]) == 0
    expected = logits(original)
    scores = json.loads(pathlib.Path("run/result.json").read_text())["metrics"]
    assert scores["accuracy"] == pytest.approx(np.mean((expected > 0) == ROWS.label))
    np.testing.assert_allclose(ek.Predictor("run")(ROWS)["logits"], expected, atol=1e-5)
    assert predict.main(["--model-dir=run", "--data=t.csv", "--output=p.jsonl"]) == 0
    np.testing.assert_allclose(pd.read_json("p.jsonl", lines=True).logits, expected, atol=1e-5)
    assert train.main(["--model-dir=run", "--mode=eval", "--eval-data=t.csv"]) == 0
    capsys.readouterr()
    assert check.in_this_process([*flags, "--model-dir=new", "--json", "--graphs=train"]) == 0
    assert json.loads(capsys.readouterr().out)["findings"] == []


def examples():
    return tf.data.Dataset.from_tensor_slices(ROWS.drop(columns="tags").to_dict("list"))


@pytest.mark.parametrize("kind", ["arrays", "frame", "dataset", "records"])
def test_each_kind_of_data_gives_the_columns_their_raw_features(kind):
    given = [each for part in columns(None).values() for each in part if "tags" not in each.name]
    given = list({each.name: each for each in given}.values())
    with tf.io.TFRecordWriter("t.tfrecord") as writer:
        for row in ROWS.to_dict("records"):
            example = tf.train.Example()
            for name, value in row.items():
                feature = example.features.feature[name]
                if isinstance(value, str):
                    feature.bytes_list.value.append(value.encode())
                else:
                    feature.int64_list.value.append(value)
            writer.write(example.SerializeToString())
    arrays = {name: ROWS[name].to_numpy() for name in ("age", "town", "job", "shop")}, ROWS.label
    data = {"arrays": arrays, "frame": ROWS, "dataset": examples}
    input_fn = functools.partial(
        input_fns.input_fn_builder, data.get(kind, "t.tfrecord"), feature_columns=given
    )
    options = ek.Options(model_dir="run", max_steps=3, use_tpu=True, tpu="virtual://2")
    result = ek.train_and_evaluate(
        built(given), input_fn(training=True), input_fn(training=False), options
    )
    expected = logits(tf.estimator.Estimator(built(given), "run"))
    losses = np.logaddexp(0, np.where(ROWS.label, -expected, expected))
    assert result.metrics["loss"] == pytest.approx(losses.mean(), rel=1e-5)
    np.testing.assert_allclose(ek.Predictor("run")(arrays[0])["logits"], expected, atol=1e-5)


def test_a_tables_missing_and_wrong_cells():
    pathlib.Path("m.csv").write_text("Size;Shop;v;label\n1,5;3;[1, 2];0\n;;[3, 4];1\n")
    shop, vector = fc.categorical_column_with_identity("shop", 6), fc.numeric_column("v", 2)
    given = [fc.numeric_column("size", default_value=-1), shop, vector]
    input_fn = input_fns.input_fn_builder("m.csv", training=False, feature_columns=given)
    features, _ = next(input_fn({"batch_size": 2}).as_numpy_iterator())
    found = [features[name].tolist() for name in ("size", "shop", "v")]
    assert found == [[[1.5], [-1]], [[3], [-1]], [[1, 2], [3, 4]]]
    with pytest.raises(UsageError, match=r"m\.csv, line 3: 'size' is missing\..* default_value"):
        input_fns.open_source("m.csv", feature_columns=[fc.numeric_column("size")])
    with pytest.raises(UsageError, match=r"line 2: 'size' is '1,5', and .* takes whole numbers"):
        input_fns.open_source(
            "m.csv", feature_columns=[fc.categorical_column_with_identity("size", 6)]
        )


def test_from_flags_a_users_input_fn_reaches_a_tpu():
    flags = [f"--input-fn={__file__}:raw", f"--feature-columns={__file__}:listed", "--seed=0"]
    on_a_tpu = ["--sequence-length=3", "--use-tpu", "--tpu=virtual://2"]
    assert train.main([*flags, *on_a_tpu, "--max-steps=2", "--model-dir=run"]) == 0
    assert support.checkpoint(pathlib.Path("run"))["dnn/logits/kernel"].shape == (64, 1)


def test_a_cross_takes_a_tables_whole_numbers_as_such():
    given = [fc.crossed_column(["shop", "age", "job"], 500), fc.numeric_column("age")]
    original = tf.estimator.LinearClassifier(given, "canned", weight_column="w")
    source = input_fns.open_source(ROWS.assign(w=2.0), feature_columns=given, weight_column="w")
    original.train(input_fns.input_fn_builder(source, training=True, batch_size=44), steps=3)
    once = input_fns.input_fn_builder(source, training=False, batch_size=8)
    np.testing.assert_allclose(logits(original, once), logits(original), atol=1e-6)
