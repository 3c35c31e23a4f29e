import math

import pytest

from estimator_kit import Options, UsageError
from estimator_kit.training.evaluation.comparability import EvaluationData
from estimator_kit.training.evaluation.history import History

DATA = EvaluationData("data", "digest")


def recorded(folder, scores, name="loss", **options):
    history = History(str(folder), Options(best_metric=name, **options), until=None)
    for step, score in enumerate(scores, 1):
        (folder / f"model.ckpt-{step}.index").touch()
        history.record(step, {name: score}, DATA)
    return history


@pytest.mark.parametrize(
    ("name", "options", "ranking"),
    [
        ("loss", {}, [2, 4, 5, 1]),
        ("accuracy", {}, [1, 5, 2, 4]),
        ("margin", {"best_direction": "min"}, [2, 4, 5, 1]),
        ("margin", {}, []),
    ],
)
def test_the_earliest_of_the_best_comes_first_and_nan_never(tmp_path, name, options, ranking):
    assert recorded(tmp_path, [3, 1, math.nan, 1, 2], name, **options).ranking() == ranking


@pytest.mark.parametrize(
    ("scores", "delta", "stops"),
    [
        ([3, 2, 2], None, False),
        ([3, 2, 2, 2.5], None, True),
        ([3, 3, 2, 2], None, False),
        ([3, 2.9, 2.8], 0.5, True),
        ([3, 2.7, 2.4], 0.5, False),
        ([3, math.nan, math.inf], None, True),
    ],
)
def test_patience(tmp_path, scores, delta, stops):
    options = {"early_stopping_patience": 2, "early_stopping_min_delta": delta, "mode": "train"}
    assert bool(recorded(tmp_path, scores, **options).reason_to_stop()) == stops


def test_a_command_without_the_flag_protects_the_best_and_the_one_being_scored(tmp_path):
    recorded(tmp_path, [3, 1, 2]).hold(4)
    assert History(str(tmp_path), Options(), until=4).protected() == {2, 4}


def test_a_fall_back_forgets_later_scores_and_a_repeat_changes_none(tmp_path):
    recorded(tmp_path, [3, 2, 1])
    history = History(str(tmp_path), Options(best_metric="loss"), until=2)
    history.record(2, {"loss": 9}, DATA)
    assert history.has_undone_steps
    assert history.metrics == {1: {"loss": 3}, 2: {"loss": 2}}


@pytest.mark.parametrize(
    ("content", "message"),
    [("{", "is damaged"), ('{"format": 1}', "is damaged"), ('{"format": 2}', "Upgrade")],
)
def test_a_file_that_cannot_be_read(tmp_path, content, message):
    (tmp_path / "evaluations.json").write_text(content)
    with pytest.raises(UsageError, match=message):
        History(str(tmp_path), Options(), until=1)
