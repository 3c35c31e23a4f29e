"""The train command on each kind of data."""

import json
import sys

import numpy as np
import pytest
import tensorflow as tf
from sklearn import metrics

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import train
from input_fns.base import data_source
from tests import support
from tests.input_fns.support import encoded, example, numbered_records, write, write_records

TPU = ["--use-tpu", "--tpu=virtual://4/hosts=2"]
ON_BOTH = pytest.mark.parametrize("device", [[], TPU], ids=["cpu", "tpu"])
TABLE = ["--train-data=train.csv", "--eval-data=test.csv", "--label-column=Kind of pet"]

OWN_CODE = """
import tensorflow.compat.v1 as tf

def pairs():
    rows = tf.data.Dataset.range(37).filter(lambda i: True)
    return rows.map(lambda i: {"x": [tf.cast(i % 3, tf.float32)], "label": i % 3 + 1})

def from_zero(features, labels):
    return features, labels - 1

def model_fn(features, labels, mode, params):
    outputs = tf.layers.dense(features["inputs"], 1)
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, {"outputs": outputs})
    loss = tf.reduce_mean(features["example_weight"]) + 0 * tf.reduce_sum(outputs)
    step = tf.train.get_global_step().assign_add(1)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)
"""


def pets(count, seed):
    random = np.random.default_rng(seed)
    mass = random.normal(5000, 1000, count).round(1)
    town = random.choice(["Köln", "São Paulo"], count)
    kind = np.where((mass > 5000) == (town == "Köln"), "cat", "dog")
    return {
        "Mass (g)": mass,
        "home town": town,
        "w": random.integers(0, 4, count),
        "Kind of pet": kind,
    }


