import importlib
import pathlib
import re
import types

import pytest
from tensorflow.python.training import saver

import estimator_kit
from estimator_kit import info
from estimator_kit.compat import patches
from estimator_kit.compat.patches import Patch, Scope, State
from tests import forking

FIND_OUR_CODE_IN_THEIRS = """
import inspect, os, sys
import estimator_kit
from estimator_kit import train
from estimator_kit.compat import patches

estimator_kit.install(tf1=True)
assert sys.modules["tensorflow.python.util.deprecation"]._PRINT_DEPRECATION_WARNINGS is False
assert train.main("--model-dir=run --mode=train --model=mlp --max-steps=1 --seed=1".split()) == 0
home, aliases = os.path.dirname(estimator_kit.__file__), {}
for name, module in list(sys.modules.items()):
    file = str(vars(module).get("__file__"))
    if type(module).__name__ == "module" and "-packages" in file and not file.startswith(home):
        classes = [x for x in vars(module).values() if issubclass(type(x), type)]
        for owner in (module, *(x for x in classes if vars(x).get("__module__") == name)):
            for key, value in list(vars(owner).items()):
                value = value.__func__ if type(value) in (classmethod, staticmethod) else value
                if type(value) is type(lambda: 0) and value.__code__.co_filename.startswith(home):
                    aliases.setdefault(value, set()).add(key)
found = set().union(*aliases.values())
assert {"__new__", "master_job", "predict_proba", "_dropout"} <= found, found
declared = {name for x in patches.every() for name in x.names}
print("Undeclared:", [sorted(each) for each in aliases.values() if not each & declared])
"""


@pytest.fixture
def library(monkeypatch):
    """A module to patch, and a registry that forgets those patches."""
    monkeypatch.setattr(patches, "_declared", patches.every())
    module = types.ModuleType("library")
    module.Counter = type("Counter", (), {"add": lambda self, x: x + 1})
    monkeypatch.setitem(patches.sys.modules, "library", module)
    return module


def test_every_patch_finds_its_target(capsys):
    assert info.main(["--patches"]) == 0
    out = capsys.readouterr().out
    assert "python.ops.nn_ops:_dropout\n    Keys dropout" in out
    states = {entry.split()[0]: entry.splitlines()[-1] for entry in re.split(r"\n(?=\S)", out)}
    assert states["python.ops.rnn:_should_cache"] == "    In this process: applied."
    assert states["keras.engine.base_layer:Layer.apply"] == "    In this process: not applied."


def test_all_missing_targets_are_named(monkeypatch, capsys):
    monkeypatch.delattr(saver.Saver, "build")
    monkeypatch.delattr(saver.ops.Graph, "_create_op_internal")
    assert info.main(["--patches"]) == 2
    error = capsys.readouterr().err
    assert "patches python.training.saver:Saver.build, which is not there" in error
    assert "Graph._create_op_internal, which is not there" in error


def test_none_of_our_functions_enters_a_library_undeclared(tmp_path):
    done = forking.python("-c", FIND_OUR_CODE_IN_THEIRS, cwd=tmp_path)
    assert done.stdout.endswith("Undeclared: []\n"), done.stdout + done.stderr


def test_temporary_patches_and_settings_go_through_the_registry():
    root = pathlib.Path(estimator_kit.__file__).parents[1]
    packages = ("estimator_kit", "model_fns", "input_fns")
    sources = [path for name in packages for path in (root / name).rglob("*.py")]
    assert [path.name for path in sources if "import mock" in path.read_text()] == ["patches.py"]
    for path in sources:
        if "compat" not in path.parts:
            assert not re.search(r"jax\.config\.update|field_size_limit", path.read_text()), path


def test_wrapping_twice_wraps_once(library):
    patch = Patch("library:Counter.add", Scope.MODEL, "")
    for _ in range(2):
        patch.wrap(lambda add, counter, x: 10 * add(counter, x))
    assert library.Counter().add(1) == 20


def test_a_replacement_ends_with_its_block_and_spares_other_instances(library):
    one, other = library.Counter(), library.Counter()
    with Patch("library:Counter.add", Scope.MODEL, "").replaced(abs, on=one):
        assert (one.add(-5), other.add(-5)) == (5, -4)
    assert one.add(-5) == -4


def test_an_addition_spares_what_is_there_and_a_change_needs_its_target(library):
    Patch("library:Counter.add,clear", Scope.MODEL, "", adds=True).set("new", "new")
    assert (library.Counter().add(1), library.Counter.clear) == (2, "new")
    with pytest.raises(ImportError, match=r"library:Counter\.gone, which is not there"):
        Patch("library:Counter.gone", Scope.MODEL, "").set("new")
    assert not hasattr(library.Counter, "gone")


def test_a_patch_records_what_has_become_of_it(library):
    wrapped, replaced, failed = (Patch("library:Counter.add", Scope.MODEL, "") for _ in range(3))
    assert wrapped.state == State.NOT_APPLIED
    wrapped.wrap(lambda add, counter, x: x)
    with replaced.replaced(abs):
        pass
    with pytest.raises(ZeroDivisionError), failed.applying():
        library.Counter.add = 1 / 0
    assert wrapped.state == State.APPLIED
    assert replaced.state == State.TEMPORARY
    assert failed.state == State.NOT_APPLIED


def test_a_patch_waits_for_its_module(library, tmp_path, monkeypatch):
    (tmp_path / "late_library.py").write_text("answer = 1")
    monkeypatch.syspath_prepend(tmp_path)
    patch = Patch("late_library:answer", Scope.MODEL, "")
    patch.on_import(lambda: patch.set(2))
    assert patch.state == State.WAITING
    assert importlib.import_module("late_library").answer == 2
    assert patch.state == State.APPLIED
