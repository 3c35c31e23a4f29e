import json
import os
import pathlib
import shutil

import pytest

from estimator_kit import UsageError
from estimator_kit.storage import fall_back
from tests import forking, support

PROGRAM = pathlib.Path(__file__).parent / "programs/restarts.py"


def findings(folder, *arguments):
    done = support.run_legacy("--tf1", PROGRAM, *arguments, cwd=folder, start=forking.python)
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("restarts")
    return folder / "run", findings(folder)[0]


@pytest.fixture
def run(first, tmp_path):
    return shutil.copytree(first[0], tmp_path / "run")


def test_the_best_export_survives_a_restart_and_gives_way_to_a_better_one(first):
    assert first[1]["best"] == [[2], [2], [1]]


def test_specs_and_early_stopping_under_a_strategy_are_as_in_1_15(first):
    assert (first[1]["metric"], first[1]["stopped"]) == (1, 1)


def test_a_positional_combiner_takes_the_mean_and_adds_no_batch_norm(first):
    assert first[1]["combined"] == [False, 1]


def test_a_tpu_estimator_saves_beside_a_hook_of_the_model_fn(first):
    assert first[1]["saved"] == [list("0246"), list("046")]


def test_a_feature_with_a_slash_is_restored_from_a_checkpoint_of_tensorflow_2(first):
    assert first[1]["underscores"] == 7


def test_code_for_2_15_keeps_its_best_export_at_a_restart(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from tests.differential.families.estimators.models import *\n"
        "for step, loss in enumerate([2.0, 3.0, 1.0]):\n"
        "    exporter = tf.estimator.BestExporter('best', receiver)\n"
        "    print(exports_after(exporter, loss, first_step=step)[0])\n"
    )
    done = support.run_legacy(script, cwd=tmp_path, start=forking.python)
    assert done.stdout.split() == ["[True]", "[False]", "[True]"]


def test_a_script_falls_back_from_a_damaged_checkpoint(run):
    (data,) = run.glob("model.ckpt-4.data*")
    data.write_bytes(bytes(data.stat().st_size))
    found, log = findings(run.parent, run)
    assert found == {"predicted": 3, "evaluated": 3, "resumed": 4}
    assert f"model.ckpt-4 is damaged. Falling back to {run}/model.ckpt-3" in log
    assert (run / "damaged/1/model.ckpt-4.index").exists()


@pytest.mark.parametrize(
    ("harm", "step"),
    [
        (lambda run: None, None),
        (lambda run: os.remove(run / "checkpoint"), None),
        (lambda run: os.truncate(run / "checkpoint", 0), 4),
        (lambda run: os.remove(run / "model.ckpt-4.index"), 3),
    ],
    ids=["none", "a fresh start", "an empty index", "a lost file"],
)
def test_what_counts_as_damage(run, harm, step):
    harm(run)
    expected = None if step is None else f"{run}/model.ckpt-{step}"
    assert fall_back.replacement(str(run)) == expected


def test_a_script_does_not_start_over_if_all_is_damaged(run):
    for path in run.glob("*.index"):
        os.truncate(path, 3)
    with pytest.raises(UsageError, match="Every checkpoint"):
        fall_back.repair(str(run))
