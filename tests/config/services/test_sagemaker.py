"""SageMaker's variables and arguments, on a copy of its folders."""

import json
import shlex

import pytest

import estimator_kit as ek
from estimator_kit.config import flags
from tests.config.services.support import result_in, write_table

UNASKED = ["--model_dir", "s3://bucket/job/model"]


def container(base, **channels):
    for name, rows in channels.items():
        write_table(base / "input/data" / name / "part.csv", rows)
    folders = {
        "SM_MODEL_DIR": "model",
        "SM_OUTPUT_DIR": "output",
        "SM_OUTPUT_DATA_DIR": "output/data",
    }
    folders |= {f"SM_CHANNEL_{name.upper()}": f"input/data/{name}" for name in channels}
    hosts = {"SM_HOSTS": '["algo-1"]', "SM_CURRENT_HOST": "algo-1"}
    return {name: f"{base}/{folder}" for name, folder in folders.items()} | hosts


@pytest.mark.parametrize("run", ["checkpoints", "output/data"])
def test_a_job_leaves_a_numbered_export_in_the_model_folder(tmp_path, launch, run):
    (tmp_path / run).mkdir(parents=True)
    hyperparameters = ["--max_steps", "4", "--use_tpu", "False", "--train_batch_size", ""]
    hyperparameters += [
        "--schedule",
        "piecewise",
        "--boundaries",
        "[1, 2]",
        "--rates",
        "[0.1, 0.2]",
    ]
    environment = container(tmp_path, train=40, validation=9, test=3)
    code, said = launch(environment, *hyperparameters, *UNASKED)
    assert code == 0, said
    assert said.startswith(f"Detected SageMaker\n  --model-dir={tmp_path / run}")
    (export,) = (tmp_path / "model").iterdir()
    result = result_in(tmp_path / run)
    assert (export.name.isdigit(), result["export_dir"]) == (True, str(export))
    assert result["metrics"]["examples"] == 9
    assert ek.Predictor(export)({"x": [1.0, -1.0]})["class_ids"].size == 2
    assert not (tmp_path / "output/failure").exists()


@pytest.mark.parametrize(
    ("channels", "arguments", "expected"),
    [
        ({"training": 1, "testing": 1}, [], ("training", "testing")),
        ({"pictures": 1, "model": 1}, [], ("pictures", None)),
        ({"train": 1, "val": 1, "test": 1}, ["--mode", "eval"], ("train", "test")),
        ({"a": 1, "b": 1, "eval": 1}, ["--train_data", "x/mine"], ("mine", "eval")),
    ],
)
def test_channels_go_by_their_names(tmp_path, monkeypatch, channels, arguments, expected):
    for name, value in container(tmp_path, **channels).items():
        monkeypatch.setenv(name, value)
    options = flags.parse(arguments, "train")
    chosen = (options.train_data, options.eval_data)
    assert tuple(each and each.rpartition("/")[2] for each in chosen) == expected


@pytest.mark.parametrize(
    ("channels", "arguments", "reason"),
    [
        ({"a": 1, "b": 1}, [], "None of the channels a, b is named train."),
        ({}, ["--max_steps", "many"], "--max-steps must be a whole number"),
        (
            {},
            ["--export_dir", "s3://bucket"],
            "TensorFlow cannot write to s3://. Give --export-dir",
        ),
    ],
)
def test_a_mistake_reaches_the_failure_file(tmp_path, launch, channels, arguments, reason):
    assert launch(container(tmp_path, **channels), *arguments, *UNASKED)[0] == 2
    assert (tmp_path / "output/failure").read_text().startswith(reason)


STORED = {
    "features": ["age", "Smith, J.", "it's"],
    "freeze": "^dense_\\d (a|b)",
    "max_steps": 7,
    "model_dir": "s3://bucket/job/model",
    "save_at_steps": [1, 2],
    "seed": None,
    "staircase": "None",
    "use_tpu": None,
    "verbose": True,
}
PRINTED = [
    x for key, value in STORED.items() for x in (f"--{key}", "" if value is None else str(value))
]


@pytest.mark.parametrize(
    "arguments",
    [
        PRINTED,
        " ".join(PRINTED).split(),
        shlex.split(shlex.join(PRINTED).replace("'", "").replace('"', "")),
        [],
    ],
    ids=["quoted", "in pieces", "through a shell", "by a wrapper that passes none"],
)
def test_hyperparameters_come_from_the_variable(monkeypatch, arguments):
    monkeypatch.setenv("SM_HPS", json.dumps(STORED))
    wanted = {key: STORED[key] for key in ("features", "freeze", "max_steps", "save_at_steps")}
    assert flags.parse(arguments, "train") == ek.Options(**wanted, verbose=True)


def test_an_unknown_hyperparameter_is_refused(monkeypatch):
    monkeypatch.setenv("SM_HPS", json.dumps({"theirs": [3, -4]}))
    with pytest.raises(ek.UsageError, match="Unknown flag --theirs"):
        flags.parse(["--theirs", "[3,", "-4]"], "train")


@pytest.mark.parametrize("own", [["--max_steps", "3"], ["--max-steps=3"]])
def test_a_wrappers_own_flag_wins_over_the_variable(monkeypatch, own):
    monkeypatch.setenv("SM_HPS", json.dumps({"max_steps": 7, "lr": 0.1}))
    assert flags.parse(own, "train").max_steps == 3


def test_a_crash_reaches_the_failure_file_with_its_cause_first(tmp_path, launch):
    (tmp_path / "crashing.py").write_text("def model_fn(features):\n    return 1 / 0")
    with pytest.raises(ZeroDivisionError):
        launch(container(tmp_path), "--model_fn", f"{tmp_path}/crashing.py:model_fn")
    reason = (tmp_path / "output/failure").read_text()
    assert reason.startswith("ZeroDivisionError: division by zero\n")
    assert "crashing.py" in reason


def test_elsewhere_an_s3_directory_is_refused(launch):
    code, said = launch({}, *UNASKED)
    assert (code, "cannot write to s3://" in said) == (2, True)
