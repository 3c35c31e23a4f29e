"""Reads which releases of a package a project asks for. Runs none of its files, and no TensorFlow.

It looks in requirements files, packaging files, lock files, conda environments, Dockerfiles, and
the settings of AI Platform jobs.
"""

import os
import pathlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

# The files to read in a folder, with those that say most exactly what was installed first.
_FILES = (
    "Pipfile.lock", "poetry.lock", "uv.lock", "requirements.txt", "*requirement*.txt",
    "requirements/*.txt", "*requirements*.in", "constraints*.txt", "Pipfile", "pyproject.toml",
    "setup.py", "setup.cfg", "*.yml", "*.yaml", "Dockerfile*", "*.[Dd]ockerfile",
    "docker/Dockerfile*", "*.sh",
)  # fmt: skip
_MARKS_OF_A_ROOT = (".git", ".hg")
_LARGEST_FILE = 4 << 20
_MOST_PATCHES = 10

# Builds of a package that are published under other names.
_NAMES = {"tensorflow": r"(?:intel[-_])?tensorflow(?:[-_](?:gpu|cpu|macos|rocm|aarch64|base))?"}
_NUMBER = r"\d+(?:\.(?:\d+|\*))*(?:-?(?:a|b|rc|\.post)\d+)?"
_CLAUSE = rf"(?:[<>=!~]=|===|[<>=^~])[ \t]*{_NUMBER}"
_CLAUSES = rf"{_CLAUSE}(?:[ \t]*,[ \t]*{_CLAUSE})*"
# What follows a package's name, up to the end of its versions.
_AFTER_THE_NAME: tuple[str, ...] = (
    # pip and conda: tensorflow[and-cuda]>=2.4,<2.9
    rf"(?:\[[\w, -]*\])?[ \t]*\(?(?P<versions>{_CLAUSES})",
    # `conda list`: tensorflow    1.14.0    pypi_0
    rf"[ \t]{{2,}}(?P<versions>{_NUMBER})",
    # Pipfile and Poetry: tensorflow = "^2.8", or tensorflow = {version = "2.8.0"}
    rf"\"?[ \t]*=[ \t]*(?:\{{[^}}]*?version[ \t]*=[ \t]*)?[\"'](?P<versions>{_CLAUSES}|{_NUMBER})",
    # Pipfile.lock, poetry.lock and uv.lock
    rf"\": \{{[^}}]*?\"version\": \"(?P<versions>{_CLAUSES})",
    rf"\"\nversion = \"(?P<versions>{_NUMBER})",
)
# Places that name a release of TensorFlow without asking for its package.
_RUNTIMES = (
    r"tensorflow/tensorflow:(?P<versions>\d+\.\d+(?:\.\d+)?)",
    r"/tf2?-[cg]pu\.(?P<versions>\d+-\d+)",
    r"/tensorflow-training:(?P<versions>\d+\.\d+(?:\.\d+)?)",
    r"runtime[-_]?version[\"']?[ \t]*[:= ][ \t]*[\"']?(?P<versions>[12]\.\d+)",
)


class Pin(NamedTuple):
    """One place where a project limits the versions of a package."""

    package: str
    versions: SpecifierSet
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.package}{self.versions} in {self.file}:{self.line}"

    def allows(self, release: str) -> bool:
        """Returns whether it admits a version such as "2.2.4", or any patch of one like "2.8"."""
        spellings = [release]
        if release.count(".") == 1:
            spellings = [f"{release}.{patch}" for patch in range(_MOST_PATCHES)]
        return any(self.versions.contains(each, prereleases=True) for each in spellings)

    def best_of(self, releases: Sequence[str]) -> str | None:
        """Returns the release that the project most likely ran on, of some listed oldest first.

        That is the newest one that it allows. But a pin such as `>=2.4` says nothing of the
        releases that came later, so it gives the oldest. None means that it allows none.
        """
        allowed = [each for each in releases if self.allows(each)]
        if not allowed:
            return None
        major = Version(allowed[-1]).major
        is_open_ended = self.allows(f"{major}.99")
        has_a_floor = any(each.operator in (">=", ">", "~=") for each in self.versions)
        return allowed[0] if is_open_ended and has_a_floor else allowed[-1]


