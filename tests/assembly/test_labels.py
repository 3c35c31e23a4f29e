"""What the train command makes of numbers as labels, and what it says of the result."""

import json
import pathlib

import numpy as np
import pandas as pd
import pytest
import tensorflow.compat.v1 as tf
from sklearn import metrics
from sklearn.utils.class_weight import compute_class_weight

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import Options, UsageError, train
from estimator_kit.assembly.assemble import assemble
from estimator_kit.training.evaluation import baselines

X = np.random.default_rng(0).normal(size=600).round(4)
PRICES = (250_000 + 40_000 * X).round(-1)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(labels, name="t.csv", **more):
    pd.DataFrame({"x": X[: len(labels)], "label": labels, **more}).to_csv(name, index=False)
    return name


def job(labels, **given):
    return assemble(Options(train_data=table(labels), model_dir="run", **given))


def run(*flags, folder="run"):
    assert train.main([f"--model-dir={folder}", "--seed=0", *flags]) == 0
    return json.loads(pathlib.Path(folder, "result.json").read_text())["metrics"]


DATA = "--train-data=t.csv", "--eval-data=t.csv"
QUICK = "--max-steps=60", "--learning-rate=0.01"


def cycle(*values):
    return np.resize(values, 600)


@pytest.mark.parametrize(
    ("labels", "classes", "values"),
    [
        (cycle(0, 1), 2, None),
        (cycle(0, 1, 3, 4), 5, None),
        (cycle(1, 2), 2, [1, 2]),
        (cycle(-1, 1), 2, [-1, 1]),
        (cycle(0, 4), 2, [0, 4]),
        (cycle(3, 4, 5, 8), 4, [3, 4, 5, 8]),
        (cycle(2019, 2020, 2021), 3, [2019, 2020, 2021]),
        (cycle(*range(150)), 150, None),
        (cycle(*range(18, 80)), None, None),
        (cycle(*range(-30, 30)), None, None),
        (cycle(*range(1, 900, 3)), None, None),
        (cycle(*range(-5, 6)), None, None),
        (PRICES, None, None),
    ],
)
def test_whole_numbers_are_classes_or_a_quantity(labels, classes, values):
    made = job(labels)
    head = "classification" if classes else "regression"
    assert (made.options.head, made.options.num_classes) == (head, classes)
    coding = made.train_input_fn.label_codings.get("")
    assert (coding and coding.values) == values


def test_the_user_has_the_last_word():
    assert not job(cycle(1, 2), num_classes=3).train_input_fn.label_codings
    assert job(cycle(1, 2), num_classes=2).train_input_fn.label_codings[""].values == [1, 2]
    assert job(cycle(1, 2), head="binary").train_input_fn.label_codings[""].values == [1, 2]
    assert job(cycle(*range(18, 80)), head="classification").options.num_classes == 62
    assert job(PRICES, scale_labels=False).model_fn.head == model_fns.Regression()
    own = "tests.model_fns.support:two_layers"
    assert not job(PRICES, model=own).model_fn.head.is_scaled
    assert job(PRICES, model=own, scale_labels=True).model_fn.head.is_scaled
    with pytest.raises(UsageError, match="Give --head=regression or --head=classification"):
        job(np.arange(600))


def test_each_of_several_labels_is_told_apart():
    path = table(cycle(1, 2), price=PRICES)
    made = assemble(Options(train_data=path, label_column="label,price", model_dir="run"))
    assert made.options.head == "label=classification:2,price=regression"
    _, labels = next(iter(made.train_input_fn.for_evaluation()({"batch_size": 4})))
    assert labels["label"].numpy().tolist() == [0, 1, 0, 1]


def test_labels_1_and_2_are_two_classes_with_their_own_names(capsys):
    labels = np.where(X + np.sin(50 * X) > 0, 2, 1)
    table(labels)
    scores = run(*DATA, *QUICK, "--use-tpu", "--tpu=virtual://2")
    answers = ek.Predictor("run")({"x": X})
    area = metrics.roc_auc_score(labels, answers["probabilities"][:, 1])
    assert scores["auc"] == pytest.approx(area, abs=5e-3)
    assert scores["accuracy"] == pytest.approx(np.mean(answers["classes"].astype(int) == labels))
    assert json.loads(pathlib.Path("run/data.json").read_text())["classes"] == ["1", "2"]
    assert run("--mode=eval", "--eval-data=t.csv") == pytest.approx(scores, rel=1e-4)
    assert run("--config=run/config.yaml", folder="again") == pytest.approx(scores, rel=1e-3)
    other = table([1, 2, 3], "other.csv")
    assert train.main(["--model-dir=run", "--mode=eval", f"--eval-data={other}"]) == 2
    assert "other.csv, line 4 has the label 3, which is not among" in capsys.readouterr().err


def test_the_unit_of_a_quantity_changes_only_the_unit_of_the_results():
    table(PRICES / 1e5)
    small = run(*DATA, *QUICK, "--optimizer=sgd", folder="small")
    table(PRICES)
    scores = run(*DATA, *QUICK, "--optimizer=sgd", "--export-format=reusable")
    error = scores["root_mean_squared_error"]
    assert error == pytest.approx(1e5 * small["root_mean_squared_error"], rel=1e-3)
    assert (scores["loss"], error < PRICES.std() / 2) == (pytest.approx(error**2, rel=1e-4), True)

    predicted = ek.Predictor("run")({"x": X})["predictions"]
    assert metrics.mean_squared_error(PRICES, predicted) == pytest.approx(error**2, rel=1e-3)
    (export,) = pathlib.Path("run/export").iterdir()
    called = tf.saved_model.load_v2(str(export))(tf.constant(X, tf.float32))
    np.testing.assert_allclose(called, predicted, rtol=1e-5)
    plain = model_fns.model_fn_builder(
        model_fns.networks.mlp, model_fns.Regression(), model_fns.optimizers.sgd(0.1)
    )
    standard = np.float32((X - X.mean()) / X.std())[:, None]
    np.testing.assert_allclose(ek.Predictor("run", plain)(standard)["predictions"], predicted, 1e-4)


