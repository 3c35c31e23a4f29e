"""`estimator-kit install-contrib`, with small wheels in place of TensorFlow's."""

import hashlib
import zipfile

import pytest

from estimator_kit import install_contrib
from estimator_kit.compat.legacy.originals import wheels
from tests import forking

CONTENTS = [
    {
        "tensorflow_core/contrib/crf/__init__.py": "from .python.crf import *",
        "tensorflow_core/contrib/crf/python/__init__.py": "",
        "tensorflow_core/contrib/crf/python/crf.py": "import tensorflow as tf\nanswer = tf.VERSION",
        "tensorflow_core/contrib/crf/_kernels.so": "",
        "tensorflow_core/python/ops/array_ops.py": "",
    },
    {"tensorflow_estimator/contrib/__init__.py": ""},
]


@pytest.fixture
def house(tmp_path, monkeypatch):
    """A folder with both wheels, which is also all that pip can see."""
    (folder := tmp_path / "wheel house").mkdir()
    hashes = {}
    for name, members in zip(wheels.WHEELS, CONTENTS, strict=True):
        package, version = name.split("-")[:2]
        with zipfile.ZipFile(folder / name, "w") as archive:
            about = f"{package}-{version}.dist-info"
            archive.writestr(
                f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
            )
            archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")
            for member in members.items():
                archive.writestr(*member)
        hashes[name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    monkeypatch.setattr(wheels, "WHEELS", hashes)
    monkeypatch.setenv("ESTIMATOR_KIT_CONTRIB", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", folder.as_uri())
    return folder


def unpacked():
    paths = wheels.folder().parent.rglob("*")
    return sorted(path.name for path in paths if path.is_file())


def test_the_error_gives_the_command_and_the_same_process_then_finds_the_name(house, tmp_path):
    assert install_contrib.main([]) == 0
    assert unpacked() == [*["__init__.py"] * 3, "crf.py", "files.txt"]
    code = """
import os, sys, estimator_kit
estimator_kit.install(tf1=True)
import tensorflow as tf
from tensorflow.contrib.crf import *
try:
    tf.contrib.crf.answer
except AttributeError as error:
    print(error)
os.environ["ESTIMATOR_KIT_CONTRIB"] = sys.argv[1]
print(tf.contrib.crf.answer)
"""
    done = forking.python("-c", code, tmp_path / "cache", ESTIMATOR_KIT_CONTRIB=str(house))
    assert done.stdout.endswith("Run: estimator-kit install-contrib\n1.15.5\n"), done.stderr
    assert "`import *` found nothing. tf.contrib.crf comes from TensorFlow 1.15" in done.stderr


@pytest.mark.parametrize("way", ["folder", "one wheel", "renamed wheels"])
def test_from_files(house, monkeypatch, way):
    monkeypatch.setattr(wheels.subprocess, "run", None)
    paths = sorted(house.iterdir())
    if way == "renamed wheels":
        paths = [path.rename(house / f"{index}.zip") for index, path in enumerate(paths)]
    given = {"folder": [house], "one wheel": paths[:1]}.get(way, paths)
    assert install_contrib.main([f"--from={each}" for each in given]) == 0
    assert "crf.py" in unpacked()


def test_a_second_run_changes_nothing_unless_files_are_missing(house, capsys):
    for _ in range(2):
        assert install_contrib.main(["--from", str(house)]) == 0
    assert "is already in" in capsys.readouterr().out
    next(wheels.folder().rglob("crf.py")).unlink()
    assert install_contrib.main(["--from", str(house)]) == 0
    assert unpacked().count("crf.py") == 1


@pytest.mark.parametrize(
    ("fault", "flags", "message"),
    [
        ("damaged", ["--from=."], "is damaged or another file: its SHA-256 is"),
        ("damaged", [], "is damaged or another file"),
        ("missing", ["--from=."], "--from has no tensorflow_estimator-1.15.1"),
        ("missing", [], "pip could not get the wheels"),
        ("", ["--from=nowhere.whl"], "Cannot read nowhere.whl"),
        ("unwritable", ["--from=."], "name another folder in ESTIMATOR_KIT_CONTRIB"),
    ],
)
def test_a_failure_is_explained_and_leaves_nothing(
    house, monkeypatch, capsys, fault, flags, message
):
    monkeypatch.chdir(house)
    wheel = max(house.iterdir())
    if fault == "damaged":
        with zipfile.ZipFile(wheel, "a") as archive:
            archive.writestr("more.py", "")
    elif fault == "missing":
        wheel.unlink()
    elif fault == "unwritable":
        monkeypatch.setenv("ESTIMATOR_KIT_CONTRIB", str(wheel / "below a file"))
    assert install_contrib.main(flags) != 0
    assert message in capsys.readouterr().err
    assert not list(house.parent.glob("cache/*"))
