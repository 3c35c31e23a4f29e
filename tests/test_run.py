"""`python -m estimator_kit.run` behaves as `python` would."""

import json
import pathlib

import pytest

from tests import support

REPORT = """
import sys
import model_fns
print(__name__, __file__, sys.argv, sys.path[0], model_fns.OWNER, "tensorflow" in sys.modules)
def fail():
    import not_installed_anywhere
fail() if "fail" in sys.argv else sys.exit(7)
"""


@pytest.fixture
def project(tmp_path):
    for folder in (tmp_path, tmp_path / "package"):
        folder.mkdir(exist_ok=True)
        (folder / "model_fns.py").write_text(f"OWNER = {folder.name!r}")
    (tmp_path / "package/__init__.py").write_text("")
    (tmp_path / "package/main.py").write_text(REPORT)
    return tmp_path


@pytest.mark.parametrize("target", [["package/main.py"], ["-m", "package.main"]])
@pytest.mark.parametrize("arguments", [["--tf1", "--help", "a b", "-m"], ["fail"]])
def test_argv_path_exit_code_and_traceback_are_pythons(project, target, arguments):
    direct = support.python(*target, *arguments, cwd=project)
    ours = support.python("-m", "estimator_kit.run", "--tf1", *target, *arguments, cwd=project)
    assert direct.returncode == (1 if "fail" in arguments else 7)
    assert (ours.returncode, ours.stdout) == (direct.returncode, direct.stdout)
    assert ours.stderr.splitlines() == [
        line
        for line in direct.stderr.splitlines()
        if "runpy" not in line and "_run_code" not in line and "run_globals" not in line
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a script"),
        (["--tf2", "a.py"], "Give a script"),
        (["nothing.py"], "nothing.py does not exist"),
        (["-m", "package.nothing"], "no module 'package.nothing'"),
    ],
)
def test_mistakes(project, arguments, message):
    done = support.python("-m", "estimator_kit", "run", *arguments, cwd=project)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_1x_script_is_told_to_add_tf1_and_its_own_modules_get_1x_too(tmp_path):
    (tmp_path / "model_fns.py").write_text(
        "import tensorflow as tf\nprint(tf.placeholder(tf.bool).name)"
    )
    (tmp_path / "old.py").write_text("import model_fns")
    done = support.python("-m", "estimator_kit.run", "old.py", cwd=tmp_path)
    assert done.returncode == 1
    assert (
        "has no attribute 'placeholder'\n\nThis looks like TensorFlow 1.x code. Add --tf1"
        in done.stderr
    )
    assert support.run_legacy("--tf1", "old.py", cwd=tmp_path).stdout == "Placeholder:0\n"


def test_estimator_as_it_was_at_2_15(tmp_path):
    program = pathlib.Path(__file__).parent / "compat/legacy/programs/estimator_2_15.py"
    done = support.run_legacy(program, cwd=tmp_path)
    found = json.loads(done.stdout.splitlines()[-1])
    assert (found["different"], found["eager"]) == ([], True)
    assert min(found["canned"]["accuracy"], found["keras_accuracy"]) > 0.95
    assert found["canned"]["steps"] == 100
    assert "classification" in found["canned"]["signatures"]
    # The script turns oneDNN off above its imports, which works only if TensorFlow loads after.
    assert "oneDNN custom operations are on" not in done.stderr
