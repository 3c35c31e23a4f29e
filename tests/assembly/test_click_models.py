"""From a table with ids and several labels to metrics, an export and predictions, by flags."""

import csv
import io
import json

import numpy as np
import pytest
from sklearn import metrics

import model_fns
from estimator_kit import Options, UsageError, check, predict, train
from estimator_kit.assembly.assemble import assemble
from estimator_kit.prediction.rows import CsvRows

_random = np.random.default_rng(0)
USER, X = _random.integers(0, 20, 400), _random.normal(size=400)
CLICK = (USER % 2 + 0.4 * _random.normal(size=400)) > 0.5
PRICE, STARS = USER % 3 + X, USER % 5
DATA = {"train_data": "t.csv", "eval_data": "t.csv", "id_columns": "user", "model_dir": "run"}
DATA |= {"label_column": "click,price", "features": "x,user,town", "crosses": "user+town"}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    columns = USER, X, np.where(X > 1, "Ulm", "Rome"), np.where(CLICK, "yes", "no"), PRICE, STARS
    with open("t.csv", "w", newline="") as file:
        header = ["user", "x", "town", "click", "price", "stars"]
        csv.writer(file).writerows([header, *zip(*columns, strict=True)])


def flags(**changes):
    return [f"--{name}={value}" for name, value in (DATA | changes).items()]


def result():
    with open("run/result.json") as file:
        return json.load(file)["metrics"]


def test_a_run_with_two_labels_scores_exports_and_predicts(tmp_path):
    given = flags(head_weights="price=0.5", best_metric="click/auc", learning_rate=0.02, seed=0)
    assert train.main([*given, "--max-steps=60"]) == 0
    assert predict.main(["--model-dir=run", "--data=t.csv", "--output=p.jsonl"]) == 0
    rows = [json.loads(line) for line in (tmp_path / "p.jsonl").read_text().splitlines()]
    yes = np.array([row["click/probabilities"][1] for row in rows])
    price = [row["price/predictions"] for row in rows]
    assert [row["click/classes"] for row in rows] == list(np.where(yes > 0.5, "yes", "no"))
    scores = result()
    assert scores["click/auc"] == pytest.approx(metrics.roc_auc_score(CLICK, yes), abs=2e-3)
    assert scores["click/auc"] > 0.8
    squared = metrics.mean_squared_error(PRICE, price)
    assert scores["price/loss"] == pytest.approx(squared, rel=1e-3)
    expected = metrics.log_loss(CLICK, yes) + 0.5 * squared / np.var(PRICE)
    assert scores["loss"] == pytest.approx(expected, rel=1e-3)

    (tmp_path / "t.csv").rename("new.csv")  # The run's own files tell the heads and the tables.
    assert train.main(["--model-dir=run", "--mode=eval", "--eval-data=new.csv"]) == 0


def test_a_csv_of_predictions_names_each_label_s_classes():
    columns = {"click/logits": np.eye(2), "stars/logits": np.eye(2)}
    CsvRows(file := io.BytesIO(), {"click": ["no", "yes"]}, marked=False).write(columns)
    header = next(csv.reader(file.getvalue().decode().splitlines()))
    assert header == ["click/logits/no", "click/logits/yes", "stars/logits/0", "stars/logits/1"]


def test_check_finds_nothing(capsys):
    assert check.in_this_process([*flags(), "--json", "--graphs=train"]) == 0
    assert json.loads(capsys.readouterr().out)["findings"] == []


def test_heads_are_inferred_or_chosen_and_get_the_options_that_they_take():
    given = {"label_column": "click,price,stars", "head": "click=binary", "top_k": 2}
    given["scale_labels"] = False
    job = assemble(Options(**DATA | given))
    assert job.options.model == "wide_deep"
    assert job.options.head == "click=binary,price=regression,stars=classification:5"
    assert job.model_fn.head == {
        "click": model_fns.Binary(),
        "price": model_fns.Regression(),
        "stars": model_fns.Classification(5, top_k=2),
    }


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"head": "clik=binary"}, "names the label 'clik'"),
        ({"head": "click=binry"}, "no choice 'binry'"),
        ({"head": "regression"}, "'click' has classes such as 'no'"),
        ({"head": "price=classification"}, "'price' has fractions"),
        ({"head": "click=binary:2"}, "takes no number of classes"),
        ({"num_classes": 3}, "click=classification:3"),
        ({"mask_id": 0}, "--mask-id means nothing"),
        ({"head_weights": "1,2"}, "takes labels and numbers"),
        ({"head_weights": "prize=2"}, "name 'prize'"),
        ({"label_column": "click", "head_weights": "click=2"}, "is for several labels"),
        ({"label_column": "click", "head": "click=binary"}, "is for several labels"),
    ],
)
def test_mistakes_are_named(given, message):
    with pytest.raises(UsageError, match=message):
        assemble(Options(**DATA | given))


def test_a_label_that_its_head_cannot_use_is_refused_before_training(capsys):
    assert train.main(flags(label_column="click,stars", head="stars=binary")) == 2
    assert "('stars') has the label 4" in capsys.readouterr().err


def test_asking_for_auc_makes_soft_labels_two_classes():
    np.savez("a.npz", x=X[:, None], y=np.where(CLICK, 0.9, 0.1))
    options = Options(train_data="a.npz", eval_data="a.npz", best_metric="auc", model_dir="run")
    assert assemble(options).options.head == "binary"
