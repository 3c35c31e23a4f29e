"""A project for Python 2 does under `--python2` what it did on Python 2.7."""

import os
import pathlib
import subprocess
import textwrap

import pytest

from tests import forking, support

PROGRAMS = pathlib.Path(__file__).with_name("programs")
RUN = ["-m", "estimator_kit.run", "--tf1"]
HALF = "def half(x):\n    print 'halving'\n    return x / 2\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Returns a function that writes files, by their paths, into the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)

    def write(files):
        for name, source in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(source).lstrip("\n"))

    return write


def printed(*arguments, start=support.python, **environment):
    done = start(*RUN, "--python2", *arguments, **environment)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def test_the_language():
    assert printed(PROGRAMS / "language.py2") == (PROGRAMS / "language.txt").read_text()


@pytest.mark.parametrize("name", ["tensors", "text_and_bytes"])
def test_programs_with_tensorflow(name):
    done = forking.python(*RUN, "--python2", PROGRAMS / f"{name}.py2")
    assert done.stdout == (PROGRAMS / f"{name}.txt").read_text(), done.stderr
    assert "AutoGraph could not" not in done.stderr


@pytest.mark.third_party
@pytest.mark.skipif(not os.environ.get("OLD_PYTHON_2"), reason="No Python 2.7")
@pytest.mark.parametrize("name", ["language", "tensors", "text_and_bytes"])
def test_python_2_7_prints_what_is_recorded(name):
    command = [f"{os.environ['OLD_PYTHON_2']}/bin/python", "-E", PROGRAMS / f"{name}.py2"]
    environment = support.fresh_environment()
    environment.pop("TF2_BEHAVIOR", None)  # This process's TensorFlow has set it.
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.stdout == (PROGRAMS / f"{name}.txt").read_text(), done.stderr


def test_imports_within_a_package(project):
    project({
        "trainer/__init__.py": "from model import model",
        "trainer/model.py": "import os, random, parts.sizes\nmodel = random.OWN, parts.sizes.SIZE",
        "trainer/random.py": "OWN = 'own'",
        "trainer/parts/__init__.py": "",
        "trainer/parts/sizes.py": "SIZE = 7 / 2",
        "trainer/modern.py": """
            from __future__ import absolute_import, division, print_function
            import random
            print(hasattr(random, "OWN"), 7 / 2, eval("7 / 2"), round(0.5), sep="|")
        """,
        "trainer/task.py": """
            import model as module, modern
            from commands import own
            print module.model, own
        """,
        "commands.py": "own = 'commands'",
    })  # fmt: skip
    assert printed("-m", "trainer.task") == "False|3.5|3.5|1.0\n('own', 3) commands\n"


def test_a_star_import_keeps_the_importers_own_names(project):
    project({
        "first.py": "def filter(*_): return 'own'",
        "second.py": "kept = filter(None, [0, 1])",
        "main.py": "from first import *\nfrom second import *\nprint filter(), kept",
    })  # fmt: skip
    assert printed("main.py") == "own [1]\n"


def test_only_the_projects_python_2_is_converted(project):
    project({
        "libraries/installed.py": "half = 7 / 2",
        "libraries/installed-1.dist-info/RECORD": "installed.py,,\n",
        "ported.py": "half = f'{7 / 2}'",
        "prints.py": "half = 7 / 2\nprint(end='')",
        "main.py": """
            import sys
            sys.path.append("libraries")
            import installed, ported, prints
            print installed.half, ported.half, prints.half
        """,
    })  # fmt: skip
    assert printed("main.py") == "3.5 3.5 3.5\n"
    assert printed("main.py", ESTIMATOR_KIT_PYTHON2="other,installed") == "3 3.5 3.5\n"


def test_no_file_changes_and_no_cached_code_is_mixed_up(project, tmp_path):
    project({"sizes.py": "half = 7 / 2", "main.py": "import sizes\nprint(sizes.half)"})
    before = support.snapshot(tmp_path)
    assert printed("main.py") == "3\n"
    assert support.snapshot(tmp_path) == before
    assert support.python("main.py").stdout == "3.5\n"
    assert list(tmp_path.glob("__pycache__/sizes*.pyc"))
    assert printed("main.py") == "3\n"


