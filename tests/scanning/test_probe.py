"""Looking a name up runs no program, and survives a library that crashes."""

import os
import sys

import pytest

from estimator_kit.scanning import lookup, probe
from estimator_kit.scanning.names import Answer, Name


def test_no_main_module_is_run():
    assert lookup.answer(Name("numpy.f2py", "__main__")) == Answer()


def test_an_unknown_package_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "stranger").mkdir()
    (tmp_path / "stranger/__init__.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    assert lookup.answer(Name("stranger.inner", "name")) == Answer()
    assert "stranger" not in sys.modules


@pytest.mark.exhaustive
def test_a_library_that_crashes_is_named_and_the_rest_is_answered(tmp_path, monkeypatch):
    (tmp_path / "tensorflow_broken.py").write_text("import os\nos._exit(3)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    broken, session = Name("tensorflow_broken"), Name("tensorflow", "Session")
    _, with_tf1 = probe.ask([broken, session])
    assert "tensorflow_broken crashes" in with_tf1[broken].error
    assert with_tf1[session].exists
