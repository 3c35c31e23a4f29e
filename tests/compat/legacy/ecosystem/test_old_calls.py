"""The restored calls change nothing that works today, and reach only legacy code."""

import pytest

from tests import support

WORKS_TODAY = """
import builtins, copy, inspect, io, json, pickle, random, sys, traceback, warnings
import numpy as np
from numpy import asarray, mean
from unittest import mock

class Duck:
    def __array_function__(self, func, *_):
        return [func is np.sum, func is mean, func is np.array]

print(np.sum(Duck()), mean(Duck()), np.array([1], like=Duck()), copy.copy(np.sum) is np.sum)
print(type(np.sum), type(np.array), type(open), open is io.open, type(json.loads))
print(np.sum is vars(np)["sum"], pickle.dumps(np.sum), inspect.ismodule(np), np.__name__)

with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("default")
    for _ in range(2):
        np.array([1e300], dtype="f4")
        np.array([1e301], dtype="f4")
        asarray([1e302], dtype="f4")
        np.loadtxt(io.StringIO(""))
    warnings.filterwarnings("ignore", module="__main__")
    np.array([1e303], dtype="f4")
print([(each.filename[-8:], each.lineno, each.category) for each in seen])

try:
    np.array("text", float)
except ValueError as error:
    print(error, [each.lineno for each in traceback.extract_tb(error.__traceback__)])

with mock.patch("numpy.sum", return_value="replaced"):
    print(np.sum([1]))
random.seed(1)
print(np.sum([1]), random.randint(0, 99), random.Random(1).sample(range(9), 2))
"""
PROBE = """
import numpy as np, yaml

def report():
    try:
        has_old_calls = yaml.load("1") == 1
    except TypeError:
        has_old_calls = False
    print("names", hasattr(np, "float"), "calls", has_old_calls, flush=True)

if __name__ == "__main__":
    report()
"""
NOTHING, ALL = "names False calls False", "names True calls True"


def run_script(folder, text):
    (folder / "script.py").write_text(text)
    return support.run_legacy("script.py", cwd=folder).stdout


def test_what_works_today_gives_what_plain_python_gives(tmp_path):
    ours = run_script(tmp_path, WORKS_TODAY)
    assert ours == support.python("script.py", cwd=tmp_path).stdout
    assert ours.startswith("[True, False, False] [False, True, False] [False, False, True] True")
    assert ours.count("RuntimeWarning") == 3


def test_a_module_can_still_be_pickled_by_name(tmp_path):
    script = "import pickle, numpy; print(pickle.loads(pickle.dumps(numpy)) is numpy)"
    assert run_script(tmp_path, script) == "True\n"


def test_yaml_without_a_loader_knows_data_and_own_tags_but_no_python_name(tmp_path):
    script = """
import yaml
yaml.add_constructor("!twice", lambda loader, node: 2 * node.value)
yaml.add_multi_constructor("!env:", lambda loader, name, node: name)
print(yaml.load("[!!python/tuple [1, 2], !twice a, !env:HOME x]"), list(yaml.load_all("1\\n--- 2")))
for text in ("name:os.environ", "module:os", "object/apply:os.getcwd []", "object/new:int [1]"):
    for load in (lambda x: yaml.load(x), lambda x: list(yaml.load_all(x))):
        try:
            print(load("!!python/" + text))
        except yaml.YAMLError as error:
            print("refused" if "pass Loader=" in str(error) else error)
print(yaml.load("!!python/name:len", yaml.FullLoader))
"""
    assert run_script(tmp_path, script).splitlines() == [
        "[(1, 2), 'aa', 'HOME'] [1, 2]",
        *["refused"] * 8,
        "<built-in function len>",
    ]


def test_the_mode_u_goes_through_whatever_replaces_open(tmp_path):
    (tmp_path / "data").write_bytes(b"a\r\n")
    reader = "import os\ndef read(mode='rU'):\n    return open('data', mode).read()"
    (tmp_path / "reader.py").write_text(reader)
    script = """
import builtins, codecs, reader
modes, real = [], builtins.open
builtins.open = lambda file, mode, *more: modes.append(mode) or real(file, mode, *more)
texts = [open("data", "U").read(), reader.read(), reader.read("rb")]
print([*texts, codecs.open("data", "rU").read()])
print(modes.count("r"), modes.count("rb"))
"""
    assert run_script(tmp_path, script) == "['a\\n', 'a\\n', b'a\\r\\n', 'a\\n']\n3 1\n"


def test_a_module_that_wraps_open_keeps_the_real_one(tmp_path):
    script = """
import builtins
OLD_MODE, real = "rU", open
builtins.open = lambda *args: real(*args)
print(open(__file__).read(7).split())
"""
    assert run_script(tmp_path, script) == "['import']\n"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Installs the module and the command `probe` for the user, and returns the command."""
    packages, command = tmp_path / "user" / "site-packages", tmp_path / "user" / "bin" / "probe"
    packages.mkdir(parents=True)
    (packages / "probe.py").write_text(PROBE)
    command.parent.mkdir()
    command.write_text("import probe; probe.report()")
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=":")
    return command


def starting(*children):
    """Returns a script that starts Python with each of these lists of arguments."""
    starts = [f"subprocess.run([sys.executable, *{each!r}], check=True)" for each in children]
    return "\n".join(["import subprocess, sys", *starts])


@pytest.mark.parametrize("launch", [["-m", "estimator_kit.run"], []], ids=["run", "variable"])
def test_of_a_scripts_children_only_its_own_code_is_reached(tmp_path, installed, launch):
    (tmp_path / "own.py").write_text("import probe; probe.report()")
    through_an_installed_runner = ["-m", "cProfile", "-o", "profile", "own.py"]
    script = starting([str(installed)], ["-m", "probe"], ["own.py"], through_an_installed_runner)
    (tmp_path / "script.py").write_text(script)
    done = support.python(*launch, "script.py", cwd=tmp_path, ESTIMATOR_KIT="" if launch else "tf2")
    assert done.stdout.splitlines() == [NOTHING, NOTHING, ALL, ALL], done.stderr


def test_an_installed_program_is_reached_where_the_user_asks_for_it(tmp_path, installed):
    script = starting(["-m", "estimator_kit.run", str(installed)])
    assert run_script(tmp_path, script).splitlines() == [ALL]
    launcher = installed.with_name("launcher")
    launcher.write_text(starting([str(installed)]))
    assert support.python(launcher, ESTIMATOR_KIT="tf2").stdout.splitlines() == [ALL]


def test_an_installed_legacy_program_gets_its_parents_tensorflow(tmp_path, installed):
    installed.write_text("import tensorflow as tf, probe; print(tf.__version__); probe.report()")
    (tmp_path / "script.py").write_text(starting([str(installed)]))
    done = support.run_legacy("--tf1", "script.py", cwd=tmp_path)
    assert done.stdout.splitlines() == ["1.15.5", "names True calls False"]


def test_an_old_keyword_or_mode_loses_nothing_of_a_file(tmp_path):
    (tmp_path / "data").write_text('{"a": 1}')
    (tmp_path / "job.py").write_text(
        "import io, json, pathlib\n"
        "print(json.load(io.open('data', 'rU'), encoding='utf-8'))\n"
        "print(json.loads(pathlib.Path('data').open('rU').read(), encoding='utf-8'))"
    )
    done = support.python("-m", "estimator_kit.run", "job.py", cwd=tmp_path)
    assert done.stdout == "{'a': 1}\n{'a': 1}\n", done.stderr
