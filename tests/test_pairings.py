"""Adding a case to a test does not change the settings in which its other cases run."""

import pathlib

from tests import support

CONFTEST = """
import pytest
from tests import pairings

@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    pairings.mark_repeats_as_exhaustive(items)
"""
TESTS = """
import pytest

each_device = pytest.mark.parametrize("device", ["cpu", "tpu", "pjrt"])

@each_device
@pytest.mark.parametrize("case", {cases})
def test_with_cases(case, device): ...

@each_device
def test_alone(device): ...
"""


def chosen(folder, cases):
    folder.mkdir()
    (folder / "conftest.py").write_text(CONFTEST)
    (folder / "test_it.py").write_text(TESTS.format(cases=list(cases)))
    flags = "--collect-only", "-q", "-m", "not exhaustive", "--disable-warnings"
    root = str(pathlib.Path(__file__).parent.parent)
    done = support.python("-m", "pytest", *flags, cwd=folder, PYTHONPATH=root)
    return {line.partition("::")[2] for line in done.stdout.splitlines() if "::" in line}


def test_a_new_case_adds_one_pairing_and_changes_none(tmp_path):
    before, after = chosen(tmp_path / "a", "bcdefgh"), chosen(tmp_path / "b", "abcdefgh")
    assert before < after
    assert (len(before), len(after)) == (7 + 3, 8 + 3)
    assert len({name.rpartition("-")[2] for name in before if "cases" in name}) > 1
