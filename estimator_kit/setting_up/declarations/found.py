"""Holds what a project's files declare, and reads one requirement as people write it."""

import dataclasses
import os
import pathlib
import re
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from estimator_kit.compat.legacy.releases import pins
from estimator_kit.setting_up import import_names

_NAME_AND_REST = r"(?P<name>[A-Za-z0-9][\w.-]*(?:\[[\w, .-]*\])?)\s*(?P<rest>.*)"
_NOT_KNOWN_FROM_CONDA = "it is conda's name, which may mean another package in a Python index"


class Declared(NamedTuple):
    """One requirement, and where it is written."""

    requirement: Requirement
    place: str

    @property
    def name(self) -> str:
        """The package's name in its normal spelling."""
        return canonicalize_name(self.requirement.name)


class LeftOut(NamedTuple):
    """Something that a project asks for and does not get."""

    text: str
    place: str
    reason: str


@dataclasses.dataclass
class Declarations:
    """All that has been read of one project."""

    project: pathlib.Path
    files: list[pathlib.Path] = dataclasses.field(default_factory=list)
    required: list[Declared] = dataclasses.field(default_factory=list)
    extras: dict[str, list[Declared]] = dataclasses.field(default_factory=dict)
    constraints: list[Declared] = dataclasses.field(default_factory=list)
    left_out: list[LeftOut] = dataclasses.field(default_factory=list)
    own_packages: dict[str, str] = dataclasses.field(default_factory=dict)
    """The version of each distribution whose source is in the project."""
    roots: list[pathlib.Path] = dataclasses.field(default_factory=list)
    """The folders from which the project's code is imported."""
    linked_folders: list[pathlib.Path] = dataclasses.field(default_factory=list)
    """The folders that requirements name as packages, as `-e ../library` does."""
    wheel_folders: list[pathlib.Path] = dataclasses.field(default_factory=list)
    own_index: str = ""
    """The place that names a package index other than the public one, if any does."""

    def place(self, path: pathlib.Path, line: int | None = None) -> str:
        """Returns a file's name within the project, with a line's number if one is given."""
        name = os.path.relpath(path, self.project)
        return f"{name}:{line}" if line else name

    def leave_out(self, text: str, place: str, reason: str) -> None:
        """Records what cannot be used, for the plan to list."""
        self.left_out.append(LeftOut(text, place, reason))

    def add(self, text: str, place: str, extra: str | None = None) -> None:
        """Adds a requirement, unless its marker is for another Python or system."""
        requirement = parse(text)
        if requirement is None:
            self.leave_out(text, place, "it is not a requirement that can be read")
        elif requirement.marker is None or requirement.marker.evaluate({"extra": extra or ""}):
            requirement.marker = None
            group = self.required if extra is None else self.extras.setdefault(extra, [])
            group.append(Declared(requirement, place))

    def add_from_conda(self, text: str, place: str) -> None:
        """Adds a package in conda's notation, if it is known to have the same name for pip."""
        match = re.fullmatch(_NAME_AND_REST, text.rpartition("::")[2].strip())
        name = canonicalize_name(match["name"]) if match else ""
        if not match or name in ("python", "pip"):
            return
        name = import_names.FROM_CONDA.get(name, name)
        if not (import_names.is_known(name) or text.endswith("=pypi_0")):
            self.leave_out(text, place, _NOT_KNOWN_FROM_CONDA)
            return
        without_build = re.sub(r"(?<=[\w*])[= ]+[\w.*]+$", "", match["rest"])
        self.add(f"{name}{pins.specifiers(without_build) or ''}", place)


def parse(text: str) -> Requirement | None:
    """Reads a requirement, also with the slips that old pips let pass. None means it is not one."""
    try:
        return Requirement(text)
    except InvalidRequirement:
        pass
    # As in `numpy=1.16`, `numpy 1.16.4`, `numpy (1.16.4)` and `numpy>=1.16.*`.
    start, semicolon, marker = text.partition(";")
    match = re.fullmatch(_NAME_AND_REST, start.strip())
    if not match or not re.match(r"[<>=!~^(\s]*\d", match["rest"]):
        return None
    versions = pins.specifiers(match["rest"].strip("(), ").replace("=>", ">="))
    try:
        return Requirement(f"{match['name']}{versions or ''}{semicolon}{marker}")
    except InvalidRequirement:
        return None
