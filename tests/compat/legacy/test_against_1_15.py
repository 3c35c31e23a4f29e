"""1.x programs under `--tf1`, against what TensorFlow 1.15 gave for them."""

import json
import pathlib
import shutil

import pytest
import tensorflow as tf

from tests import forking, support

HERE = pathlib.Path(__file__).parent
FIXTURES = HERE / "fixtures"
EXPECTED = json.loads((FIXTURES / "contrib_values.json").read_text())

WITHOUT_SLIM = """
import runpy, sys
sys.modules["tf_slim"] = None
import estimator_kit
estimator_kit.install(tf1=True)
sys.path.insert(0, sys.argv[1].rpartition("/")[0])
source = open(sys.argv.pop(1)).read()
for needs_slim in ("import tensorflow.contrib.slim", "from tensorflow.contrib.framework"):
    source = source.replace(needs_slim, "# ")
exec(source)
"""


def leaves(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, each in items for k, v in leaves(each, f"{path}/{key}").items()}
    return {path: value}


def assert_as_under_1_15(path, names):
    found = json.loads(path.read_text())
    assert list(found) == names
    expected = {name: EXPECTED[name] for name in names}
    assert leaves(found) == {
        path: pytest.approx(value, abs=1e-5, rel=1e-5) if isinstance(value, float) else value
        for path, value in leaves(expected).items()
    }


def test_contrib_names_and_values(tmp_path):
    support.run_legacy(
        "--tf1", HERE / "programs/contrib_values.py", tmp_path / "found.json", start=forking.python
    )
    assert_as_under_1_15(tmp_path / "found.json", list(EXPECTED))


def test_what_needs_no_extra(tmp_path):
    names = ["layer_norm", "data", "summaries", "hparams", "create_train_op", "train_then_evaluate"]
    program = HERE / "programs/contrib_values.py"
    done = forking.python("-c", WITHOUT_SLIM, program, tmp_path / "found.json", *names)
    assert done.returncode == 0, done.stderr
    assert_as_under_1_15(tmp_path / "found.json", names)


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
