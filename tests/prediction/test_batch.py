"""The predict command."""

import csv
import json
import os
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import estimator_kit as ek
import model_fns
from estimator_kit import predict, train
from tests import support
from tests.input_fns.support import RANDOM_PIXELS, encoded, example, write, write_records
from tests.serving.support import X, dense, trained
from tests.training.support import counter, run

TABLE = "id,age,town,label\n" + "".join(
    f"{n},{n % 7},{'ab'[n % 2]},{['=cat', 'dog', 'żółw'][n % 3]}\n" for n in range(12)
)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def table_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    data = [f"--train-data={write(folder / 'a.csv', TABLE)}", "--ignore-features=id"]
    flags = [f"--model-dir={folder}/run", "--max-steps=4", "--save-checkpoints-steps=2"]
    assert train.main([*flags, *data]) == 0
    return folder / "run"


def predicted(model, data, *flags):
    assert predict.main([f"--model-dir={model}", f"--data={data}", "--output=o.jsonl", *flags]) == 0
    with open("o.jsonl", encoding="utf-8") as file:
        lines = [json.loads(line) for line in file]
    assert [line["index"] for line in lines] == list(range(len(lines)))
    return {name: [line[name] for line in lines] for name in lines[0]}


def test_a_table_in_another_layout_with_empty_labels(table_model):
    write("./new.csv", "label;town;age;id\n;b;1,5;=1+1\nhorse;z;;007\n;a;3;x\n")
    found = predicted(table_model, "new.csv", "--keep_columns", "id", "--batch-size=2")
    expected = ek.Predictor(table_model)({"age": [1.5, np.nan, 3], "town": list("bza")})
    assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-6)
    assert (found["id"], found["classes"]) == (["=1+1", "007", "x"], expected["classes"].tolist())

    flags = ["--data=new.csv", "--keep-columns=id", "--outputs=probabilities", "--output=o.csv"]
    assert predict.main([f"--model-dir={table_model}", *flags]) == 0
    with open("o.csv", encoding="utf-8-sig", newline="") as file:
        header, *lines = csv.reader(file)
    assert header == [
        "index",
        "line",
        "id",
        *(f"probabilities/{x}" for x in ("=cat", "dog", "żółw")),
    ]
    assert [line[1:3] for line in lines] == [["2", "'=1+1"], ["3", "'007"], ["4", "x"]]
    assert_allclose(np.float32([x[3:] for x in lines]), expected["probabilities"], atol=1e-6)


def test_a_bad_row_costs_no_earlier_output_or_is_skipped(table_model, capsys):
    write("./new.csv", "age,town\n1,a\nold,b\n3,a\n")
    write("./o.jsonl", "earlier")
    assert predict.main([f"--model-dir={table_model}", "--data=new.csv", "--output=o.jsonl"]) == 2
    assert "new.csv, line 3" in capsys.readouterr().err
    assert (sorted(os.listdir()), os.path.getsize("o.jsonl")) == (["new.csv", "o.jsonl"], 7)
    assert predicted(table_model, "new.csv", "--skip-bad-records", "--keep-columns=age")["age"] == [
        "1",
        "3",
    ]


def test_a_checkpoint_without_an_export_goes_to_stdout(table_model, capfd):
    write("./new.csv", "age,town\n1,a\n")
    before = sorted(table_model.rglob("*"))
    assert predict.main([f"--model-dir={table_model}", "--data=new.csv", "--checkpoint=2"]) == 0
    (line,) = capfd.readouterr().out.splitlines()
    assert sorted(table_model.rglob("*")) == before
    weights, ages = support.checkpoint(table_model / "model.ckpt-2"), np.arange(12) % 7
    x = np.array([(1 - ages.mean()) / ages.std(), 1, 0])
    for layer in ("dense", "dense_1", "dense_2"):
        logits = x @ weights[f"{layer}/kernel"] + weights[f"{layer}/bias"]
        x = np.maximum(logits, 0)
    assert_allclose(json.loads(line)["logits"], logits, atol=1e-5)