def write_table(path, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    write(path, "\ufeff" + "".join(";".join(map(str, x)).replace(".", ",") + "\r\n" for x in rows))


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_table(tmp_path / "train.csv", pets(400, seed=0))
    write_table(tmp_path / "test.csv", pets(101, seed=1))
    write(tmp_path / "own.py", OWN_CODE)
    yield
    sys.modules.pop("own", None)
    tf.compat.v1.summary.FileWriterCache.clear()


def run(*flags):
    assert train.main(["--model-dir=run", "--seed=0", *flags]) == 0
    with open("run/result.json") as file:
        return json.load(file)


def predicted(result, columns):
    serve = tf.saved_model.load(result["export_dir"]).signatures["serving_default"]
    raw = {"Mass (g)": np.float32(columns["Mass (g)"]), "home town": columns["home town"]}
    return serve(**{name: tf.constant(x) for name, x in raw.items()})["probabilities"].numpy()


@ON_BOTH
def test_a_table_trains_and_its_export_takes_raw_columns(device):
    result = run(*TABLE, "--weight-column=w", "--num-epochs=5", *device)
    assert (result["global_step"], result["metrics"]["examples"]) == (5 * 400 / 16, 101)
    test = pets(101, seed=1)
    truth, probabilities = test["Kind of pet"] == "dog", predicted(result, test)
    accuracy = metrics.accuracy_score(truth, probabilities.argmax(1), sample_weight=test["w"])
    loss = metrics.log_loss(truth, probabilities, sample_weight=test["w"])
    assert result["metrics"]["accuracy"] == pytest.approx(accuracy)
    assert result["metrics"]["loss"] == pytest.approx(loss, rel=1e-4)
    assert accuracy > 0.9
    assert input_fns.open_source("test.csv", like=result["export_dir"]).classes == ["cat", "dog"]


def test_a_run_keeps_its_encoding_when_the_data_changes(tmp_path, capsys):
    first = run(*TABLE, "--ignore-features=w", "--num-epochs=1")
    stored = (tmp_path / "run/data.json").read_text()
    write_table(tmp_path / "train.csv", pets(50, seed=2))
    assert run("--mode=eval")["metrics"] == first["metrics"]
    assert run("--config=run/config.yaml", "--max-steps=30")["global_step"] == 30
    assert (tmp_path / "run/data.json").read_text() == stored
    assert train.main(["--config=run/config.yaml", "--ignore-features=home town"]) == 2
    assert "--ignore-features is home town, but was w" in capsys.readouterr().err


def test_the_driver_encodes_evaluation_data_like_the_training_data(caplog):
    expected = run(*TABLE, "--max-steps=20")["metrics"]
    train_fn, eval_fn = (
        input_fns.input_fn_builder(
            input_fns.open_source(path, label_column="Kind of pet"), training=path == "train.csv"
        )
        for path in ("train.csv", "test.csv")
    )
    model_fn = model_fns.model_fn_builder(
        model_fns.networks.mlp, model_fns.Classification(2), model_fns.optimizers.adam(1e-3)
    )
    options = ek.Options(model_dir="python", max_steps=20, seed=0)
    assert ek.train_and_evaluate(model_fn, train_fn, eval_fn, options).metrics == expected
    assert "like=" not in caplog.text


def test_an_own_model_fn_gets_the_weights():
    result = run(
        *TABLE,
        "--weight-column=w",
        "--model-fn=own:model_fn",
        "--max-steps=1",
        "--eval-batch-size=101",
    )
    assert result["metrics"]["loss"] == pytest.approx(pets(101, seed=1)["w"].mean())
    assert result["export_dir"]


def test_records_resume_to_the_same_weights_on_another_device(tmp_path):
    for shard in range(3):
        write_records(f"a-0000{shard}-of-00003", numbered_records(range(shard, 40, 3)), "GZIP")
    flags = ["--train-data=a@3", "--eval-data=a@3", "--optimizer=sgd"]
    assert run(*flags, "--max-steps=7")["metrics"]["examples"] == 40
    (tmp_path / "run").rename("whole")
    tf.compat.v1.summary.FileWriterCache.clear()
    run(*flags, "--max-steps=3")
    run(*flags, "--max-steps=7", *TPU)
    support.assert_same_checkpoints("whole", "run")


def test_an_image_folder_in_a_bucket():
    for i in range(10):
        pixels = np.full((20 + i, 20, 3), 200 * (i % 2), np.uint8)
        write(f"ram://pets/{['dark', 'light'][i % 2]}/{i}.JPG", encoded(pixels, "JPEG"))
    data = ["--train-data=ram://pets", "--eval-data=ram://pets"]
    result = run(*data, "--image-size=16", "--max-steps=60", *TPU)
    assert (result["metrics"]["accuracy"], result["metrics"]["examples"]) == (1, 10)


def test_a_dataset_factory_with_a_preprocess_function():
    data = ["--train-data=own:pairs", "--eval-data=own.py:pairs", "--preprocess=own:from_zero"]
    result = run(*data, "--num-classes=3", "--num-epochs=40", "--learning-rate=0.01", *TPU)
    assert (result["metrics"]["accuracy"], result["metrics"]["examples"]) == (1, 37)
    assert result["global_step"] == 93


@ON_BOTH
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (example(x=[1, 2], label=0), "a, record 1,501: 'x' has 2"),
        (example(x=1, label=3), "a, record 1,501 has the label 3"),
    ],
    ids=["shape", "label"],
)
def test_a_bad_record_met_in_training_is_found(monkeypatch, capsys, device, bad, message):
    monkeypatch.setattr(data_source, "MAX_CHECKED_BYTES", 0)
    write_records("a", [*numbered_records(range(1500)), bad])
    assert train.main(["--model-dir=run", "--train-data=a", "--num-classes=3", *device]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([TABLE[0]], "train.csv (400 examples) has no labels. Name them with --label-column"),
        ([TABLE[0], "--label-column=w", "--num-classes=3"], "train.csv, line "),
        ([TABLE[0], "--label-column=Mass (g)", "--head=classification"], "whole-number label"),
        ([*TABLE, "--eval-data=own:pairs"], "Give data of one kind"),
        ([*TABLE, "--image-size=8"], "--image-size means nothing for train.csv"),
        (["--train-data=own.py"], "Cannot tell the format of own.py"),
        (["--train-data=."], "holds training and evaluation data"),
        (["--train-data=*.tfrecord"], "No file matches"),
        (["--label-column=y"], "is for --train-data"),
        (["--num-epochs=1", "--max-steps=5"], "not both"),
        (["--num-epochs=1", "--input-fn=own:pairs"], "Give --max-steps"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_gets_one_message_and_nothing_is_written(tmp_path, capsys, flags, message):
    assert train.main(["--model-dir=run", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.glob("run*"))


def test_awkward_column_names_give_an_export_that_loads():
    write("./a.csv", "class,Price ($),Price (%),self,label\n1,2,3,4,0\n2,3,4,5,1\n")
    export = run("--train-data=a.csv", "--max-steps=1")["export_dir"]
    inputs = dict.fromkeys(["class_", "Price ($)", "Price (%)_", "self_"], tf.ones([2]))
    assert (
        tf.saved_model.load(export).signatures["serving_default"](**inputs)["logits"].shape[0] == 2
    )


def test_a_resumed_run_keeps_its_drawn_order_and_needs_its_preprocess(tmp_path, capsys):
    flags = ["--model-dir=run", "--train-data=own:pairs", "--preprocess=own:from_zero"]
    stored = []
    for steps in (1, 2):
        assert train.main([*flags, f"--max-steps={steps}"]) == 0
        stored.append(json.loads((tmp_path / "run/data.json").read_text())["shuffle_seed"])
    assert stored[0] == stored[1]
    assert train.main(flags[:2]) == 2
    assert "trained with --preprocess (from_zero)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train-data=nan.npz"], "nan.npz, row 5 has a value in 'inputs' that is NaN"),
        (["--train-data=nan.npz", *TPU], "nan.npz, row 5 has a value"),
        (["--train-data=ok.npz", "--eval-data=nan.npz"], "nan.npz, row 5 has a value"),
        (
            ["--train-data=ok.npz", "--preprocess=own:from_zero"],
            "after preprocess, has the label -1",
        ),
    ],
)
def test_values_that_break_the_model_are_traced_to_their_row(capsys, flags, message):
    x = np.ones((8, 2))
    np.savez("ok.npz", x=x, y=np.arange(8) % 2)
    x[5, 1] = np.nan
    np.savez("nan.npz", x=x, y=np.arange(8) % 2)
    assert train.main(["--model-dir=run", "--max-steps=2", *flags]) == 2
    assert message in capsys.readouterr().err
