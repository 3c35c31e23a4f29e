"""Vertex AI's and AI Platform's variables, with local folders and ram:// for buckets."""

import json
import logging

import pytest
import tensorflow as tf

import estimator_kit as ek
from estimator_kit.config import flags
from estimator_kit.config.services import tuning
from tests import support
from tests.config.services.support import result_in, write_table

SHORT = ["--max-steps", 4, "--log-every-steps", 2, "--eval-every-steps", 2]


def folders(base):
    names = {"MODEL": "model", "CHECKPOINT": "checkpoints", "TENSORBOARD_LOG": "logs"}
    return {f"AIP_{name}_DIR": f"{base}/{folder}/" for name, folder in names.items()}


@pytest.fixture
def managed(tmp_path):
    counts = {"training": 40, "validation": 7, "test": 5}
    for split, count in counts.items():
        for shard in range(2):
            write_table(tmp_path / f"data/{split}-0000{shard}-of-00002", count + shard)
    uris = {f"AIP_{x.upper()}_DATA_URI": f"{tmp_path}/data/{x}-*" for x in counts}
    return {"AIP_DATA_FORMAT": "csv", **uris}


def test_a_tuning_trial_on_managed_data(tmp_path, launch, managed):
    base, metrics = tmp_path / "out/3", tmp_path / "tuner/output.metrics"
    trial = {"CLOUD_ML_TRIAL_ID": 3, "CLOUD_ML_HP_METRIC_FILE": metrics}
    code, said = launch(folders(base) | managed | trial, *SHORT, "--best_metric", "loss")
    assert code == 0, said
    assert said.startswith(f"Detected Vertex AI or AI Platform\n  --model-dir={base}/checkpoints/")
    result = result_in(base / "checkpoints")
    assert (result["metrics"]["examples"], result["export_dir"]) == (15, f"{base}/model")
    assert tf.saved_model.load(f"{base}/model").signatures["serving_default"]
    for run, steps in {".": [2, 4], "eval": [2, 4]}.items():
        logged = support.scalars(base / "logs" / run, "loss")
        assert [step for step, _ in logged] == steps
        assert logged == support.scalars(base / "checkpoints" / run, "loss")

    lines = list(map(json.loads, metrics.read_text().splitlines()))
    for name in ("loss", "training/hptuning/metric"):
        reports = [line for line in lines if name in line]
        assert [(x["global_step"], x["trial"]) for x in reports] == [("2", "3"), ("4", "3")]
        assert float(reports[-1][name]) == result["metrics"]["loss"]

    assert launch({}, "--mode=eval")[0] == 0
    assert result_in(base / "checkpoints")["metrics"]["examples"] == 11


@pytest.mark.parametrize("scheme", ["", "ram://"])
def test_a_later_export_replaces_the_one_in_the_model_folder(tmp_path, launch, scheme):
    base = f"{scheme}{tmp_path}".replace(":///", "://")
    for steps in (1, 2):
        assert launch(folders(base), f"--max-steps={steps}", "--limit=16")[0] == 0
    with tf.io.gfile.GFile(f"{base}/model/assets.extra/export.json") as origin:
        assert json.load(origin)["global_step"] == 2
    assert ek.Predictor(f"{base}/model")(tf.zeros([3, 28, 28, 1]).numpy())["class_ids"].size == 3


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], {"model_dir": "out/checkpoints/", "export_numbered": False}),
        (["--job-dir", "job/7"], {"model_dir": "job/7"}),
        (["--model_dir=mine", "--job-dir=job"], {"model_dir": "mine"}),
        (["--export-dir=mine"], {"export_dir": "mine", "export_numbered": True}),
        (["--tensorboard-dir="], {"tensorboard_dir": None}),
        (["--train-data=a.npz"], {"train_data": "a.npz", "data_format": None}),
        (["--input-fn=a:b"], {"train_data": None, "eval_data": None, "input_fn": "a:b"}),
        (["--config=a.yaml"], {"model_dir": "out/checkpoints/", "train_data": "written"}),
    ],
)
def test_what_the_user_says_beats_the_service(tmp_path, monkeypatch, managed, arguments, expected):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text("model_dir: written\ntrain_data: written\neval_data: null")
    for name, value in (folders("out") | managed).items():
        monkeypatch.setenv(name, value)
    options = flags.parse(arguments, "train")
    assert {name: getattr(options, name) for name in expected} == expected


@pytest.mark.parametrize("kind", ["bigquery", "jsonl"])
def test_managed_data_that_is_not_built_in_is_refused(launch, managed, kind):
    code, said = launch(managed | {"AIP_DATA_FORMAT": kind})
    assert (code, f"AIP_TRAINING_DATA_URI is a {kind} data set" in said) == (2, True)


def test_a_legacy_trial_never_logs_the_jobs_arguments(tmp_path, launch, monkeypatch, caplog):
    monkeypatch.setattr(tuning, "_DEFAULT_PATH", f"{tmp_path}/tuner/output.metrics")
    config = {
        "cluster": {"master": ["127.0.0.1:2222"]},
        "task": {"type": "master", "index": 0, "trial": "12"},
        "job": {"args": ["--api_key=SECRET"]},
    }
    code, said = launch({"TF_CONFIG": json.dumps(config)}, "--api_key=SECRET")
    assert (code, "Unknown flag --api_key." in said, "SECRET" in said) == (2, True, False)
    arguments = ["--limit=16", "--verbose", "--job-dir", tmp_path / "12"]
    with caplog.at_level(logging.INFO, "tensorflow"):
        code, said = launch({"TF_CONFIG": json.dumps(config)}, "--max-steps=1", *arguments)
    assert (code, "Calling model_fn" in caplog.text) == (0, True)
    assert "SECRET" not in said + caplog.text + (tmp_path / "12/config.yaml").read_text()
    assert '"trial": "12"' in (tmp_path / "tuner/output.metrics").read_text()


def test_the_tuners_file_keeps_the_last_100_lines(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_ML_HP_METRIC_FILE", f"{tmp_path}/metrics")
    file = tuning.MetricFile(None)
    for step in range(60):
        file.report(step, "", {"loss": 0.5, "accuracy": 1, "f1/3": 0.1, "matrix": [1, 2]})
    lines = list(map(json.loads, (tmp_path / "metrics").read_text().splitlines()))
    assert [line["global_step"] for line in lines[::2]] == list(map(str, range(10, 60)))
