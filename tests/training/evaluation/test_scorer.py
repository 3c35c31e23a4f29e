"""Scores on other evaluation data never compete, and those on the same data always do."""

import json
import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import train
from estimator_kit.training.evaluation import comparability
from tests import support
from tests.training.support import ON_BOTH, counter, exported_weight, numbers, saved_steps


def distance(features, mode, params):
    """Its weight is the step. Its loss is how far that lies from the evaluation's numbers."""
    if mode != "eval":
        return counter()(features, mode, params)
    weight = tf.get_variable("weight", [])
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=tf.reduce_mean(abs(features - weight)))


def reading(*values):
    """Returns an input_fn that has the same name whatever it reads."""

    def input_fn(params):
        rows = tf.data.Dataset.from_tensor_slices(np.float32(values).repeat(2))
        return rows.batch(params["batch_size"], drop_remainder=True)

    return input_fn


def fit(folder, eval_fn, steps, after=None, **changes):
    usual = {"train_batch_size": 2, "eval_every_steps": 1, "best_metric": "loss"}
    options = ek.Options(model_dir=folder, max_steps=steps, **usual | changes)
    return ek.train_and_evaluate(distance, numbers, eval_fn, options, after_evaluation=after)


def best_of(result):
    assert exported_weight(result) == result.best["global_step"]
    return result.best["global_step"], result.best["metrics"]["loss"]


@pytest.mark.exhaustive
@ON_BOTH
def test_an_own_input_that_reads_other_data_under_the_same_name(tmp_path, device, monkeypatch):
    assert best_of(fit(tmp_path, reading(2), 3, keep_checkpoints=1, **device)) == (2, 0)
    monkeypatch.setenv("CLOUD_ML_HP_METRIC_FILE", str(tmp_path / "tuner"))
    seen = []
    result = fit(
        tmp_path, reading(5.25), 6, lambda step, _: seen.append(step), keep_checkpoints=1, **device
    )
    assert best_of(result) == (5, 0.25)
    assert (seen, saved_steps(tmp_path)) == ([3, 4, 5, 6], [2, 5, 6])
    reports = map(json.loads, (tmp_path / "tuner").read_text().splitlines())
    assert [float(x["loss"]) for x in reports if "loss" in x] == [2.25, 1.25, 0.25, 0.75]
    assert support.scalars(tmp_path / "eval_until_step_3", "loss") == [(1, 1), (2, 0), (3, 1)]


def test_the_earlier_best_competes_with_its_score_on_the_new_data(tmp_path):
    fit(tmp_path, reading(2), 4)
    result = fit(tmp_path, reading(1.5), 4)
    assert (best_of(result), result.metrics["loss"]) == ((2, 0.5), 2.5)
    assert best_of(fit(tmp_path, None, 4, mode="export")) == (2, 0.5)


def test_another_number_of_evaluation_steps_is_other_data(tmp_path):
    assert best_of(fit(tmp_path, reading(1, 5, 5), 2, eval_steps=1)) == (1, 0)
    assert best_of(fit(tmp_path, reading(1, 5, 5), 6)) == (5, pytest.approx(4 / 3))


@pytest.mark.parametrize("best_metric", ["loss", None])
def test_an_early_stop_holds_only_for_its_own_data(tmp_path, best_metric):
    patient = {"early_stopping_patience": 1, "best_metric": best_metric}
    assert fit(tmp_path, reading(1), 9, **patient).global_step == 2
    assert fit(tmp_path, reading(1), 9, eval_batch_size=1, **patient).global_step == 2
    assert fit(tmp_path, reading(4.25), 9, **patient).global_step == 5


def test_steps_that_are_only_scored_again_use_up_no_patience(tmp_path):
    fit(tmp_path, reading(1), 3)
    assert fit(tmp_path, reading(0), 9, early_stopping_patience=2).global_step == 5


def test_an_evaluator_in_another_process_starts_again_too(tmp_path):
    fit(tmp_path, reading(1), 3)
    fit(tmp_path, None, 6, mode="train")
    seen = []
    result = fit(
        tmp_path, reading(5.25), 6, lambda step, _: seen.append(step), mode="continuous_eval"
    )
    assert (best_of(result), seen) == ((5, 0.25), [3, 4, 5, 6])


