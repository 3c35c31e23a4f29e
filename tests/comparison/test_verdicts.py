"""What `compare` could not see is never equal, and what it cannot start on is refused."""

import sys

import pytest

from estimator_kit import compare
from estimator_kit.comparison import verdicts
from estimator_kit.comparison.verdicts import Check
from tests.comparison.support import OLD, detail, needs_1_15, program, subjects

PLANTED = program("planted")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([PLANTED], "Give --old-python"),
        (["--plain-graph", "--against=absent", PLANTED], "leave out --old-python"),
        (["--tpu=virtual://8"], "Give a script"),
        (["--tpu=virtual://8", "absent.py"], "does not exist"),
        (["--tpu=grpc://a:1", PLANTED], "--tpu"),
        (["--old-python=absent", PLANTED], "is no program"),
        (["--tpu=virtual://8", "--steps=0", PLANTED], "--steps"),
        (["--tpu=virtual://8", "--report=a.txt", PLANTED], ".md or .json"),
        (["--tpu=virtual://8", "--accept=loop,all", PLANTED], "all is none of"),
        (["--tpu=virtual://8", f"--record={PLANTED}", PLANTED], "is in use"),
        (["--against=absent", PLANTED], "a folder that --record has written"),
        (["--exports", "absent", "absent"], "holds no saved_model.pb"),
        ([f"--old-python={sys.executable}", "-m", "absent"], "No module named absent"),
        ([f"--old-python={sys.executable}", "-m", "this"], "ran to its end"),
    ],
)
def test_mistakes(arguments, said, capsys):
    assert compare.main(arguments) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("verdict", "gap", "expected"),
    [
        ("equal", None, "equal"),
        ("not compared", "loop", "equal"),
        ("not compared", "chance", "incomplete"),
        ("crashed", None, "incomplete"),
        ("differs", None, "differs"),
    ],
)
def test_only_a_named_gap_is_accepted(verdict, gap, expected):
    checks = [Check("Loss", "equal", ""), Check("Other", verdict, "", gap=gap)]
    assert verdicts.overall(checks, ["loop"]) == expected


@needs_1_15
def test_gaps_are_named_and_an_endless_loop_is_left(compared):
    habits = ["entropy", "session", "folds", "forever", "branch", "error", "fork"]
    report = compared(OLD, "--patience=1", program("partly_seen"), *habits)
    assert (report["verdict"], report["gaps"]) == (
        "incomplete",
        ["branch", "chance", "error", "fork", "loop", "other-training"],
    )
    loops = [each["detail"] for each in report["checks"] if each["subject"] == "Loop"]
    assert loops[0].startswith("2 skipped calls")
    assert "still looping" in loops[1]
    assert subjects(report, "equal") >= {"Loss", "Updates", "Metrics"}


@needs_1_15
@pytest.mark.exhaustive
def test_an_accepted_gap_gives_0_and_stays_in_the_report(compared, capsys):
    report = compared(OLD, "--accept=other-training", program("partly_seen"), "session")
    assert report["equal"]
    assert "partly_seen.py:" in detail(report, "Other training", "not compared")
    assert "but for the accepted gaps: other-training" in capsys.readouterr().out


@needs_1_15
@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("tf.gradients(x * x, x)\nwhile True: pass", "trains without an Estimator"),
        ("raise KeyError('no data')", "crashed under"),
    ],
)
def test_a_script_that_reaches_no_estimator(tmp_path, capsys, ending, said):
    (script := tmp_path / "a.py").write_text(
        f"import tensorflow as tf\nx = tf.Variable(1.)\n{ending}"
    )
    assert compare.main([OLD, str(script)]) == 2
    assert said in capsys.readouterr().err
