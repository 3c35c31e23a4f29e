"""Legacy code gets NumPy 1's arithmetic and printing everywhere, or is stopped with the fix."""

import json
import pathlib

import numpy as np
import pytest

from estimator_kit.compat import versions
from tests import forking, support

EVERYWHERE = pathlib.Path(__file__).with_name("everywhere.py")
OF_NUMPY_1 = "300 900 float32 [0.5]"  # As NumPy 1.18 and 1.26 print it.
OF_THIS_NUMPY = OF_NUMPY_1 if np.__version__ < "2" else "44 132 float64 [np.float32(0.5)]"
RUN = ["-m", "estimator_kit.run"]
# It imports NumPy before it looks, and then goes by that.
COMPARE = """
import numpy, sys
from estimator_kit import compare
numpy.__version__ = "2.4.0"
sys.exit(compare.main(sys.argv[1:]))
"""
FIX = "install numpy==2."


def test_every_thread_and_child_computes_and_prints_as_numpy_1():
    done = support.python(*RUN, EVERYWHERE)
    found = json.loads(done.stdout or "{}")
    assert {"early thread", "spawn", "joblib", "generator", "py_func"} <= found.keys(), done.stderr
    assert found == dict.fromkeys(found, OF_NUMPY_1)


@pytest.mark.parametrize(
    ("start", "environment", "expected"),
    [
        ([], {"ESTIMATOR_KIT": "tf2"}, OF_NUMPY_1),
        ([], {"ESTIMATOR_KIT": "tf1", "ESTIMATOR_KIT_NUMPY2": "1"}, OF_THIS_NUMPY),
        ([*RUN, "--numpy2"], {}, OF_THIS_NUMPY),
    ],
)
def test_the_variable_and_the_flag(start, environment, expected):
    done = support.python(*start, EVERYWHERE, "sample", **environment)
    assert done.stdout.strip() == expected, done.stderr


def test_install_changes_numpy_only_for_legacy_code():
    script = f"""
import runpy, estimator_kit
sample = runpy.run_path({str(EVERYWHERE)!r})["sample"]
for tf1 in (False, True):
    estimator_kit.install(tf1=tf1)
    print(sample())
"""
    done = forking.python("-c", script)
    assert done.stdout.splitlines() == [OF_THIS_NUMPY, OF_NUMPY_1], done.stderr


def test_print_options_keep_the_old_scalars():
    script = """
import numpy as np
np.set_printoptions(precision=2, legacy=False)
with np.printoptions(precision=1):
    print([np.float32(0.5)], np.array([0.123]))
print([np.float32(0.5)], np.array([0.123]))
"""
    done = support.python("-c", script, ESTIMATOR_KIT="tf2")
    assert done.stdout.splitlines() == ["[0.5] [0.1]", "[0.5] [0.12]"], done.stderr


def pretend_installed(folder, name, version, *needs):
    """Writes the record by which pip knows a package."""
    record = folder / f"{name}-{version}.dist-info"
    record.mkdir(parents=True)
    lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {x}" for x in needs)]
    (record / "METADATA").write_text("\n".join(lines))


@pytest.fixture
def with_a_new_numpy(tmp_path, monkeypatch):
    """Has child processes find NumPy 2.4 installed, and writes a script that uses it."""
    pretend_installed(tmp_path / "site-packages", "numpy", "2.4.0")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"), prepend=":")
    monkeypatch.chdir(tmp_path)
    script = "try:\n    import numpy\nexcept ImportError:\n    pass\nprint('ran')"
    (tmp_path / "script.py").write_text(script)


@pytest.mark.parametrize(
    ("arguments", "variable"),
    [
        ([*RUN, "script.py"], ""),
        (["script.py"], "tf2"),
        (["script.py"], "tf1,inherited"),
        (["-c", COMPARE, "--tpu=virtual://2", "script.py"], ""),
        (["-m", "estimator_kit.check", "script.py"], ""),
        (["-m", "estimator_kit.train", "--tf1"], ""),
        (["-c", "import estimator_kit; estimator_kit.install(tf1=True)"], ""),
    ],
    ids=["run", "variable", "child", "compare", "check", "train", "install"],
)
@pytest.mark.usefixtures("with_a_new_numpy")
def test_a_numpy_without_the_old_arithmetic_stops_legacy_code(arguments, variable):
    done = support.python(*arguments, ESTIMATOR_KIT=variable)
    assert (done.returncode != 0, done.stdout) == (True, "")
    assert FIX in done.stderr
    assert "--numpy2" in done.stderr


@pytest.mark.usefixtures("with_a_new_numpy")
def test_the_flag_and_installed_programs_get_past_the_stop(tmp_path):
    (tmp_path / "site-packages" / "tool.py").write_text("import numpy; print('ran')")
    assert support.python(*RUN, "--numpy2", "script.py").stdout == "ran\n"
    assert support.python("-m", "tool", ESTIMATOR_KIT="tf1").stdout == "ran\n"
    assert FIX in support.python("-m", "estimator_kit.info", ESTIMATOR_KIT="tf1").stdout


def test_the_fix_names_what_must_go_back_with_numpy(tmp_path, monkeypatch):
    pretend_installed(tmp_path, "eager", "1.0", "numpy>=2.3")
    pretend_installed(tmp_path, "content", "1.0", "numpy>=1.20", "numpy>=2.3; extra == 'fast'")
    monkeypatch.syspath_prepend(tmp_path)
    words = versions.command_to_hold_back("numpy", "2.0.2").split()
    assert {"numpy==2.0.2", "eager"} <= set(words)
    assert "content" not in words
