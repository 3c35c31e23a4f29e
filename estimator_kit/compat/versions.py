"""Checks the installed TensorFlow packages before they are imported and can fail obscurely."""

import importlib
import importlib.util
import pathlib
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
    """Returns this package's name and version, as `--version` prints them."""
    return f"estimator-kit {installed('estimator-kit') or '(not installed)'}"


def installed(distribution: str) -> str | None:
    """Returns a distribution's version without importing it, or None if it is not installed."""
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def minor(version: str) -> tuple[int, ...]:
    """Returns the first two numbers of a version: (2, 16) for `2.16.1rc0`."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def command_to_hold_back(package: str, version: str) -> str:
    """Returns the shell command that installs an older `version` of a package.

    pip minds only the packages that it is given. So the command also names those that need a later
    version, which go back too, and TensorFlow, which must stay as it is.
    """
    too_new = sorted({x.name for x in metadata.distributions() if _refuses(x, package, version)})
    if "jax" in too_new:  # Its plugin for a GPU must be of the same release.
        too_new += [f"jax[{x}]" for x in ("cuda12", "cuda13") if installed(f"jax-{x}-plugin")]
    builds = [f"{name}=={found}" for name, found in _installed_builds().items()] if too_new else []
    return _pip("install", f"{package}=={version}", *too_new, *builds)


def _refuses(distribution: metadata.Distribution, package: str, version: str) -> bool:
    """Returns whether a distribution needs another version of the package."""
    from packaging.requirements import InvalidRequirement, Requirement

    for line in distribution.requires or ():
        try:
            needed = Requirement(line)
        except InvalidRequirement:
            continue
        applies = needed.marker is None or needed.marker.evaluate({"extra": ""})
        if applies and needed.name.lower() == package and version not in needed.specifier:
            return True
    return False


def _check_one_build() -> None:
    """Refuses two releases of TensorFlow in one folder, which leaves a mixture of their files."""
    found = _installed_builds()
    folders = {str(metadata.distribution(name).locate_file("")) for name in found}
    if len(set(found.values())) <= 1 or len(folders) > 1:
        return
    kept, version = list(found.items())[-1]
    commands = [
        _pip("uninstall", "--yes", *found),
        _pip("install", f"{kept}=={version}"),
        _pip("install", "--no-deps", f"tf-keras=={dotted(minor(version))}.*"),
    ]
    builds = " and ".join(f"{name} {release}" for name, release in found.items())
    problem = f"{builds} are installed over each other, which breaks both. To keep {kept}:"
    raise VersionError("\n  ".join([problem, *commands]))


def _installed_builds() -> dict[str, str]:
    """Returns the version of each of TensorFlow's distributions that is installed."""
    found = {name: installed(name) for name in TENSORFLOW_BUILDS}
    return {name: version for name, version in found.items() if version}


def _pip(action: str, *arguments: str) -> str:
    """Returns a shell command that changes this environment, which may have no pip of its own."""
    if importlib.util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", action, *arguments])
    settings = pathlib.Path(sys.prefix, "pyvenv.cfg")
    if settings.is_file() and re.search(r"(?m)^uv =", settings.read_text()):
        others = [each for each in arguments if each != "--yes"]  # uv never asks.
        return shlex.join(["uv", "pip", action, "--python", sys.executable, *others])
    return shlex.join(["pip", "--python", sys.executable, action, *arguments])


def _tensorflow_version() -> str | None:
    """Returns TensorFlow's version. It imports TensorFlow only if no known build is installed."""
    if "tensorflow" not in sys.modules:
        builds = list(_installed_builds().values())
        if builds:
            return builds[0]
    try:
        return importlib.import_module("tensorflow").__version__
    except ModuleNotFoundError:
        return None


def dotted(version: tuple[int, ...]) -> str:
    """Returns a version's numbers as text, with dots between them."""
    return ".".join(map(str, version))


def _error(need: str, found: str | None, install: list[str]) -> VersionError:
    command = _pip("install", *install)
    return VersionError(f"{need}, but {found or 'none'} is installed. To fix it:\n  {command}")
