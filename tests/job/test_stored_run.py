"""Ordinary slips on a model directory lose no work, and report no other job's result."""

import json
import os
import pathlib
import shutil

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import yaml
from PIL import Image

import estimator_kit as ek
import input_fns
from estimator_kit import predict, train
from tests import support
from tests.model_fns.support import X, Y, build
from tests.training.support import counter, numbers, run, saved_steps

FIRST = "--model-dir=good --train-data=january.csv --max-steps=8 --save-checkpoints-steps=1"
KEPT = "--keep-checkpoints=0 --moving-average-decay=0.9 --learning-rate=0.01 --optimizer=sgd"


def table(*labels):
    return "x,label\n" + "".join(f"{i},{labels[i % 2]}\n" for i in range(20))


def contents(folder):
    return {x: x.is_file() and x.read_bytes() for x in pathlib.Path(folder).rglob("*")}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    (folder / "january.csv").write_text(table("cat", "dog"))
    (folder / "february.csv").write_text(table("dog", "cat"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert train.main(f"{FIRST} {KEPT} --eval-data=january.csv".split()) == 0
    return folder


@pytest.fixture
def command(template, tmp_path, monkeypatch, launch):
    """Runs the train command beside a copy of a finished run, `good`."""
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "work"))
    return lambda line: launch({}, *line.split())


@pytest.mark.parametrize("config", ["trial/config.yaml", "trial/earlier-configs/1.yaml"])
def test_the_config_of_a_copied_run_does_not_lead_to_the_original(command, config):
    shutil.copytree("good", "trial")
    os.mkdir("trial/earlier-configs")
    shutil.copy("good/config.yaml", "trial/earlier-configs/1.yaml")
    before = contents("good")
    code, said = command(f"--config={config} --max-steps=9")
    assert code == 2
    assert "--model-dir=trial or --model-dir=good" in said
    assert command(f"--config={config} --max-steps=9 --model-dir=trial")[0] == 0
    assert (contents("good"), saved_steps("trial")[-1]) == (before, 9)


def test_a_runs_own_config_and_a_template_made_from_it_need_no_model_dir(command):
    shutil.copy("good/config.yaml", "config.yaml")
    for config in (os.path.abspath("good/config.yaml"), "config.yaml"):
        code, said = command(f"--config={config}")
        assert (code, "No steps to run" in said, "warning" in said) == (0, True, False)


@pytest.mark.parametrize(
    ("flags", "difference"),
    [
        ("--train-data=february.csv", "--train-data was january.csv, and is now february.csv"),
        ("--learning-rate=0.5", "--learning-rate was 0.01, and is now 0.5"),
        ("--seed=3 --mode=train", "--seed was not set, and is now 3"),
    ],
)
@pytest.mark.parametrize("has_fingerprints", [True, False])
def test_a_second_job_in_a_finished_directory(command, flags, difference, has_fingerprints):
    if not has_fingerprints:
        os.remove("good/fingerprints.json")
    before = contents("good")
    code, said = command(f"{FIRST} {KEPT} {flags}")
    assert (code, contents("good")) == (2, before)
    assert f"\n  {difference}.\nGive a new --model-dir" in said


def test_a_runs_own_config_goes_on_after_its_warm_start_has_trained_on(command):
    tune = "--model-dir=tuned --train-data=january.csv --init-checkpoint=good --mode=train"
    assert command(f"{tune} --max-steps=1")[0] == 0
    assert command(f"{FIRST} {KEPT} --max-steps=9 --mode=train")[0] == 0
    go_on = "--config=tuned/config.yaml --max-steps=2"
    assert command(f"{go_on} --init-checkpoint=good")[0] == 2
    assert (command(go_on)[0], saved_steps("tuned")[-1]) == (0, 2)
    config = pathlib.Path("tuned/config.yaml")
    config.write_text(config.read_text().replace("init_checkpoint: good", "init_checkpoint: other"))
    code, said = command(go_on)
    assert (code, "--init-checkpoint=other would not be loaded" in said) == (2, True)


def test_data_is_known_by_its_content_and_not_by_its_name(command):
    os.rename("january.csv", "renamed.csv")
    assert command(f"{FIRST} {KEPT} --train-data=renamed.csv")[0] == 0
    os.rename("february.csv", "january.csv")
    code, said = command(f"{FIRST} {KEPT}")
    assert (code, "The training data has changed" in said) == (2, True)


