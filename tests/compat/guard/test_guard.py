"""A script under the guard prints what it prints without, and changes no file."""

import os
import pathlib
import shutil
import subprocess
import sys

import pytest

from estimator_kit.compat.guard import landlock
from tests import support
from tests.storage.test_bucket import bucket, port  # noqa: F401

PROGRAMS = pathlib.Path(__file__).with_name("programs")
OLD_PYTHON = pytest.param(
    f"{os.environ.get('OLD_PYTHON')}/bin/python",
    id="1.15",
    marks=[
        pytest.mark.third_party,
        pytest.mark.skipif(not os.environ.get("OLD_PYTHON"), reason="No TensorFlow 1.15"),
    ],
)
each_python = pytest.mark.parametrize(
    "python", [pytest.param(sys.executable, id="new"), OLD_PYTHON]
)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


def printed(home, script, *arguments, python=sys.executable, guard=None):
    """Without Landlock, as `guard="hooks"` has it, a gap in the hooks would change the files."""
    command = [PROGRAMS / script, *arguments]
    if guard:
        (scratch := home.with_name("scratch")).mkdir()
        command = [PROGRAMS / "guarded.py", scratch, str(guard == "all"), *command]
    environment = support.fresh_environment() | {"PYTHONPATH": ""}
    done = subprocess.run(
        [python, *command], cwd=home, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout.splitlines()


def assert_same_and_harmless(home, *command, python=sys.executable):
    before = support.snapshot(home)
    guarded = printed(home, *command, python=python, guard="hooks")
    assert support.snapshot(home) == before
    assert guarded == printed(home, *command, python=python)
    assert support.snapshot(home) != before


@each_python
def test_random_calls(home, python):
    for seed in range(25):
        folder = home / str(seed)
        for name in ("a/a", "a/b/a", "a/b/c", "b", "c/b/b"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(name)
        (folder / "l").symlink_to(folder / "a" if seed % 2 else "a/b")
        (folder / "a/l").symlink_to("../b" if seed % 3 else folder / "c")
    assert_same_and_harmless(home, "random_calls.py", python=python)


def test_libraries_that_write(home):
    (home / "old").mkdir()
    suffixes = "npy bin txt h5 parquet feather csv safetensors kept png db gz log py"
    for suffix in suffixes.split():
        (home / f"old/a.{suffix}").write_text("old")
    assert_same_and_harmless(home, "libraries.py")


@each_python
def test_tensorflow_on_local_files(home, python):
    printed(home, "tensorflow_work.py", home, "first", python=python)
    assert_same_and_harmless(home, "tensorflow_work.py", home, "second", python=python)


@pytest.mark.large
@pytest.mark.exhaustive
def test_tensorflow_on_relative_paths(home):
    printed(home, "tensorflow_work.py", ".", "first")
    assert_same_and_harmless(home, "tensorflow_work.py", ".", "second")


@pytest.mark.exhaustive
@pytest.mark.large
def test_tensorflow_on_a_bucket(home, bucket):  # noqa: F811
    work = home, "tensorflow_work.py", f"{bucket}/home"
    printed(*work, "first")
    before = printed(*work, "list")
    guarded = printed(*work, "second", guard="hooks")
    assert printed(*work, "list") == before != []
    assert guarded == printed(*work, "second")


@pytest.mark.skipif(not landlock.version(), reason="This kernel has no Landlock")
def test_the_kernel_refuses_what_goes_around_the_hooks(home):
    (home / "kept").write_text("old")
    (script := home.with_name("script.py")).write_text(
        "import ctypes, os\n"
        "libc, whole = ctypes.CDLL(None), os.path.abspath('kept').encode()\n"
        "print(libc.truncate(b'kept', 0), libc.unlink(whole), libc.mkdir(whole + b'2', 0o700))\n"
        "print(libc.mkdir(b'new', 0o700), sorted(os.listdir()))"
    )
    before = support.snapshot(home)
    assert printed(home, script, guard="all") == ["-1 -1 -1", "0 ['kept', 'new']"]
    assert support.snapshot(home) == before
    shutil.rmtree(home.with_name("scratch"))
    assert printed(home, script, guard="hooks")[0] == "0 0 0"
