"""The command, with the real uv and a folder of small packages for its index."""

import http.server
import json
import os
import shlex
import shutil
import subprocess
import sys
import threading
from importlib import metadata

import pytest

from estimator_kit import setup
from estimator_kit.setting_up import own_copy
from tests import support
from tests.setting_up.support import (
    about,
    add_what_the_kit_needs,
    compiled_wheel,
    sdist,
    source_files,
    wheel,
    write,
)

QUICK = ("--no-contrib", "--no-trial")
TRAIN = """
import tensorflow as tf
import aging, helper
from package import settings

def model_fn(features, mode):
    loss = tf.square(tf.get_variable("w", initializer=0.0) - features)
    step = tf.train.GradientDescentOptimizer(0.25).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

if __name__ == "__main__":
    trained = tf.estimator.Estimator(model_fn).train(lambda: tf.constant(8.0), steps=settings.STEPS)
    print(trained.get_variable_value("w"))
"""


@pytest.fixture
def index(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    folder.mkdir()
    add_what_the_kit_needs(folder)
    for name in [each for each in os.environ if each.startswith(("UV_", "PIP_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = [{str(folder)!r}]\n")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "my project", {"train.py": "import tensorflow"})


@pytest.fixture
def set_up(index, project, capfd):
    def run(*flags, files=None, code=0):
        write(project, files or {})
        found = setup.main([*map(str, flags), str(project)])
        output = capfd.readouterr()
        assert found == code, output
        return output.out + output.err

    return run


def ask(project, code):
    python = project / ".venv-estimator-kit/bin/python"
    return subprocess.check_output([python, "-I", "-c", code], text=True).strip()


def installed(project):
    """Returns each release in the environment's own folder."""
    (folder,) = project.glob(".venv-estimator-kit/lib/*/site-packages")
    return {x.name: x.version for x in metadata.distributions(path=[str(folder)])}


def test_an_old_project_trains_with_the_command_that_is_printed(index, project, set_up):
    wheel(index, "aging", "1.0", files={"aging.py": "from collections import Gone"})
    wheel(index, "base", "1.0")
    wheel(index, "base", "2.0")
    wheel(index, "aging", "2.0", "base>=2", files={"aging.py": ""})
    wheel(index, "helper", "1.0", files={"helper.py": "import docopt"})
    wheel(index, "docopt", "1.0", files={"docopt.py": ""})
    files = {
        "requirements.txt": "tensorflow-gpu==1.12.0\naging==1.0\nhelper\nbase==1.0",
        "package/__init__.py": "",
        "package/settings.py": "STEPS = 3",
        "package/train.py": TRAIN,
        "package/plot.py": "import nowhere",
    }
    text = set_up("--no-contrib", files=files)
    assert text.index("aging==1.0 (requirements.txt:2) -> 1.0") < text.index("Installing")
    assert "aging 2.0: 1.0 fails with ImportError: cannot import name 'Gone'" in text
    assert "base==1.0 (requirements.txt:4) -> base 2.0: it conflicts" in text
    assert "import docopt (helper) -> docopt 1.0" in text
    assert "nowhere (package/plot.py:1)" in text.partition("These are not installed")[2]
    assert "aging==2.0\n" in (project / "estimator-kit.lock").read_text()
    command = shlex.split(text.splitlines()[-1])
    assert command[1:] == ["run", "--tf1", "-m", "package.train"]
    variables = {x: y for x, y in support.fresh_environment().items() if x != "PYTHONPATH"}
    done = subprocess.run(command, cwd=index, env=variables, capture_output=True, text=True)
    assert done.stdout == "7.0\n", done.stderr  # Each step halves the distance to 8.


def test_what_is_kept_held_replaced_and_left_out(index, project, set_up):
    for name, releases in {
        "kept": "1.0 2.0", "loose": "1.0 2.0", "scikit-learn": "1.5.0", "sklearn": "0.0",
        "tensorflow-hub": "0.7.0 0.15.0 0.16.1", "tensorflow-datasets": "4.9.2", "enum34": "1.1",
        "tfds-nightly": "1.0", "tensorflow-gpu": "1.12.0", "numpy": "1.16.0", "tqdm": "4.20",
        "estimator-kit": "99", "mine": "1.0", "yanked": "1.1.0 1.1.4 3.0", "six": "1.11 1.16",
    }.items():  # fmt: skip
        for release in releases.split():
            wheel(index, name, release)
    old = ["tensorflow-gpu<2", "numpy<1.17", "protobuf<4", "tfds-nightly", "enum34", "mine"]
    wheel(index, "old-library", "1.0", *old, "estimator-kit", "loose>=2", "six<1.12")
    lines = "kept==1.0 loose==1.0 sklearn tensorflow_hub==0.7.0 numpy==1.16.0 tqdm==4.20 futures"
    lines += " yanked==1.0 old-library unpublished os"
    files = {"requirements.txt": "\n".join(lines.split()), "setup.py": "setup(name='mine')"}
    text = set_up(*QUICK, files=files)
    found = installed(project)
    expected = {
        "kept": "1.0", "loose": "2.0", "scikit-learn": "1.5.0", "tensorflow-hub": "0.15.0",
        "tensorflow-datasets": "4.9.2", "yanked": "1.1.4", "old-library": "1.0", "mine": "0",
        "six": "1.16", "estimator-kit": own_copy.find().version,
    } | {x: metadata.version(x) for x in ("numpy", "protobuf", "keras", "tqdm")}  # fmt: skip
    assert {name: found[name] for name in expected} == expected
    assert found.keys().isdisjoint(["sklearn", "enum34", "tfds-nightly", "tensorflow-gpu", "cuda"])
    assert "loose==1.0 (requirements.txt:2) -> loose 2.0: it conflicts" in text
    assert "estimator-kit needs tqdm>=4.64" in text
    left_out = text.partition("Left out:")[2]
    assert "futures (requirements.txt:7): Python 3 has it" in left_out
    assert "unpublished (requirements.txt:10): " in left_out
    lock = (project / "estimator-kit.lock").read_text().splitlines()
    locked = dict(line.split("==") for line in lock if not line.startswith("#"))
    assert locked == {x: y for x, y in found.items() if x not in ("mine", "estimator-kit")}


@pytest.mark.parametrize(("pin", "expected"), [("0.1.18", "0.1.18"), ("0.1.17", "0.1.21")])
def test_another_patch_of_a_tested_library_is_kept_if_it_exists(
    index, project, set_up, pin, expected
):
    for release in ("0.1.18", "0.1.21"):
        wheel(index, "mesh-tensorflow", release)
    set_up(*QUICK, files={"requirements.txt": f"mesh-tensorflow=={pin}"})
    assert installed(project)["mesh-tensorflow"] == expected


def test_the_pin_of_an_imported_package_goes_before_the_others(index, project, set_up):
    for release in ("1.0", "2.0"):
        wheel(index, "inner", release)
    wheel(index, "outer", "1.0", "inner>=2")
    wheel(index, "outer", "2.0")
    set_up(*QUICK, files={"requirements.txt": "inner==1.0\nouter==1.0", "a.py": "import outer"})
    assert (installed(project)["outer"], installed(project)["inner"]) == ("1.0", "2.0")


def test_an_import_alone_installs_only_a_known_package(index, project, set_up):
    for name in (
        "squatted",
        "cv2",
        "opencv-python-headless",
        "nltk",
        "dill",
        "fire",
        "rare",
        "mock",
    ):
        wheel(index, name, "9.0")
    files = {
        "a.py": "import squatted, cv2, fire, rare\ntry:\n import nltk\nexcept ImportError:\n pass",
        "fire.py": "",
        "a_test.py": "import mock",
        "setup.py": "setup(name='a', extras_require={'x': ['rare'], 'y': ['dill']})",
    }
    text = set_up(*QUICK, files=files)
    found = installed(project).keys()
    assert found >= {"opencv-python-headless", "rare"}
    assert found.isdisjoint(["squatted", "cv2", "nltk", "fire", "mock", "dill"])
    assert "--with=PACKAGE.\n  squatted (a.py:1)\n" in text
    set_up(*QUICK, "--with=squatted", "--extra=y")
    assert installed(project).keys() >= {"squatted", "dill"}


def test_the_libraries_for_gpus_come_along_if_this_tensorflow_has_them(
    index, project, set_up, tmp_path, monkeypatch
):
    wheel(index, "cuda", "1.0")
    write(tmp_path, {"site/nvidia_cudnn_cu12-9.dist-info/METADATA": about("nvidia-cudnn-cu12", 9)})
    monkeypatch.syspath_prepend(tmp_path / "site")
    set_up(*QUICK, files={"requirements.txt": "tensorflow-gpu==1.15"})
    assert "cuda" in installed(project)


def test_a_private_name_is_not_taken_from_the_public_index(index, set_up):
    wheel(index, "in-house", "9.0")
    wheel(index, "nltk", "3.0")
    files = {"requirements.txt": "--extra-index-url https://index.test/simple\nin-house\nnltk"}
    text = set_up("--dry-run", files=files)
    assert "Left out:\n  in-house (requirements.txt:2): requirements.txt:1 names another" in text
    assert "nltk (requirements.txt:3) -> 3.0" in text


def test_sources_are_built_unless_they_fail_or_are_compiled(index, project, set_up, tmp_path):
    for name in ("plain", "broken"):
        wheel(index, name, "2.0")
    compiled_wheel(index, "native", "2.0")
    sdist(index, "plain", "1.0")
    sdist(index, "broken", "1.0", backend="raise SystemExit(1)")
    sdist(index, "native", "1.0", backend=f"open({str(tmp_path / 'compiled')!r}, 'w')")
    set_up(*QUICK, files={"requirements.txt": "plain==1.0\nbroken==1.0\nnative==1.0"})
    found = installed(project)
    assert (found["plain"], found["broken"], found["native"]) == ("1.0", "2.0", "2.0")
    assert not (tmp_path / "compiled").exists()


def test_a_repository_is_locked_at_its_commit_and_a_lost_one_is_listed(
    index, project, set_up, tmp_path
):
    repository = write(tmp_path / "forked", source_files(index, "forked", "1.0"))
    git = ["git", "-C", repository, "-c", "user.name=a", "-c", "user.email=a@a.test"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "a"]):
        subprocess.run([*git, *arguments], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    wheel(index, "lost", "9.0")
    lines = f"-e git+{repository.as_uri()}#egg=forked\ngit+{tmp_path.as_uri()}/lost.git"
    text = set_up(*QUICK, files={"requirements.txt": lines})
    assert installed(project)["forked"] == "1.0"
    assert f"/forked@{commit}\n" in (project / "estimator-kit.lock").read_text()
    assert "lost" not in installed(project)
    assert "lost.git (requirements.txt:2)" in text.partition("Left out:")[2]


def test_running_again_keeps_the_locked_releases(index, project, set_up):
    wheel(index, "moving", "1.0")
    wheel(index, "dropped", "1.0")
    set_up(*QUICK, files={"requirements.txt": "moving\ndropped"})
    wheel(index, "moving", "2.0")
    set_up(*QUICK, files={"requirements.txt": "moving"})
    assert installed(project)["moving"] == "1.0"
    assert "dropped" not in installed(project)
    set_up(*QUICK, "--upgrade")
    assert installed(project)["moving"] == "2.0"


@pytest.mark.parametrize("is_checkout", [True, False])
def test_the_environment_gets_this_very_copy(project, set_up, tmp_path, monkeypatch, is_checkout):
    home = tmp_path / "home"
    for package in ("estimator_kit", "input_fns", "model_fns"):
        write(home, {f"{package}/__init__.py": "MARK = 'first'", f"{package}/data.txt": ""})
    for name in ("estimator_kit.pth", "pyproject.toml")[: 2 if is_checkout else 1]:
        shutil.copy(os.path.join(support.ROOT, name), home)
    lines = [str(each) for each in own_copy.find().requirements]
    monkeypatch.setattr(own_copy, "_HOME", home)
    monkeypatch.setattr(own_copy.metadata, "requires", lambda _: lines)
    set_up(*QUICK)
    write(home, {"estimator_kit/__init__.py": "MARK = 'edited'"})
    mark = ask(project, "import estimator_kit; print(estimator_kit.MARK)")
    assert mark == ("edited" if is_checkout else "first")


def test_a_dry_run_and_a_refusal_write_nothing(project, set_up, monkeypatch):
    before = support.snapshot(project)
    assert "Held: " in set_up("--dry-run")
    for stream in (sys.stdin, sys.stdout):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    monkeypatch.setattr("builtins.input", lambda _: "n")
    assert "Nothing was installed" in set_up(code=1)
    assert support.snapshot(project) == before


@pytest.mark.parametrize(
    ("file", "flag"),
    [(".venv-estimator-kit/pyvenv.cfg", "--venv"), ("estimator-kit.lock", "--lock")],
)
def test_what_is_not_ours_is_left_alone(project, set_up, file, flag):
    before = support.snapshot(write(project, {file: "Someone else's"}))
    assert flag in set_up(code=2)
    assert support.snapshot(project) == before


def test_an_active_environment_is_not_touched(project, set_up, tmp_path, monkeypatch):
    other = tmp_path / "other"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", other], check=True)
    before = support.snapshot(other)
    monkeypatch.setenv("VIRTUAL_ENV", str(other))
    monkeypatch.setenv("UV_PYTHON", str(other / "bin/python"))
    set_up(*QUICK, f"--venv={tmp_path / 'new'}", f"--lock={tmp_path / 'locks/a.txt'}")
    assert support.snapshot(other) == before
    assert os.listdir(project) == ["train.py"]
    assert (tmp_path / "new/bin/estimator-kit").exists()


def test_contrib_is_installed_and_its_failure_is_reported(set_up, tmp_path):
    text = set_up(f"--contrib-from={tmp_path}", code=2)
    assert "contrib is not" in text
    assert "--from has no tensorflow-1.15.5" in text


def test_an_index_that_fails_is_not_taken_for_one_without_the_packages(
    set_up, tmp_path, monkeypatch
):
    class Failing(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(503)

    with http.server.HTTPServer(("127.0.0.1", 0), Failing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/simple"
        (tmp_path / "uv.toml").write_text(f"index-url = {json.dumps(address)}")
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        text = set_up("--dry-run", code=42)
        server.shutdown()
    assert "UV_DEFAULT_INDEX" in text


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--with=numpy==1.16", "cannot change numpy"),
        ("--with=a b c", "takes a requirement"),
        ("--with=unpublished", "cannot be installed"),
        ("--extra=gpu", "has no extra 'gpu'"),
    ],
)
def test_bad_flags(set_up, flag, message):
    assert message in set_up(flag, code=2)