def find(package: str, path: str | os.PathLike[str]) -> Pin | None:
    """Returns the pin of a package that holds for a file or folder, or None if there is none.

    It looks in that folder and then in those above, up to the repository's root. It stops short
    of the home folder. Within a folder, a pin of one release goes before a range.
    """
    for folder in folders_from(pathlib.Path(os.path.abspath(path))):
        found = [pin for file in _files_in(folder) for pin in in_file(package, file)]
        if found:
            return next(filter(_is_exact, found), found[0])
    return None


def in_file(package: str, path: pathlib.Path) -> list[Pin]:
    """Returns the pins of a package in one file, in order. One that cannot be read has none."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            return []
        text = read_text(path)
    except OSError:
        return []
    text = re.sub(r"(?m)(^|[ \t])#.*$", "", text)
    name = _NAMES.get(package) or re.sub("[-_]", "[-_]", package)
    endings = _AFTER_THE_NAME
    if path.suffix == ".lock":  # It also lists the ranges that other packages ask for.
        endings = _AFTER_THE_NAME[-2:]
    patterns = [rf"(?<![\w./-]){name}{ending}" for ending in endings]
    if package == "tensorflow":
        patterns += _RUNTIMES
    found = []
    for pattern in patterns:
        for match in re.finditer(pattern, text, re.IGNORECASE):
            if versions := specifiers(match["versions"]):
                line = text.count("\n", 0, match.start()) + 1
                found.append(Pin(package, versions, str(path), line))
    return sorted(found, key=lambda pin: pin.line)


def read_text(path: pathlib.Path) -> str:
    """Returns a file's text, in whichever encoding and with whichever line ends it was saved."""
    content = path.read_bytes()
    # PowerShell writes the output of `pip freeze` as UTF-16.
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return re.sub(r"\r\n?", "\n", content.decode(encoding, errors="replace"))


def folders_from(path: pathlib.Path) -> Iterator[pathlib.Path]:
    """Yields a path's folder and those above it, up to the repository's root, but not home."""
    start = path if os.path.isdir(path) else path.parent
    yield start
    home = pathlib.Path(os.path.expanduser("~"))
    folder = start
    while not any(os.path.exists(folder / mark) for mark in _MARKS_OF_A_ROOT):
        folder = folder.parent
        if folder == folder.parent or home.is_relative_to(folder):
            return
        yield folder


def _files_in(folder: pathlib.Path) -> list[pathlib.Path]:
    try:
        return list(dict.fromkeys(x for pattern in _FILES for x in sorted(folder.glob(pattern))))
    except OSError:
        return []


def _is_exact(pin: Pin) -> bool:
    return any(each.operator == "==" for each in pin.versions)


def specifiers(text: str) -> SpecifierSet | None:
    """Reads versions in the notation of pip, conda or Poetry. None means that they are invalid."""
    try:
        return SpecifierSet(",".join(_for_pip(each) for each in re.sub(r"\s", "", text).split(",")))
    except (InvalidSpecifier, InvalidVersion):
        return None


def _for_pip(clause: str) -> str:
    number = clause.lstrip("<>=!~^")
    operator = clause.removesuffix(number)
    number = re.sub(r"-?(a|b|rc|\.post)\d+$", "", number).replace("-", ".")
    if operator == "^":
        version = Version(number)
        if version.major == 0 and len(version.release) > 1:
            return f">={number},<0.{version.minor + 1}"
        return f">={number},<{version.major + 1}"
    if operator == "~":
        return f"=={'.'.join(number.split('.')[:2])}.*"
    if operator in ("", "="):
        is_whole = number.count(".") == 2 or number.endswith("*")
        return f"=={number}" if is_whole else f"=={number}.*"
    if operator in ("==", "===", "!="):
        return f"{operator[:2]}{number}"
    return f"{operator}{number.removesuffix('.*')}"
