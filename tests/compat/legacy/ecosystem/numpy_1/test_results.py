"""Replays expressions whose answers were recorded on NumPy 1.18 and 1.26. See `trial.py`."""

import json
import pathlib

import numpy as np
import pytest

from tests import forking, support

HERE = pathlib.Path(__file__).parent
KNOWN = set((HERE / "known_differences.txt").read_text().splitlines())


def differences(fixture, folder, *start, **environment):
    output = folder / "differences.json"
    arguments = [HERE / "trial.py", "replay", HERE / f"{fixture}.json.gz", output]
    done = support.python(*start, *arguments, **environment)
    assert done.returncode == 0, done.stderr
    by_name = json.loads(output.read_text())
    return {
        x: answers for each in by_name.values() for x, answers in each.items() if x not in KNOWN
    }


def test_code_for_2_15_gets_the_answers_of_numpy_1_26(tmp_path):
    assert differences("1.26", tmp_path, "-m", "estimator_kit.run") == {}


def test_code_for_1_15_gets_those_of_numpy_1_18(tmp_path):
    assert differences("1.18", tmp_path, ESTIMATOR_KIT="tf1") == {}


@pytest.mark.skipif(np.__version__ < "2", reason="This is NumPy 1.")
def test_the_trial_tells_numpy_2_from_numpy_1(tmp_path):
    assert len(differences("1.26", tmp_path)) > 100


def test_a_library_gets_the_old_results_only_if_it_imports_tensorflow(tmp_path):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    code = "import numpy as np\ndef ask():\n    return np.issubdtype('f4', float)\n"
    (packages / "modern.py").write_text(code)
    (packages / "old.py").write_text(f"import tensorflow\n{code}")
    script = f"import sys; sys.path.append({str(packages)!r}); import modern, old\n"
    (tmp_path / "script.py").write_text(script + "print(modern.ask(), old.ask())")
    done = support.run_legacy("--tf1", "script.py", cwd=tmp_path, start=forking.python)
    assert done.stdout == "False True\n"
