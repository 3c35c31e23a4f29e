"""`compare --against` a recording that TensorFlow 1.15.5 has made, which needs no old Python."""

import json
import pathlib
import shutil

import pytest

from estimator_kit import compare
from tests.comparison.support import detail, program, subjects

JOB = program("whole_job")


@pytest.fixture
def against(tmp_path):
    shutil.unpack_archive(pathlib.Path(__file__).with_name("recording-1.tar.xz"), tmp_path / "kept")
    return f"--against={tmp_path / 'kept'}"


def test_the_whole_job_is_equal_to_format_1(compared, against, tmp_path, capsys):
    report = compared(against, "--report=report.md", JOB)
    assert report["equal"], report["checks"]
    assert subjects(report, "equal") == {
        *(
            f"{x} input's {y}"
            for x in ("Training", "Evaluation", "Prediction")
            for y in ("structure", "values")
        ),
        *("Variables", "Starting weights", "Length", "Loss", "Updates", "Metrics", "Predictions"),
        *("Signatures", "Assets", "Answers", "On old servers", "Checkpoint"),
    }
    assert {150, 151} < {step["step"] for step in report["steps"]}  # The rate drops there.
    assert "2 of train, 2 of evaluate" in report["covered"][-1]
    assert capsys.readouterr().out.startswith("Covered:\n  1. train at whole_job.py:")
    assert "TensorFlow 1.15.5" in (tmp_path / "report.md").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"kept", "report.json", "report.md"}


@pytest.mark.large
def test_each_planted_difference_shows_in_its_own_subject(compared, against):
    report = compared(
        against, JOB, "--plant=augmentation,short,initializer,schedule,hook,metric,prediction,asset"
    )
    differing = {(x["call"], x["subject"]) for x in report["checks"] if x["verdict"] == "differs"}
    assert differing == {
        *[(1, "Starting weights"), (1, "Updates")],
        *[(call, subject) for call in (1, 3) for subject in ("Training input's values", "Length")],
        *[(call, subject) for call in (2, 4) for subject in ("Length", "Metrics")],
        *[(9, "Predictions"), (10, "Assets"), (10, "Answers")],
    }
    assert report["first_parting"]["step"] == 151
    assert detail(report, "Length") == (
        "a hook stops it at no step measured there, and by step 250 here; "
        "runs_left of StopWhenTired is 400 there, and 240 here"
    )


@pytest.mark.large
@pytest.mark.exhaustive
def test_a_crash_is_no_difference(compared, against):
    report = compared(against, JOB, "--plant=crash")
    assert (report["verdict"], subjects(report, "differs")) == ("incomplete", set())
    assert detail(report, "New side", "crashed").startswith("KeyError: 'only here'")


@pytest.mark.large
@pytest.mark.exhaustive
def test_a_loop_that_ends_sooner_is_a_difference(compared, against):
    report = compared(against, JOB, "--rounds=3")
    assert detail(report, "Calls") == "Call 7 is train there, and predict here"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("file", "lacks 'call-1-input-1.npz'"),
        ("format", "has format 2"),
        ("tpu", "Leave out --tpu"),
    ],
)
def test_a_recording_that_does_not_fit_is_refused(against, tmp_path, capsys, damage, said):
    if damage == "file":
        (tmp_path / "kept/call-1-input-1.npz").unlink()
    elif damage == "format":
        (tmp_path / "kept/recording.json").write_text(json.dumps({"format": 2}))
    flags = ["--tpu=virtual://2"] if damage == "tpu" else []
    assert compare.main([against, *flags, JOB]) == 2
    assert said in capsys.readouterr().err
