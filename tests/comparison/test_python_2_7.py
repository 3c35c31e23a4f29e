"""`compare` takes Python 2.7 as its old side, and the guard holds there."""

import ast
import os
import subprocess

import pytest

from estimator_kit import compare
from estimator_kit.comparison.lowering import copying
from estimator_kit.compat.guard import landlock
from estimator_kit.compat.legacy.python2 import conversion
from tests import support
from tests.comparison.support import PROGRAMS, subjects

PYTHON = f"{os.environ.get('OLD_PYTHON_2')}/bin/python"
JOB = PROGRAMS / "python2_job.py2"
GUARDED = """import runpy, sys
copy, scratch, has_landlock, script = sys.argv[1:]
sys.path.insert(0, copy)
from estimator_kit_compare.guard import start
start.guard(scratch, scratch + "/files", allows_commands=has_landlock == "False")
runpy.run_path(script)"""


def needs_2_7(test):
    reason = "OLD_PYTHON_2 names no Python 2.7 with TensorFlow 1.15"
    return pytest.mark.third_party(
        pytest.mark.skipif(not os.environ.get("OLD_PYTHON_2"), reason=reason)(test)
    )


def printed(home, script, guard=None):
    """Without Landlock, as `guard="hooks"` has it, a gap in the hooks would change the files."""
    command = [script]
    if guard:
        copying.write(home.with_name("copy"))
        (scratch := home.with_name("scratch")).mkdir()
        command = ["-c", GUARDED, home.with_name("copy"), scratch, str(guard == "all"), script]
    done = subprocess.run(
        [PYTHON, "-E", *command], cwd=home, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


@pytest.fixture
def home(tmp_path):
    for name in [*"abcdefgijkl", "h.npy", "folder/inner"]:
        (path := tmp_path / "home/old" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("old")
    return tmp_path / "home"


def test_the_copy_has_no_syntax_that_2_7_lacks(tmp_path):
    """It needs no Python 2.7, and so catches a new construct in a side's code on any machine."""
    copying.write(tmp_path)
    paths = list(tmp_path.rglob("*.py"))
    assert len(paths) > 50
    for path in paths:
        tree = ast.parse(path.read_text())
        assert not any(map(conversion.is_only_in_python_3, ast.walk(tree))), path
        calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
        stars = [node for node in ast.walk(tree) if isinstance(node, ast.Starred)]
        assert set(stars) <= {call.args[-1] for call in calls if call.args}, path


@needs_2_7
def test_the_guard_keeps_files_as_they_are(home):
    before = support.snapshot(home)
    guarded = printed(home, PROGRAMS / "python2_files.py2", guard="hooks")
    assert support.snapshot(home) == before
    assert guarded == printed(home, PROGRAMS / "python2_files.py2")
    assert support.snapshot(home) != before


@needs_2_7
@pytest.mark.skipif(not landlock.version(), reason="This kernel has no Landlock")
def test_the_kernel_refuses_what_goes_around_the_hooks(home):
    (script := home.with_name("script.py")).write_text(
        "import ctypes, os\nprint ctypes.CDLL(None).unlink(os.path.abspath('old/a'))"
    )
    assert printed(home, script, guard="all") == "-1\n"
    assert (home / "old/a").exists()


@needs_2_7
@pytest.mark.parametrize("call", ["os.system", "os.popen", "commands.getoutput"])
def test_the_guard_stops_before_another_program(tmp_path, capsys, call):
    (script := tmp_path / "job.py").write_text(f"import commands, os\n{call}('true')")
    assert compare.main([f"--old-python={PYTHON}", str(script)]) == 2
    assert "job.py:2 starts another program" in capsys.readouterr().err


@needs_2_7
def test_a_whole_job_is_equal_and_a_planted_fault_is_not(compared, tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "data.csv").write_text("kept")
    report = compared(f"--old-python={PYTHON}", "--steps=2", "--record=recording", JOB)
    assert report["verdict"] == "equal"
    assert report["old"]["python"].startswith("2.7")
    assert {"Updates", "Metrics", "Predictions", "Assets"} <= subjects(report, "equal")
    assert (tmp_path / "data.csv").read_text() == "kept"
    assert list((tmp_path / "model").iterdir()) == []
    assert not (tmp_path / "export").exists()
    assert "Loss" in subjects(compared("--against=recording", JOB, "planted"), "differs")