@pytest.mark.parametrize("scaled", ["true", "false"])
def test_weights_keep_their_scale_when_they_go_on_or_start_another_run(scaled):
    table(3 + 2 * X)
    before = run(*DATA, *QUICK, f"--scale-labels={scaled}")["prediction/mean"]
    table(30 + X)
    still = *DATA, "--learning-rate=0"
    assert run(*still, "--max-steps=61")["prediction/mean"] == pytest.approx(before, rel=1e-4)
    table(3 + 2 * X)
    pathlib.Path("run/data.json").unlink()
    assert run(*still, "--max-steps=62")["prediction/mean"] == pytest.approx(before, rel=1e-4)
    table(30 + X)
    started = run(*still, "--max-steps=1", "--init-checkpoint=run", folder="next")
    assert started["prediction/mean"] == pytest.approx(before, rel=1e-4)
    table(3 + 2 * X)
    looked = run(*DATA, "--mode=eval", "--checkpoint=run/model.ckpt-62", folder="elsewhere")
    assert looked["prediction/mean"] == pytest.approx(before, rel=1e-4)
    run("--mode=export", "--export-format=safetensors")
    (weights,) = pathlib.Path("run").rglob("*.safetensors")
    table(30 + X)
    start = *still, "--max-steps=1", f"--init-checkpoint={weights}"
    whole = run(*start, "--init-include=dense", folder="whole")
    assert whole["prediction/mean"] == pytest.approx(before, rel=1e-4)
    body = run(*start, "--init-exclude=dense_2", folder="body")
    assert body["prediction/mean"] == pytest.approx(30, abs=10)


def test_a_scale_from_python_stays_with_the_weights():
    def trained(head, **given):
        model_fn = model_fns.model_fn_builder(
            model_fns.networks.mlp, head, model_fns.optimizers.adam(0.01)
        )
        input_fn = input_fns.input_fn_builder(table(PRICES), training=True)
        return ek.train_and_evaluate(model_fn, input_fn, None, Options(max_steps=30, **given))

    trained(model_fns.Regression(mean=2.5e5, deviation=4e4), model_dir="run")
    scores = run(*DATA, "--mode=eval", "--head=regression")
    assert scores["root_mean_squared_error"] < PRICES.std() / 2
    with pytest.raises(UsageError, match="has learned scaled labels, and this model has none"):
        trained(model_fns.Regression(), model_dir="next", init_checkpoint="run")


@pytest.mark.parametrize(
    ("labels", "head"),
    [(cycle(1, 1, 1, 2, 5), None), (cycle("a", "b", "b"), None), (cycle(0, 0, 0, 1), "binary")],
)
def test_balanced_weights_are_those_of_scikit_learn(labels, head):
    expected = compute_class_weight("balanced", classes=np.unique(labels), y=labels)
    found = job(labels, head=head, class_weights="balanced").model_fn.head.class_weights
    assert found == pytest.approx(expected)


def test_balanced_weights_stay_with_the_run():
    table(cycle(0, 0, 0, 1))
    other = table(cycle(0, 1), "other.csv")
    scores = run(DATA[0], f"--eval-data={other}", "--max-steps=2", "--class-weights=balanced")
    assert run("--mode=eval", f"--eval-data={other}") == pytest.approx(scores)


def test_a_table_gets_its_own_training_unless_a_flag_says_otherwise(capsys):
    table(X > 0)
    scores = run(*DATA)
    said = capsys.readouterr().out
    assert (
        f"accuracy {scores['accuracy']:.5g} (baseline {max(np.mean(X > 0), np.mean(X <= 0)):.5g})"
        in said
    )
    assert "has not" not in said
    assert "_weighted" not in said
    assert "optimizer: adamw" in pathlib.Path("run/config.yaml").read_text()
    run(*DATA, "--max-steps=1001")
    assert "differs" not in capsys.readouterr().err

    run(*DATA, "--max-steps=1", "--learning-rate=0", "--seed=2", folder="plain")
    assert "optimizer: adam\n" in pathlib.Path("plain/config.yaml").read_text()
    run(*DATA, folder="plain")
    assert "optimizer: adam\n" in pathlib.Path("plain/config.yaml").read_text()


def test_a_run_that_learns_nothing_is_told_so(capsys):
    table(cycle(0, 0, 0, 1), x=1.0)
    run(*DATA, "--max-steps=20")
    said = capsys.readouterr().out
    assert "has not beaten the baseline, which always gives the same answer: accuracy is" in said
    assert "has not seen all of its data: 320 of 600 examples" in said


def test_an_error_beats_its_baseline_by_being_lower():
    error, baseline = "error/root_mean_squared_error", "error/root_mean_squared_error_baseline"
    assert not baselines.shortfall({error: 1.0, baseline: 2.0, "error/auc": 0.7})
    assert error in baselines.shortfall({error: 3.0, baseline: 2.0})