def test_data_further_down_stops_a_new_run_and_no_stored_one(command):
    os.makedirs("parts/2024")
    shutil.copy("january.csv", "parts")
    shutil.copy("february.csv", "parts/2024")
    data = "--train-data=parts --eval-data=parts"
    code, said = command(f"--model-dir=new {data}")
    assert (code, "parts/2024/february.csv" in said) == (2, True)
    assert not os.path.exists("new")
    resume = f"{FIRST} {KEPT} {data} --max-steps=9"
    for line in (resume, "--model-dir=good --mode=eval", "--model-dir=good --mode=export"):
        code, said = command(line)
        assert (code, "Leaving out the folders" in said) == (0, True)


def test_other_arrays_from_python_are_another_job_too(tmp_path):
    def fit(labels):
        input_fn = input_fns.input_fn_builder((X, labels), training=True)
        return ek.train_and_evaluate(
            build(), input_fn, None, ek.Options(model_dir=tmp_path, max_steps=1)
        )

    assert fit(Y).global_step == fit(np.int32(Y)).global_step == 1
    with pytest.raises(ek.UsageError, match="The training data has changed"):
        fit(Y[::-1])


def write_arrays(is_relabelled):
    np.save("x_train.npy", X)
    np.save("y_train.npy", Y[::-1] if is_relabelled else Y)
    return "x_train.npy"


def write_png(path, shade):
    tf.io.gfile.makedirs(os.path.dirname(path))
    Image.new("L", (4, 4), shade).save(path)


def write_class_folders(is_relabelled):
    """The images keep their order, as the one that moves is the first of its class."""
    shutil.rmtree("photos", ignore_errors=True)
    cats = 3 if is_relabelled else 2
    for number in range(4):
        write_png(f"photos/{'cat' if number < cats else 'dog'}/{number}.png", number)
    return "photos"


def write_masks(is_relabelled):
    """Of these 64 files, a sample of every second one holds no mask."""
    for number in range(32):
        write_png(f"scans/images/{number}.png", number)
        write_png(f"scans/masks/{number}.png", (number + is_relabelled) % 2)
    return "scans"


@pytest.mark.parametrize("write", [write_arrays, write_class_folders, write_masks])
@pytest.mark.parametrize("cache", [False, True])
def test_labels_that_the_fingerprint_misses_have_a_digest(tmp_path, monkeypatch, write, cache):
    monkeypatch.chdir(tmp_path)
    digests = []
    for is_relabelled in (False, False, True):
        source = input_fns.open_source(write(is_relabelled), cache=cache)
        digests.append((source.label_digest(), source.content_digest()))
    for first, same, relabelled in zip(*digests, strict=True):
        assert first == same != relabelled


def test_other_labels_beside_an_array_are_other_data(tmp_path, monkeypatch, launch):
    monkeypatch.chdir(tmp_path)
    data = write_arrays(is_relabelled=False)
    flags = "--model-dir=run", f"--train-data={data}", f"--eval-data={data}"
    assert launch({}, *flags, "--max-steps=1")[0] == 0
    write_arrays(is_relabelled=True)
    code, said = launch({}, *flags, "--max-steps=1")
    assert (code, "The training data has changed" in said) == (2, True)
    with monkeypatch.context() as patch:
        patch.setattr(ek.Options, "model_dir", "run")
        code, said = launch({}, *flags, "--max-steps=2")
    assert (code, "holds a run on other training data" in said) == (2, True)
    code, said = launch({}, *flags, "--max-steps=2")
    assert (code, "The evaluation has changed" in said) == (0, True)


def test_going_on_lists_what_differs_and_keeps_the_checkpoints_and_the_config(command):
    first = pathlib.Path("good/config.yaml").read_text()
    kept = "--optimizer=sgd --moving-average-decay=0.5"
    code, said = command(f"{FIRST} --train-data=february.csv {kept} --max-steps=10")
    assert (code, saved_steps("good")) == (0, list(range(1, 11)))
    for part in (
        "warning: This differs from the run in good:\n",
        "  --train-data was january.csv, and is now february.csv.\n",
        "  --moving-average-decay was 0.9, and is now 0.5.\n",
        "  --learning-rate was 0.01, and is now 0.001.\n",
    ):
        assert part in said
    assert pathlib.Path("good/earlier-configs/1-until-step-8.yaml").read_text() == first
    assert yaml.safe_load(pathlib.Path("good/config.yaml").read_text())["keep_checkpoints"] == 0

    assert command(f"{FIRST} {kept} --max-steps=11 --keep-checkpoints=5")[0] == 0
    assert saved_steps("good") == [7, 8, 9, 10, 11]
    assert sorted(os.listdir("good/earlier-configs"))[1] == "2-until-step-10.yaml"


