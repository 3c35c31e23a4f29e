"""A job never resumes a run that began elsewhere, or that another job left in a shared place."""

import json
import pathlib
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import estimator_kit as ek
import input_fns
from tests import support
from tests.job.test_stored_run import contents, table
from tests.model_fns.support import X, Y, build
from tests.training.support import AtStep, counter, exported_weight, numbers, run


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starts")
    run(folder / "two", mode="train", max_steps=2)
    run(folder / "five", mode="train", max_steps=5)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("tuned", mode="train", max_steps=1, init_checkpoint="two")
    return folder


@pytest.fixture
def starts(template, tmp_path, monkeypatch):
    """Works beside the runs `two` and `five`, and `tuned`, which began from the first."""
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "work"))


def tune(steps, **options):
    return run("tuned", **{"mode": "train", "max_steps": steps} | options)


@pytest.mark.usefixtures("starts")
@pytest.mark.parametrize(("mode", "steps"), [("train", 1), ("train", 3), ("export", 1)])
def test_another_init_checkpoint_is_refused(mode, steps):
    before = contents("tuned")
    with pytest.raises(ek.UsageError, match=r"began from two, so --init-checkpoint=five would not"):
        tune(steps, init_checkpoint="five", mode=mode)
    assert contents("tuned") == before


@pytest.mark.usefixtures("starts")
def test_a_run_from_random_weights_and_other_rules_are_refused():
    with pytest.raises(ek.UsageError, match="began from no --init-checkpoint"):
        run("two", init_checkpoint="five")
    with pytest.raises(ek.UsageError, match="began with --init-step not set"):
        tune(3, init_checkpoint="two", init_step=True)


@pytest.mark.usefixtures("starts")
def test_the_same_weights_resume_when_left_out_moved_or_gone():
    tune(2)
    shutil.move("two", "moved")
    tune(3, init_checkpoint="moved")
    shutil.rmtree("moved")
    assert exported_weight(tune(4, init_checkpoint="moved")) == 2 + 4


@pytest.mark.usefixtures("starts")
def test_a_source_that_has_trained_on_lets_only_a_run_that_was_cut_off_go_on():
    run("two", mode="train", max_steps=3)
    for steps in (1, 2):
        with pytest.raises(ek.UsageError, match="other weights than two holds now"):
            tune(steps, init_checkpoint="two")
    for steps in (1, 2):  # Killed after its last save, and before it.
        pathlib.Path("tuned/result.json").unlink()
        assert exported_weight(tune(steps, init_checkpoint="two")) == 2 + steps


@pytest.mark.usefixtures("starts")
def test_a_run_may_name_its_own_last_checkpoint():
    assert exported_weight(tune(2, init_checkpoint="tuned")) == 2 + 2
    with pytest.raises(ek.UsageError, match="began from two"):
        tune(3, init_checkpoint="tuned/model.ckpt-1")


def test_a_retry_after_the_last_step_is_not_taken_for_another_job(tmp_path):
    failures = [tf.errors.UnavailableError(None, None, "The TPU is gone")]

    def fails_once(step, metrics):
        if failures:
            raise failures.pop()

    run(tmp_path, mode="train", max_steps=1)
    result = run(tmp_path, after=fails_once, max_steps=2, train_batch_size=4, retry_delay=0)
    assert (failures, exported_weight(result)) == ([], 2)


def test_other_weights_under_the_same_name_are_refused(tmp_path):
    path = tmp_path / "start.safetensors"
    safetensors.numpy.save_file({"weight": np.array(1, np.float32)}, path)
    run(tmp_path / "run", mode="train", max_steps=1, init_checkpoint=path)
    safetensors.numpy.save_file({"weight": np.array(7, np.float32)}, path)
    with pytest.raises(ek.UsageError, match="other weights than"):
        run(tmp_path / "run", mode="train", max_steps=2, init_checkpoint=path)


@pytest.mark.usefixtures("starts")
def test_a_run_of_an_earlier_release_goes_by_its_first_config():
    tune(2)
    pathlib.Path("tuned/fingerprints.json").write_text('{"format": 1}')
    with pytest.raises(ek.UsageError, match="began from two"):
        tune(3, init_checkpoint="five")
    assert exported_weight(tune(3, init_checkpoint="two")) == 2 + 3


