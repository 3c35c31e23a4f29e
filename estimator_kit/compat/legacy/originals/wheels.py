"""Gets the wheels of TensorFlow 1.15, and unpacks what we need. Imports no TensorFlow."""

import hashlib
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Sequence

import platformdirs

from estimator_kit.contract import Unavailable, UsageError, WriteFailed

COMMAND = "estimator-kit install-contrib"
# Any platform's wheel has the same Python, so all platforms get these. The values are SHA-256.
WHEELS = {
    "tensorflow-1.15.5-cp37-cp37m-manylinux2010_x86_64.whl": (
        "29831dda98d668067de75403b2fca0d06a2f026ef6f217fa2ca873c20b4ee4d3"
    ),
    "tensorflow_estimator-1.15.1-py2.py3-none-any.whl": (
        "8853bfb7c3c96fbdc80b3d66c37a10af6ccbcd235dc87474764270c02a0f86b9"
    ),
}
PIP_ARGUMENTS = (
    "download --no-deps --only-binary=:all: --python-version=3.7 --implementation=cp --abi=cp37m "
    "--platform=manylinux2010_x86_64 tensorflow==1.15.5 tensorflow-estimator==1.15.1"
)
PACKAGES = ("tensorflow.contrib", "tensorflow.examples", "tensorflow_estimator.contrib")
MODULES = tuple(
    f"tensorflow.python.{name}"
    for name in (
        "distribute.all_reduce",
        "ops.distributions.transformed_distribution",
        "platform.parameterized",
        "training.tensorboard_logging",
    )
)

_FOLDER = "tensorflow-1.15.5-1"  # The last number rises whenever the choice of files changes.
_LIST = "files.txt"


def folder() -> pathlib.Path:
    home = os.environ.get("ESTIMATOR_KIT_CONTRIB") or platformdirs.user_cache_dir("estimator-kit")
    return pathlib.Path(home).expanduser().absolute() / _FOLDER


def is_installed() -> bool:
    return os.path.isfile(folder() / _LIST)


def is_whole() -> bool:
    """Whether no file is missing, as one may be after a cache has been cleaned."""
    names = (folder() / _LIST).read_text().splitlines() if is_installed() else [_LIST]
    return all((folder() / name).is_file() for name in names)


def install(given: Sequence[str]) -> None:
    """Takes wheels or their folders, or else downloads. The folder appears whole or not at all."""
    target = folder()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=target.parent) as name:
            work = pathlib.Path(name)
            _unpack(_checked(given or [_download(work / "wheels")]), work / "new")
            if target.exists() and not is_whole():
                target.rename(work / "old")
            try:
                (work / "new").rename(target)
            except OSError:
                if not is_whole():  # Otherwise another process was faster.
                    raise
    except Unavailable:
        raise
    except OSError as error:
        raise WriteFailed(
            f"Cannot write {target}: {error}. Make room there, or name another folder in "
            "ESTIMATOR_KIT_CONTRIB."
        ) from None


def _download(destination: pathlib.Path) -> str:
    command = [sys.executable, "-m", "pip", *PIP_ARGUMENTS.split(), f"--dest={destination}"]
    if subprocess.run(command, stdout=sys.__stderr__, check=False).returncode:
        raise Unavailable(
            "pip could not get the wheels, for the reason above. Where it can, run\n"
            f"  pip {PIP_ARGUMENTS}\nand give their folder here, as in: {COMMAND} --from FOLDER"
        )
    return str(destination)


def _checked(given: Iterable[str]) -> list[pathlib.Path]:
    """Returns both wheels. One that is not named may lie beside one that is."""
    paths = [pathlib.Path(each).expanduser() for each in given]
    nearby = [(x if x.is_dir() else x.parent) / name for x in paths for name in WHEELS]
    found: dict[str, pathlib.Path] = {}
    for path in dict.fromkeys(
        [*(x for x in paths if not x.is_dir()), *filter(os.path.isfile, nearby)]
    ):
        try:
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        if digest not in WHEELS.values():
            raise UsageError(
                _how_to_get(f"{path} is damaged or another file: its SHA-256 is {digest}")
            )
        found[digest] = path
    for name, digest in WHEELS.items():
        if digest not in found:
            raise UsageError(_how_to_get(f"--from has no {name}"))
    return list(found.values())


def _how_to_get(problem: str) -> str:
    return f"{problem}. Needed are {' and '.join(WHEELS)}, which this gets:\n  pip {PIP_ARGUMENTS}"


def _unpack(wheels: Iterable[pathlib.Path], destination: pathlib.Path) -> None:
    wanted = re.compile(rf"(({'|'.join(PACKAGES)})/.*|{'|'.join(MODULES)})\.py")
    names = []
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                member.filename = member.filename.replace("tensorflow_core/", "tensorflow/", 1)
                if wanted.fullmatch(member.filename):
                    archive.extract(member, destination)
                    names.append(member.filename)
    (destination / _LIST).write_text("\n".join(names))
