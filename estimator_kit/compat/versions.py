"""Checks the installed TensorFlow packages before they are imported and can fail obscurely."""

import importlib
import re
import shlex
import sys
from importlib import metadata

OLDEST = (2, 15)
NEWEST = (2, 22)

TENSORFLOW_BUILDS = (
    "tensorflow", "tensorflow-cpu", "tensorflow-tpu", "tensorflow-macos", "tensorflow-rocm",
    "tf-nightly",
)  # fmt: skip


class VersionError(ImportError):
    """A package is missing or has the wrong version. The message has the command to run."""


def check() -> None:
    """Raises VersionError unless TensorFlow, tf-keras and Estimator can work together."""
    _check_one_build()
    tensorflow = _tensorflow_version()
    if tensorflow is None or not OLDEST <= minor(tensorflow) <= NEWEST:
        raise _error(
            f"estimator-kit needs TensorFlow {dotted(OLDEST)} to {dotted(NEWEST)}",
            found=tensorflow,
            install=[f"{name}=={dotted(NEWEST)}.*" for name in ("tensorflow", "tf-keras")],
        )
    for name, wanted in (("tf-keras", minor(tensorflow)), ("tensorflow-estimator", OLDEST)):
        found = installed(name)
        if found is None or minor(found) != wanted:
            raise _error(
                f"With TensorFlow {tensorflow}, estimator-kit needs {name} {dotted(wanted)}",
                found=found,
                # Otherwise pip would lay the stock TensorFlow over a CPU or TPU build.
                install=["--no-deps", f"{name}=={dotted(wanted)}.*"],
            )


def own() -> str:
    return f"estimator-kit {installed('estimator-kit') or '(not installed)'}"


def installed(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def minor(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def _check_one_build() -> None:
    """Each build fills the same folder, and two releases there leave a mixture of their files."""
    found = {name: version for name in TENSORFLOW_BUILDS if (version := installed(name))}
    folders = {str(metadata.distribution(name).locate_file("")) for name in found}
    if len(set(found.values())) > 1 and len(folders) == 1:
        pip, own = [sys.executable, "-m", "pip"], list(found)[-1]
        wanted = [f"{own}=={found[own]}", f"tf-keras=={dotted(minor(found[own]))}.*"]
        raise VersionError(
            f"{' and '.join(map(' '.join, found.items()))} are installed over each other, which "
            f"breaks both. To keep {own}:\n  {shlex.join([*pip, 'uninstall', '--yes', *found])}\n"
            f"  {shlex.join([*pip, 'install', wanted[0]])}\n"
            f"  {shlex.join([*pip, 'install', '--no-deps', wanted[1]])}"
        )


def _tensorflow_version() -> str | None:
    if "tensorflow" not in sys.modules:
        for version in filter(None, map(installed, TENSORFLOW_BUILDS)):
            return version
    try:
        return importlib.import_module("tensorflow").__version__
    except ModuleNotFoundError:
        return None


def dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def _error(need: str, found: str | None, install: list[str]) -> VersionError:
    command = shlex.join([sys.executable, "-m", "pip", "install", *install])
    return VersionError(f"{need}, but {found or 'none'} is installed. To fix it:\n  {command}")
