"""1.x programs under `--tf1`, against what TensorFlow 1.15 gave for them."""

import shutil

import pytest
import tensorflow as tf

from tests import support
from tests.compat.legacy.recorded import FIXTURES, HERE, assert_as_under_1_15


def test_contrib_names_and_values(tmp_path):
    assert_as_under_1_15("contrib_values", tmp_path)


def test_what_needs_no_extra(tmp_path):
    names = ["layer_norm", "data", "summaries", "hparams", "create_train_op", "train_then_evaluate"]
    assert_as_under_1_15("contrib_values", tmp_path, *names, slim=False)


def test_python_numpy_and_pandas_as_they_were(tmp_path):
    assert_as_under_1_15("old_world", tmp_path, start=support.python)


def test_an_export_with_contribs_kernels(tmp_path):
    assert_as_under_1_15("old_export", tmp_path)


def test_such_an_export_also_loads_in_tensorflow_2():
    model = tf.saved_model.load(str(FIXTURES / "kernels_export"))
    beams = model.prune("ids:0", "GatherTree:0")(tf.constant([[[1, 2]], [[3, 4]], [[5, 6]]]))
    assert beams.numpy().ravel().tolist() == [1, 2, 4, 3, 5, 6]


@pytest.mark.parametrize("device", [[], ["--tpu=virtual://4"]], ids=["cpu", "tpu"])
def test_training_resumes_from_a_1_15_checkpoint(tmp_path, device):
    for path in FIXTURES.glob("trainer.ckpt-4.*"):
        shutil.copy(path, tmp_path)
    tf.compat.v1.train.update_checkpoint_state(str(tmp_path), "trainer.ckpt-4")
    flags = [f"--model_dir={tmp_path}", "--steps=8", *device]
    done = support.run_legacy("--tf1", HERE / "programs/tpu_trainer.py", *flags)
    assert done.stdout == "step 8\n"
    assert "deprecated" not in done.stderr
    support.assert_same_checkpoints(tmp_path, FIXTURES / "trainer.ckpt-8")
    assert [step for step, _ in support.scalars(tmp_path, "mean_loss")] == [5, 6, 7, 8]