def test_arrays_and_records_in_order():
    records = [example(x=x, label=n % 3, locus=b"chr%d" % n) for n, x in enumerate(X)]
    trained("run", write_records("a.tfrecord", records), preprocess=lambda x: x * 2)
    logits = dense(support.checkpoint("run"), 2 * X)
    found = predicted("run", "a.tfrecord", "--keep-columns=locus,label", "--batch-size=5")
    assert_allclose(found["logits"], logits, atol=1e-5)
    assert (found["locus"][11], found["label"][:4]) == ("chr11", [0, 1, 2, 0])
    np.save("a.npy", X)
    assert_allclose(predicted("run", "a.npy", "--limit=7")["logits"], logits[:7], atol=1e-5)


def test_images_are_named_by_their_files():
    for number, pixels in enumerate(RANDOM_PIXELS[:3]):
        write(f"train/{number}/a.png", encoded(pixels))
        write(f"new/{'xy'[number % 2]}/{number}.png", encoded(pixels))
    write("new/z.png", encoded(RANDOM_PIXELS[3]))
    found = predicted(trained("run", "train"), "new")
    assert found["file"] == ["new/x/0.png", "new/x/2.png", "new/y/1.png", "new/z.png"]
    assert predicted("run", "new", "--limit=2")["file"] == found["file"][:2]
    write("./a-images-idx3-ubyte", support.idx_bytes(RANDOM_PIXELS[[0, 2, 1, 3]]))
    assert_allclose(predicted("run", "a-images-idx3-ubyte")["logits"], found["logits"], atol=1e-5)
    expected = dense(support.checkpoint("run"), RANDOM_PIXELS[[0, 2, 1, 3]] / 255)
    assert_allclose(found["logits"], expected, atol=1e-4)


def test_each_line_of_text_gets_a_row_blank_ones_too():
    write("./a.txt", "one\n\n=two\n")
    trained(
        "run", "a.txt", model_fns.networks.transformer_lm, model_fns.TokenSequence(259), max_steps=1
    )
    found = predicted("run", "a.txt", "--outputs=class_ids")
    assert found["text"] == ["one", "", "=two"]
    assert found["class_ids"] == ek.Predictor("run")(found["text"])["class_ids"].tolist()


def test_an_export_of_an_own_input_fn_takes_tables_and_records_by_name(capsys):
    run("run", counter(), mode="train")
    write("./a.csv", "inputs,other\n1,a\n2,b\n")
    write_records("a.tfrecord", [example(inputs=1.0)] * 3)
    assert predicted("run", "a.csv")["weight"] == [6, 6]
    assert predicted("run", "a.tfrecord")["weight"] == [6, 6, 6]
    write_records("b.tfrecord", [example(inputs=x, id=n) for n, x in enumerate([1.0, 1, 1.0])])
    assert predict.main(["--model-dir=run", "--data=b.tfrecord"]) == 2
    assert re.search("b.tfrecord, example 2: .* Data types don't match", capsys.readouterr().err)
    assert predicted("run", "b.tfrecord", "--skip-bad-records", "--keep-columns=id")["id"] == [0, 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model-dir=."], "no checkpoint in ."),
        (["--model-dir=nowhere"], "no folder nowhere"),
        (["--outputs=logit"], "It has 'class_ids', 'classes', 'logits'"),
        (["--keep-columns=idd"], "Did you mean 'id'"),
        (["--output=./a.csv"], "would replace the data"),
        (["--output=o.xlsx"], "should end in .jsonl or .csv"),
        (["--batch-size=0"], "a whole number from 1 up"),
    ],
)
def test_mistakes(table_model, capsys, flags, message):
    write("./a.csv", TABLE)
    assert predict.main([f"--model-dir={table_model}", "--data=a.csv", *flags]) == 2
    assert message in capsys.readouterr().err
    assert os.listdir() == ["a.csv"]
