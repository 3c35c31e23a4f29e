"""Describes the copy of estimator-kit that is running, and packs it for another environment.

A package of the same name in an index could be another release, or a stranger's.
"""

import dataclasses
import os
import pathlib
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from estimator_kit.compat import versions
from estimator_kit.contract.errors import UsageError
from estimator_kit.setting_up import known, packing
from estimator_kit.setting_up.toml import read_toml

NAME = "estimator-kit"

_HOME = pathlib.Path(__file__).absolute().parents[2]
_PACKAGES = ("estimator_kit", "input_fns", "model_fns")
_STARTUP_FILE = "estimator_kit.pth"
_ENTRY_POINTS = "[console_scripts]\nestimator-kit = estimator_kit.__main__:main\n"


@dataclasses.dataclass(frozen=True)
class OwnCopy:
    """This copy of estimator-kit, and the TensorFlow beside it."""

    home: pathlib.Path
    is_checkout: bool
    version: str
    requirements: list[Requirement]
    """What it needs with its extra `contrib`, on this Python."""
    build: str
    """The name of TensorFlow's package, such as `tensorflow-cpu`."""
    held: dict[str, str]
    """The installed release of each package that must stay as it is."""

    @property
    def for_gpus(self) -> list[str]:
        """The requirement that brings NVIDIA's libraries, if this TensorFlow has them."""
        has_cuda = any(versions.installed(f"nvidia-cudnn-cu{major}") for major in (12, 13))
        return ["tensorflow[and-cuda]"] if has_cuda and self.build == "tensorflow" else []

    def pack(self, folder: pathlib.Path) -> pathlib.Path:
        """Writes its wheel into `folder`, which must last, and returns the wheel's path.

        An installed package is copied. A checkout is linked, so that edits to it take effect.
        """
        startup = (self.home / _STARTUP_FILE).read_bytes()
        files = {_STARTUP_FILE: startup}
        if self.is_checkout:
            # The checkout's own folder would also bring its `tests`, `docs` and `examples`.
            links = folder / "links"
            links.mkdir(parents=True)
            for package in _PACKAGES:
                (links / package).symlink_to(self.home / package)
            files[_STARTUP_FILE] = os.fsencode(links) + b"\n" + startup
        else:
            for package in _PACKAGES:
                for path in sorted((self.home / package).rglob("*")):
                    if path.is_file() and path.suffix != ".pyc":
                        files[path.relative_to(self.home).as_posix()] = path.read_bytes()
        needed = [f"{x.name}{x.specifier}" for x in self.requirements if x.name != "tensorflow"]
        return packing.write_wheel(folder, NAME, self.version, needed, files, _ENTRY_POINTS)


def find() -> OwnCopy:
    """Returns the running copy. Raises VersionError if its TensorFlow is missing or unfit."""
    versions.check()
    pyproject = _HOME / "pyproject.toml"
    project = read_toml(pyproject).get("project", {}) if pyproject.is_file() else {}
    is_checkout = project.get("name") == NAME
    if is_checkout:  # What was recorded when it was installed may be out of date.
        version = project["version"]
        lines = [*project["dependencies"], *project["optional-dependencies"]["contrib"]]
    elif (version := versions.installed(NAME)) and (_HOME / _STARTUP_FILE).is_file():
        lines = metadata.requires(NAME) or []
    else:
        raise UsageError(
            f"{_HOME} holds neither a checkout nor an installation of {NAME}. Install it with pip."
        )
    requirements = [Requirement(each) for each in lines]
    requirements = [
        x for x in requirements if not x.marker or x.marker.evaluate({"extra": "contrib"})
    ]
    for each in requirements:
        each.name, each.marker = canonicalize_name(each.name), None
    build = next(filter(versions.installed, versions.TENSORFLOW_BUILDS), "tensorflow")
    return OwnCopy(_HOME, is_checkout, version, requirements, build, _held(build, requirements))


def _held(build: str, requirements: list[Requirement]) -> dict[str, str]:
    held = {}
    # protobuf refuses code that a later protoc has generated, so it must be as new as can be.
    for name in [build, *(each for each in known.HELD if each != "protobuf")]:
        release = versions.installed(name)
        limits = [each.specifier for each in requirements if each.name == name]
        if release and all(each.contains(release, prereleases=True) for each in limits):
            held[name] = release
    return held
