"""One table without a header, with dates and vectors, through the commands."""

import json

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import estimator_kit as ek
from estimator_kit import predict, train

DATA = ["--train-data=visits.data", "--column-names=day,place,label"]


@pytest.fixture
def visits(tmp_path, monkeypatch):
    """Days, of which the label marks the weekends."""
    monkeypatch.chdir(tmp_path)
    days = pd.date_range("2024-01-01", periods=300)
    places = np.random.default_rng(0).normal(size=(300, 2)).round(2).tolist()
    frame = pd.DataFrame({"day": days, "place": places, "label": days.weekday >= 5})
    frame.to_csv("visits.data", index=False, header=False, date_format="%d/%m/%Y")
    return frame


def metrics(*flags):
    assert train.main(["--model-dir=run", *flags]) == 0
    with open("run/result.json") as file:
        return json.load(file)["metrics"]


def test_a_run_keeps_its_split_and_predicts_later_days(visits, capsys):
    first = metrics(*DATA, "--eval-fraction=0.2", "--max-steps=5", "--seed=0")
    assert 40 < first["examples"] < 80
    resumed = metrics(*DATA, "--max-steps=150", "--seed=1")
    printed = capsys.readouterr().out
    assert "Holding out 0.2 of the data as before" in printed
    assert printed.count(f"part of visits.data ({300 - first['examples']:.0f} examples)") == 2
    assert (resumed["examples"], resumed["accuracy"]) == (first["examples"], 1)
    assert metrics("--mode=eval") == pytest.approx(resumed)
    assert metrics("--mode=eval", "--eval-data=visits.data")["examples"] == 300
    for flags, message in [
        (["--eval-fraction=0.1"], "--eval-fraction is 0.1, but was 0.2"),
        (["--eval-fraction=0.2", "--eval-data=visits.data"], "not both"),
    ]:
        assert train.main(["--model-dir=run", *DATA, *flags]) == 2
        assert message in capsys.readouterr().err

    later = visits[:14].assign(day=pd.date_range("2024-11-04", periods=14))  # A Monday too.
    answer = ek.Predictor("run")(later)
    assert answer["class_ids"].ravel().tolist() == later.label.tolist()
    unclear = later[:9].drop(columns="label")
    unclear.to_csv("later.data", index=False, header=False, date_format="%d/%m/%Y")
    assert predict.main(["--model-dir=run", "--data=later.data", "--output=rows.jsonl"]) == 0
    rows = pd.read_json("rows.jsonl", lines=True)
    assert_allclose(rows.probabilities.tolist(), answer["probabilities"][:9], atol=1e-5)
    serve = tf.saved_model.load(ek.Predictor("run").path).signatures["serving_default"]
    served = serve(
        day=tf.constant(later.day.astype(str).tolist()), place=tf.constant(later.place.tolist())
    )
    assert_allclose(served["probabilities"], answer["probabilities"], atol=1e-5)
