"""An export without a number takes the place of the one before, and of nothing else."""

import json
import os
import pathlib
import shutil

import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
from estimator_kit.filesystem import files
from estimator_kit.serving import export
from tests.serving.support import trained
from tests.training.support import counter, run

USERS = {"notes.txt": b"1", "assets.extra/warmup": b"2", "variables/mine": b"3"}
FORMATS = ["serving", "reusable", "numeric", "safetensors"]


def content(folder):
    return {
        os.path.relpath(path := f"{parent}/{name}", folder): files.read(path)
        for parent, _, names in tf.io.gfile.walk(str(folder))
        for name in names
    }


def add_users_files(folder):
    for name, text in USERS.items():
        files.replace(f"{folder}/{name}", text)


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    """Has an export of each format, and `full`, which has further files too."""
    folder = tmp_path_factory.mktemp("exports")
    (extra := folder / "example_info.json").write_text("{}")
    (licence := folder / "licence.txt").write_text("")
    made = {"full": trained(folder / "full", export_files=[extra, licence])}
    for name in FORMATS:
        made[name] = run(folder / "own", max_steps=1, export_format=name).export_dir
    return made


@pytest.mark.parametrize("scheme", ["", "ram:/"])
def test_each_format_replaces_each_other(exports, tmp_path, scheme):
    folder = f"{scheme}{tmp_path}"
    add_users_files(folder)
    for first in exports.values():
        for second in exports.values():
            export.copy(first, folder, numbered=False)
            export.copy(second, folder, numbered=False)
            assert content(folder) == content(second) | USERS


def test_no_empty_folder_stays(exports, tmp_path):
    for name in ("full", "safetensors"):
        export.copy(exports[name], str(tmp_path), numbered=False)
    assert sorted(os.listdir(tmp_path)) == ["assets.extra", "model.safetensors"]


@pytest.mark.parametrize("name", ["full", "numeric", "safetensors"])
def test_an_export_of_an_earlier_release_lists_no_files(exports, tmp_path, name):
    folder = shutil.copytree(exports[name], tmp_path / "served")
    (folder / "assets.extra/export.json").write_text('{"format": 1, "global_step": 2}')
    (folder / "assets.extra/licence.txt").unlink(missing_ok=True)
    add_users_files(folder)
    export.copy(exports["serving"], str(folder), numbered=False)
    assert content(folder) == content(exports["serving"]) | USERS


def test_files_that_only_have_our_names_or_lie_outside_stay(exports, tmp_path):
    theirs = {"assets.extra/data.json": b"{}", "model.safetensors": b"1"}
    for name, text in theirs.items():
        files.replace(f"{tmp_path}/served/{name}", text)
    export.copy(exports["serving"], f"{tmp_path}/served", numbered=False)
    (outside := tmp_path / "outside").touch()
    origin = tmp_path / "served/assets.extra/export.json"
    stored = json.loads(origin.read_text())
    stored["files"] += ["../outside", str(outside)]
    origin.write_text(json.dumps(stored))
    export.copy(exports["numeric"], f"{tmp_path}/served", numbered=False)
    assert content(tmp_path / "served") == content(exports["numeric"]) | theirs
    assert outside.exists()


def test_a_copy_that_was_cut_off_is_cleared_too(exports, tmp_path):
    export.copy(exports["full"], str(tmp_path), numbered=False)
    (tmp_path / "saved_model.pb").rename(tmp_path / f"saved_model.pb{files.TEMPORARY}1234")
    export.copy(exports["safetensors"], str(tmp_path), numbered=False)
    assert content(tmp_path) == content(exports["safetensors"])


def test_a_predictor_reloads_an_export_that_was_replaced(tmp_path):
    served = {"export_dir": tmp_path / "served", "export_numbered": False, "mode": "train"}
    run(tmp_path / "run", max_steps=1, **served)
    os.utime(tmp_path / "served/saved_model.pb", (1, 1))  # A file's time may count whole seconds.
    predictor = ek.Predictor(tmp_path / "served")
    run(tmp_path / "run", max_steps=2, **served)
    assert (predictor.reload(), predictor.reload()) == (True, False)
    assert predictor([0.0])["weight"] == [2]


def only_trains(features, mode, params):
    assert mode == "train"
    return counter()(features, mode, params)


def test_an_export_that_was_asked_for_must_succeed(tmp_path, monkeypatch):
    options = {"mode": "train", "max_steps": 1, "export_dir": tmp_path / "served"}
    with pytest.raises(ek.UsageError, match="leave out --export-dir"):
        run(tmp_path / "run", only_trains, **options)
    monkeypatch.setenv("SM_MODEL_DIR", str(tmp_path / "served"))
    assert run(tmp_path / "run", only_trains, **options).export_dir is None


def test_an_earlier_export_does_not_stand_in_for_one_that_failed(tmp_path):
    earlier = run(tmp_path, mode="train", max_steps=1).export_dir
    with pytest.raises(ek.UsageError, match=f"{earlier} would pass for its result"):
        run(tmp_path, only_trains, mode="train", max_steps=2)
    result = json.loads(pathlib.Path(tmp_path, "result.json").read_text())
    assert (result["global_step"], result["export_dir"]) == (2, None)
