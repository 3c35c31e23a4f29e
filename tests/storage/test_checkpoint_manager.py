"""A run resumes past a damaged checkpoint or a lost index file."""

import os

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit import UsageError
from tests.training.support import (
    AtStep,
    counter,
    exported_weight,
    run,
    saved_steps,
)

DATA = "model.ckpt-4.data-00000-of-00001"
SAVING = {"mode": "train", "save_checkpoints_steps": 2}


def truncate(path):
    path.write_bytes(path.read_bytes()[:-3])


def flip_a_bit(path):
    path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:])


@pytest.mark.parametrize(
    ("name", "damage", "device"),
    [
        (DATA, truncate, {}),
        (DATA, truncate, {"use_tpu": True, "tpu": "virtual://2"}),
        (DATA, flip_a_bit, {}),
        (DATA, os.unlink, {}),
        ("model.ckpt-4.index", truncate, {}),
    ],
)
def test_a_damaged_checkpoint_is_set_aside(tmp_path, caplog, capsys, name, damage, device):
    model_fn = counter([0, 0, 1, 0, 9, 0, 2])
    options = {"eval_every_steps": 2, "best_metric": "accuracy", **device}
    run(tmp_path, model_fn, max_steps=4, **options)
    damage(tmp_path / name)
    remains = {path.name: path.read_bytes() for path in tmp_path.glob("model.ckpt-4.*")}
    assert run(tmp_path, model_fn, mode="eval", **device).global_step == 2
    assert not (tmp_path / "damaged").exists()
    result = run(tmp_path, counter([0, 0, 1, 0, 0, 0, 2]), **options)
    assert f"model.ckpt-4 is damaged. Falling back to {tmp_path}/model.ckpt-2." in caplog.text
    assert "Resuming from step 2" in capsys.readouterr().out
    assert {path.name: path.read_bytes() for path in tmp_path.glob("damaged/1/*")} == remains
    assert (result.best["global_step"], exported_weight(result)) == (6, 6)


@pytest.mark.parametrize("content", [None, b"", b"\0\xff" * 9, b'model_checkpoint_path: "model.ck'])
def test_a_lost_index_file(tmp_path, caplog, content):
    run(tmp_path, max_steps=4, **SAVING)
    (tmp_path / "checkpoint").unlink()
    if content is not None:
        (tmp_path / "checkpoint").write_bytes(content)
    hook = AtStep([], None)
    run(tmp_path, hooks=[hook], keep_checkpoints=1, **SAVING)
    assert f"Falling back to {tmp_path}/model.ckpt-4." in caplog.text
    assert (hook.seen, saved_steps(tmp_path)) == ([5, 6], [2, 6])
    assert tf.train.latest_checkpoint(tmp_path) == f"{tmp_path}/model.ckpt-6"


def test_with_nothing_whole_it_does_not_start_over(tmp_path):
    run(tmp_path, mode="train", max_steps=4)
    truncate(tmp_path / DATA)
    (tmp_path / "checkpoint").unlink()
    with pytest.raises(UsageError, match=r"Every checkpoint in .* is damaged"):
        run(tmp_path)
    assert saved_steps(tmp_path) == [4]