def test_a_release_that_mixed_the_scores_is_mended(tmp_path):
    fit(tmp_path, reading(4.25), 4)
    path = tmp_path / "evaluations.json"
    stored = json.loads(path.read_text())
    del stored["data_digest"], stored["earlier"]
    stored["evaluations"][0]["metrics"]["loss"] = 0.0
    stored["best"]["loss"]["global_step"] = 1
    path.write_text(json.dumps(stored))
    assert best_of(fit(tmp_path, reading(4.25), 4)) == (4, 0.25)


@pytest.mark.parametrize(
    ("noise", "change", "found"),
    [(0, 0.0005, 0), (0, 0.002, 1), (0.001, 0, 0), (0.1, 0, 0), (0.05, -0.99, 1)],
)
def test_rounding_and_chance_are_no_change_of_the_data(noise, change, found):
    random = np.random.default_rng(0)

    def evaluate():
        return {"loss": random.normal(1, noise)}

    answers = [
        comparability.shows_other_data({"loss": evaluate()["loss"] + change}, evaluate(), evaluate)
        for _ in range(2000)
    ]
    assert np.mean(answers) == pytest.approx(found, abs=0.01)


def write_table(name, sign, rows=40):
    values = np.linspace(-1, 1, rows)
    lines = "".join(f"{x:.3f},{int(sign * x > 0)}\n" for x in values)
    pathlib.Path(name).write_text("x,label\n" + lines)


def command(*flags):
    usual = "--model-dir=run --train-data=train.csv --eval-data=eval.csv --best-metric=accuracy"
    assert train.main([*usual.split(), "--learning-rate=0.05", "--seed=0", *flags]) == 0
    return json.loads(pathlib.Path("run/result.json").read_text())["best"]


@pytest.mark.parametrize("evaluation_changes", [True, False])
def test_what_result_json_claims_is_what_the_export_scores(
    tmp_path, monkeypatch, evaluation_changes
):
    monkeypatch.chdir(tmp_path)
    write_table("train.csv", 1)
    write_table("eval.csv", 1)
    command("--max-steps=30")
    write_table("train.csv", -1)
    write_table("eval.csv", -1 if evaluation_changes else 1)
    best = command("--max-steps=120")
    x, labels = np.loadtxt("eval.csv", delimiter=",", skiprows=1).T
    accuracy = np.mean(ek.Predictor("run")({"x": x})["class_ids"] == labels)
    assert best["global_step"] == (120 if evaluation_changes else 30)
    assert best["metrics"]["accuracy"] == pytest.approx(accuracy)
    assert accuracy > 0.9


@pytest.mark.exhaustive
@pytest.mark.parametrize("is_built", [True, False])
def test_a_plateau_is_not_measured_against_other_data(tmp_path, is_built):
    def rates_until(steps, eval_label):
        model_fn = model_fns.model_fn_builder(
            lambda x, num_outputs: 0 * x + tf.get_variable("bias", initializer=0.0),
            model_fns.Regression(),
            model_fns.optimizers.sgd(model_fns.schedules.reduce_on_plateau(0.01, patience=1)),
        )
        x = np.ones([4, 1], np.float32)

        def own():
            return tf.data.Dataset.from_tensors((x, eval_label * x))

        built = input_fns.input_fn_builder((x, eval_label * x), training=False)
        ek.train_and_evaluate(
            model_fn,
            input_fns.input_fn_builder((x, x), training=True),
            built if is_built else own,
            ek.Options(model_dir=tmp_path, max_steps=steps, eval_every_steps=1, log_every_steps=1),
        )
        return [rate for _, rate in support.scalars(tmp_path, "learning_rate")]

    # Each step brings the bias nearer to both labels, but 9 is always further away than 1.
    rates_until(2, eval_label=1)
    assert rates_until(5, eval_label=9) == pytest.approx([0.01] * 5)
