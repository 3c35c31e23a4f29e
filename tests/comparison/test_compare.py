"""`compare` on real processes: against the CPU, and against TensorFlow 1.15 where there is one."""

import json
import os
import pathlib
import sys

import pytest

from estimator_kit import compare
from tests import support
from tests.compat.legacy import bert_job

PLANTED, WIDE_AND_DEEP = (
    str(pathlib.Path(__file__).with_name("programs") / name)
    for name in ("planted.py", "wide_and_deep.py")
)
UNTIDY = pathlib.Path(__file__).parent / "programs" / "untidy.py"
FILES = ("checkpoint", "model.ckpt-1.data-00000-of-00001", "model.ckpt-1.index")
OLD = [f"--old-python={os.environ.get('OLD_PYTHON')}", "--tf1"]


def needs_1_15(test):
    reason = "OLD_PYTHON names no TensorFlow 1.15"
    return pytest.mark.third_party(
        pytest.mark.skipif(not os.environ.get("OLD_PYTHON"), reason=reason)(test)
    )


@pytest.fixture
def compared(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def compared(*arguments):
        code = compare.main(["--report=report.json", *arguments])
        assert code in (0, 1), capsys.readouterr().err
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["equal"] == (code == 0)
        return report

    return compared


def subjects(report, verdict):
    return {each["subject"] for each in report["checks"] if each["verdict"] == verdict}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([PLANTED], "Give --old-python"),
        (["--tpu=virtual://8"], "Give a script"),
        (["--tpu=virtual://8", "absent.py"], "does not exist"),
        (["--tpu=grpc://a:1", PLANTED], "--tpu"),
        (["--old-python=absent", PLANTED], "is no program"),
        (["--tpu=virtual://8", "--steps=0", PLANTED], "--steps"),
        (["--tpu=virtual://8", "--report=a.txt", PLANTED], ".md or .json"),
        ([f"--old-python={sys.executable}", "-m", "absent"], "No module named absent"),
    ],
)
def test_mistakes(arguments, said, capsys):
    assert compare.main(arguments) == 2
    assert said in capsys.readouterr().err


@pytest.mark.large
def test_a_tpu_with_dropout_and_noise_is_the_cpu_until_a_planted_step(compared, tmp_path, capsys):
    report = compared("--tpu=virtual://4", "--report=report.md", PLANTED, "--plant=summed")
    assert subjects(report, "differs") == {"Loss", "Weights"}
    assert not subjects(report, "not compared")
    assert (report["first_parting"]["step"], report["first_parting"]["variable"]) == (
        3,
        "last/bias",
    )
    assert "first part at step 3, in last/bias" in capsys.readouterr().out
    assert "on virtual://4" in (tmp_path / "report.md").read_text()
    assert not (tmp_path / "model").exists()


@pytest.mark.large
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "address", ["virtual://4/hosts=2", pytest.param("pjrt://cpu:4", marks=support.needs_pjrt)]
)
def test_other_tpus_and_batches_for_each_core(compared, address):
    assert compared(f"--tpu={address}", PLANTED, "--input-mode=PER_HOST_V2")["equal"]


@needs_1_15
def test_planted_differences_are_each_caught(compared):
    report = compared(*OLD, PLANTED, "--plant=input,dropout,metric,prediction")
    wanted = {"Training input's values", "Loss", "Weights", "Metrics", "Predictions"}
    assert (subjects(report, "differs"), report["first_parting"]["step"]) == (wanted, 1)
    assert (report["old"]["tensorflow"], report["old"]["estimator_kit"]) == ("1.15.5", None)


@needs_1_15
@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("plant", "call", "subject", "said"),
    [
        ("name", "train", "Variables", "renamed/bias"),
        ("crash", "train", "Script", "only here"),
        ("metric", "evaluate", "Metrics", "most in error"),
        ("prediction", "predict", "Predictions", "most in y"),
    ],
)
def test_a_difference_is_named(compared, plant, call, subject, said):
    report = compared(*OLD, PLANTED, f"--plant={plant}", f"--call={call}")
    first = next(each for each in report["checks"] if each["verdict"] == "differs")
    assert first["subject"] == subject
    assert said in first["detail"]


@needs_1_15
def test_an_unseeded_wide_and_deep_model_is_equal_from_its_own_checkpoint(compared, tmp_path):
    support.run_legacy("--tf1", WIDE_AND_DEEP, cwd=tmp_path)
    before = contents(tmp_path / "model")
    report = compared(*OLD, WIDE_AND_DEEP)
    assert report["equal"]
    assert report["checkpoint"] == str(tmp_path / "model/model.ckpt-12")
    assert subjects(report, "not compared") == {"Training input's values"}
    assert "Evaluation input's values" in subjects(report, "equal")
    assert contents(tmp_path / "model") == before


@needs_1_15
@pytest.mark.exhaustive
def test_a_script_that_starts_afresh_deletes_no_checkpoint(compared, tmp_path):
    support.run_legacy("--tf1", WIDE_AND_DEEP, cwd=tmp_path)
    before = contents(tmp_path / "model")
    report = compared(*OLD, WIDE_AND_DEEP, "--afresh")
    assert (report["equal"], report["checkpoint"]) == (True, None)
    assert contents(tmp_path / "model") == before


@needs_1_15
def test_bert_with_dropout_is_equal(compared, tmp_path):
    bert_job.write_inputs(tmp_path)
    # Adam magnifies the rounding that the keys' biases get in place of a gradient.
    report = compared(*OLD, "--tolerance=1e-4", *bert_job.classifier("--do_train"))
    assert subjects(report, "equal") >= {"Variables", "Loss", "Weights", "Metrics", "Predictions"}
    assert (report["equal"], report["notes"]) == (True, [])


@pytest.mark.large
@pytest.mark.exhaustive
@pytest.mark.skipif("OLD_PYTHON" not in os.environ, reason="OLD_PYTHON names no interpreter")
@pytest.mark.parametrize("is_planted", [False, True])
def test_an_untidy_script_compares_and_deletes_nothing(tmp_path, is_planted):
    (model := tmp_path / "model").mkdir()
    for name in FILES:
        (model / name).write_text("old")
    flags = [f"--old-python={os.environ['OLD_PYTHON']}", "--json"]
    done = support.python(
        "-m", "estimator_kit.compare", *flags, UNTIDY, *["--plant"] * is_planted, cwd=tmp_path
    )
    assert done.returncode == is_planted, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["checkpoint"] is None
    assert bool(report["first_parting"]) == is_planted
    assert {x.name: x.read_text() for x in model.iterdir()} == dict.fromkeys(FILES, "old")