def test_a_traceback_has_the_files_own_lines(project):
    project({
        "main.py": """
            def fails((a, b)):
                print \\
                    "first"
                try:
                    raise ValueError, \\
                        "second"
                except ValueError, (message,):
                    print message, a / b
            fails((1, 0))
        """
    })  # fmt: skip
    lines = support.python(*RUN, "--python2", "main.py").stderr.splitlines()
    places = [line.split(", ", 1)[1] for line in lines if line.startswith("  File")]
    assert places == ["line 5, in fails", "line 9, in <module>", "line 8, in fails"]
    assert lines[-2].strip() == "print message, a / b"
    assert lines[-1].startswith("ZeroDivisionError")


def test_a_syntax_error_names_its_line(project):
    project({"broken.py": "print 'a'\nx = = 1\n", "main.py": "import broken"})
    errors = support.python(*RUN, "--python2", "main.py").stderr
    assert 'broken.py", line 2\n    x = = 1' in errors
    assert "estimator_kit" not in errors


def test_child_processes(project):
    project({
        "sizes.py": HALF,
        "child.py": "import sys, sizes\nprint sizes.half(int(sys.argv[1])), 1 / 2",
        "main.py": """
            import multiprocessing, subprocess, sys
            def third(x):
                return x / 3
            if __name__ == "__main__":
                subprocess.check_call([sys.executable, "-u", "child.py", "7"])
                subprocess.check_call([sys.executable, "-m", "child", "9"])
                print multiprocessing.get_context("spawn").Pool(1).map(third, [7])
        """,
    })  # fmt: skip
    assert printed("main.py").split() == ["halving", "3", "0", "halving", "4", "0", "[2]"]


def test_a_set_has_one_order_in_every_run(project):
    project({"main.py": "print list(set('abcdefghijklmnopqrstuvwxyz'))"})
    assert printed("main.py") == printed("main.py")


def test_a_demand_for_a_version_goes_by_its_numbers(project):
    project({
        "library.py": "__version__ = '1.15.5'",
        "main.py": """
            import library
            assert "1.4" <= library.__version__
            if library.__version__ < "1.4.0":
                raise ImportError
            print library.__version__ < "1.4"
            assert library.__version__ >= "1.16", "too old"
        """,
    })  # fmt: skip
    done = support.python(*RUN, "--python2", "main.py")
    assert (done.stdout, done.stderr.splitlines()[-1]) == ("True\n", "AssertionError: too old")


def test_the_environment_variables(project):
    project({"main.py": "print 7 / 2"})
    assert support.python("main.py", ESTIMATOR_KIT="tf1", ESTIMATOR_KIT_PYTHON2="1").stdout == "3\n"


def test_install_and_true_division_under_autograph(project):
    project({"classic.py": HALF, "true.py": f"from __future__ import division\n{HALF}"})
    code = """import estimator_kit
estimator_kit.install(python2=True)
import classic, true, tensorflow as tf
print([float(tf.function(each.half)(tf.constant(7))) for each in (classic, true)])"""
    assert forking.python("-c", code).stdout == "halving\nhalving\n[3.0, 3.5]\n"


def test_a_home_folder_that_cannot_be_written(project):
    project({"main.py": "print 7 / 2"})
    assert printed("main.py", XDG_CACHE_HOME="/dev/null/cache", HOME="/dev/null") == "3\n"


@pytest.mark.parametrize(
    "source",
    ["print 'a'", "len(map(int, '1'))", "xrange(1)", "import cPickle", "import package.module"],
)
def test_without_the_flag_the_hint_names_it(project, source):
    project({
        "main.py": source,
        "package/__init__.py": "",
        "package/module.py": "import sibling",
        "package/sibling.py": "",
    })  # fmt: skip
    assert "Add --python2" in support.python(*RUN, "main.py").stderr


def test_a_plain_mistake_gets_no_such_hint(project):
    project({"main.py": "x = = 1"})
    errors = support.python(*RUN, "main.py").stderr
    assert "SyntaxError" in errors
    assert "python2" not in errors


def test_text_against_bytes_gets_a_hint(project):
    project({"main.py": "word = u'a'.encode('utf-8')\n{'a': 1}.get(word)\nword.find('b')"})
    warning, error = support.python(*RUN, "--python2", "main.py").stderr.split("Traceback")
    assert "main.py:2: BytesWarning" in warning
    assert "tf.compat.as_str" in warning
    assert "tf.compat.as_str" in error