def test_a_resume_without_the_moving_average_is_refused_and_both_ways_on_work(command):
    before = contents("good")
    further = f"{FIRST} --optimizer=sgd --max-steps=9 --eval-data=february.csv --best-metric=loss"
    code, said = command(further)
    assert (code, contents("good")) == (2, before)
    assert "moving average of the weights, which this run would drop" in said
    start = said.split()[-1].removesuffix(".")
    assert command(f"{further} --model-dir=plain {start}")[0] == 0
    assert command(f"{further} --moving-average-decay=0.9")[0] == 0


@pytest.fixture
def legacy(tmp_path):
    """A stock Estimator's directory, with nine checkpoints and a config.yaml of its own."""
    keep = {"keep_checkpoint_max": 50, "save_checkpoints_steps": 1}
    estimator = support.stock_estimator(counter(), tmp_path / "legacy", "cpu", 2, keep)
    estimator.train(numbers, max_steps=8)
    (tmp_path / "legacy/config.yaml").write_text("hidden_units: [3]")
    return estimator


def test_a_legacy_directory_keeps_as_many_checkpoints_and_its_own_config(legacy):
    run(legacy.model_dir, max_steps=9)
    assert saved_steps(legacy.model_dir) == list(range(1, 10))
    (kept,) = pathlib.Path(legacy.model_dir, "earlier-configs").iterdir()
    assert kept.read_text() == "hidden_units: [3]"


def test_a_command_that_fails_before_its_work_writes_nothing(legacy, launch):
    os.truncate(f"{legacy.model_dir}/model.ckpt-8.index", 5)
    before = contents(legacy.model_dir)
    for flags in ("--mode=export", "--mode=eval", "--max-steps=9", "--max-steps=7 --mode=train"):
        code, said = launch({}, f"--model-dir={legacy.model_dir}", "--limit=4", *flags.split())
        assert (code, "a checkpoint of another model" in said) == (2, True)
        assert contents(legacy.model_dir) == before


def test_predict_takes_the_newest_of_stock_exporters_and_names_the_other(legacy, tmp_path, capsys):
    def receiver_fn():
        x = tf.placeholder(tf.float32, [None])
        return tf.estimator.export.TensorServingInputReceiver(x, x)

    for name, step in (("final", 8), ("best", 3)):
        base = pathlib.Path(legacy.model_dir, "export", name)
        made = legacy.export_saved_model(
            str(base), receiver_fn, checkpoint_path=f"{legacy.model_dir}/model.ckpt-{step}"
        )
        os.rename(made, base / str(100 - step))
    np.save(tmp_path / "x.npy", np.zeros(1))
    assert predict.main([f"--model-dir={legacy.model_dir}", f"--data={tmp_path}/x.npy"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["weight"] == 3
    assert "export/best/97. There is also" in err


def test_predict_needs_no_right_to_write(command, monkeypatch, capsys):
    monkeypatch.setattr(os, "access", lambda path, mode, **_: not mode & os.W_OK)  # Root has it.
    before = contents("good")
    assert predict.main(["--model-dir=good", "--data=january.csv", "--checkpoint=3"]) == 0
    assert (len(capsys.readouterr().out.splitlines()), contents("good")) == (20, before)
    assert "is not a folder that you can write to" in command(f"{FIRST} {KEPT}")[1]


def test_brackets_in_a_folder_work_or_are_refused_before_training(command, monkeypatch):
    os.rename(os.getcwd(), here := f"{os.getcwd()} [old]")
    assert command(f"{FIRST} {KEPT} --max-steps=9")[0] == 0
    exported = json.loads(pathlib.Path("good/result.json").read_text())["export_dir"]
    assert "serving_default" in tf.saved_model.load_v2(exported).signatures
    monkeypatch.chdir("..")
    for flags in (
        [f"--model-dir={here}/{exported}"],
        [f"--model-dir={here}/good", "--checkpoint=3"],
    ):
        shutil.copy(f"{here}/january.csv", ".")
        assert predict.main([*flags, f"--data={here}/jan*.csv"]) == 0
    start = ["--train-data=january.csv", "--max-steps=1", "--model-dir=new"]
    assert train.main([*start, f"--export-dir={here}/served"]) == 2
    assert train.main([*start, f"--model-dir={here}/new"]) == 2
    assert not os.path.exists("new")
    assert train.main([*start, f"--init-checkpoint={here}/good"]) == 0
