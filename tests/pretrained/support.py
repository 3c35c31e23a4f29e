import csv
import json
import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import model_fns
from estimator_kit import predict, train
from tests import support

DEVICES = [
    "cpu",
    "virtual://2",
    pytest.param(
        "pjrt://cpu:2", marks=[support.needs_pjrt, pytest.mark.large, pytest.mark.exhaustive]
    ),
]


def fixture(name):
    return json.loads((pathlib.Path(__file__).parent / "fixtures" / f"{name}.json").read_text())


def write_csv(path, header, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


def on(device):
    return [] if device == "cpu" else ["--use-tpu", f"--tpu={device}"]


def trained(*flags, run="run"):
    """Returns the run's metrics."""
    assert train.main([*flags, f"--model-dir={run}", "--seed=1"]) == 0
    return json.loads(pathlib.Path(run, "result.json").read_text())["metrics"]


def refusal(capsys, *flags):
    capsys.readouterr()
    assert train.main([*flags, "--model-dir=refused"]) == 2
    assert not list(pathlib.Path("refused").glob("*.index"))
    message = capsys.readouterr().err
    assert "Traceback" not in message
    return message


def predicted(data, run="run"):
    assert predict.main([f"--model-dir={run}", f"--data={data}", "--output=rows.jsonl"]) == 0
    return list(map(json.loads, pathlib.Path("rows.jsonl").read_text("utf-8").splitlines()))


def untrained_logits(network, classes, pretrained, input_fn, device="cpu", **settings):
    """Predicts without a checkpoint, from a stock TPUEstimator."""
    model_fn = model_fns.model_fn_builder(
        network,
        model_fns.Classification(classes),
        lambda: tf.train.GradientDescentOptimizer(0),
        pretrained=pretrained,
        **settings,
    )
    estimator = support.stock_estimator(model_fn, "untrained", device, batch_size=2)
    return np.array([each["logits"] for each in estimator.predict(input_fn)])
