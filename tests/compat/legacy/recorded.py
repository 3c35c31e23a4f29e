"""Runs a 1.x program under `--tf1`, and compares it with what TensorFlow 1.15 gave for it."""

import json
import pathlib

import pytest

from tests import forking

HERE = pathlib.Path(__file__).parent
FIXTURES = HERE / "fixtures"

_WITHOUT_SLIM = """
import sys
sys.modules["tf_slim"] = None
from estimator_kit import run
sys.exit(run.main(sys.argv[1:]))
"""


def fixture(program):
    return json.loads((FIXTURES / f"{program}.json").read_text())


def results(program, folder, *cases, slim=True, start=forking.python, **environment):
    launcher = ["-m", "estimator_kit.run"] if slim else ["-c", _WITHOUT_SLIM]
    arguments = ["--tf1", HERE / f"programs/{program}.py", folder / "found.json", *cases]
    done = start(*launcher, *arguments, cwd=folder, **environment)
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads((folder / "found.json").read_text())


def leaves(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {k: v for key, each in items for k, v in leaves(each, f"{path}/{key}").items()}
    return {path: value}


def assert_as_under_1_15(program, folder, *cases, **settings):
    expected = {name: x for name, x in fixture(program).items() if name in cases or not cases}
    assert leaves(results(program, folder, *cases, **settings)) == {
        path: pytest.approx(value, abs=1e-5, rel=1e-5) if isinstance(value, float) else value
        for path, value in leaves(expected).items()
    }