@pytest.fixture
def default_dir(tmp_path, monkeypatch):
    """Stands in for the default model directory, which the machine's users share."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(ek.Options, "model_dir", "default")
    return "default"


def test_other_training_data_in_the_default_directory(default_dir, launch):
    pathlib.Path("a.csv").write_text(table("cat", "dog"))
    pathlib.Path("b.csv").write_text(table("dog", "cat"))
    here = f"--model-dir={default_dir}"
    assert launch({}, here, "--train-data=a.csv", "--max-steps=1")[0] == 0
    before = contents(default_dir)
    code, said = launch({}, here, "--train-data=b.csv", "--max-steps=2")
    assert (code, contents(default_dir)) == (2, before)
    assert "other training data.\n  --train-data was a.csv, and is now b.csv.\nGive this" in said
    assert launch({}, here, "--train-data=a.csv", "--max-steps=2", "--learning-rate=1")[0] == 0


def test_other_arrays_or_functions_in_the_default_directory(default_dir):
    def fit(input_fn, steps):
        options = ek.Options(model_dir=default_dir, max_steps=steps)
        return ek.train_and_evaluate(build(), input_fn, None, options)

    fit(input_fns.input_fn_builder((X, Y), training=True), 1)
    for other in (input_fns.input_fn_builder((X, Y[::-1]), training=True), numbers):
        with pytest.raises(ek.UsageError, match="holds a run on other training data"):
            fit(other, 2)


def vertex_trial(name, folder):
    return {"CLOUD_ML_TRIAL_ID": name, "CLOUD_ML_HP_METRIC_FILE": str(folder / "metrics")}


def sagemaker_trial(name, folder):
    (folder / "hyperparameters.json").write_text('{"_tuning_objective_metric": "loss"}')
    return {"SM_TRAINING_ENV": json.dumps({"job_name": name}), "SM_INPUT_CONFIG_DIR": str(folder)}


@pytest.mark.parametrize("trial", [vertex_trial, sagemaker_trial])
def test_a_directory_serves_one_trial_which_may_restart(tmp_path, monkeypatch, trial):
    def run_as(name, **options):
        with monkeypatch.context() as patch:
            for variable, value in trial(name, tmp_path).items():
                patch.setenv(variable, value)
            return run(tmp_path / "run", **options)

    run_as("1", max_steps=1)
    before = contents(tmp_path)
    for options in ({"max_steps": 1}, {"max_steps": 2}, {"mode": "eval"}):
        with pytest.raises(ek.UsageError, match="run of tuning trial 1, and this is trial 2"):
            run_as("2", **options)
    assert contents(tmp_path) == before
    assert run_as("1", max_steps=2).global_step == 2
    assert run_as("1", max_steps=3, learning_rate=0.5).global_step == 3  # Its second phase.
    assert run(tmp_path / "run", max_steps=4).global_step == 4


def test_the_same_trial_of_another_tuning_job_needs_the_same_settings(tmp_path, monkeypatch):
    for variable, value in vertex_trial("1", tmp_path).items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setenv("CLOUD_ML_JOB_ID", "first")
    run(tmp_path / "run", mode="train", max_steps=1)
    monkeypatch.setenv("CLOUD_ML_JOB_ID", "second")
    with pytest.raises(ek.UsageError, match=r"trial 1 would resume\.\n  --learning-rate was"):
        run(tmp_path / "run", mode="train", max_steps=2, learning_rate=0.5)
    assert run(tmp_path / "run", mode="train", max_steps=2).global_step == 2


def test_a_sagemaker_job_that_is_no_trial_resumes_under_a_new_name(tmp_path, monkeypatch):
    (tmp_path / "hyperparameters.json").write_text('{"max_steps": "2"}')
    monkeypatch.setenv("SM_INPUT_CONFIG_DIR", str(tmp_path))
    for steps in (1, 2):
        monkeypatch.setenv("SM_TRAINING_ENV", json.dumps({"job_name": f"job-{steps}"}))
        run(tmp_path / "run", mode="train", max_steps=steps)
    assert support.checkpoint(tmp_path / "run")["weight"] == 2


def test_a_trial_that_loses_its_directory_meanwhile_reports_nothing(tmp_path, monkeypatch):
    def taken_over(context):
        (tmp_path / "run/fingerprints.json").write_text('{"format": 1, "trial": "2"}')

    for variable, value in vertex_trial("1", tmp_path).items():
        monkeypatch.setenv(variable, value)
    with pytest.raises(ek.UsageError, match="run of tuning trial 2"):
        run(tmp_path / "run", counter(), hooks=[AtStep([1], taken_over)], max_steps=2)
    assert not (tmp_path / "run/result.json").exists()
    assert not (tmp_path / "metrics").exists()
