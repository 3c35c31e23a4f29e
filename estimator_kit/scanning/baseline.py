"""Keeps the findings that a project has accepted, so that a scan in CI fails only for new ones.

An entry names no line, so it still holds when code above it is added or removed.
"""

import collections
import json
import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from estimator_kit.contract.errors import UsageError
from estimator_kit.scanning.findings import BLOCKER, Finding, Place

FORMAT = 1
_REWRITE = "Write it with --write-baseline."


class Entry(NamedTuple):
    """One accepted finding."""

    file: str
    """Relative to the baseline's own folder."""
    kind: str
    name: str
    severity: str
    code: str
    """Its line's text, by which it is told from others of the same name in the file."""


class Outcome(NamedTuple):
    """What came of comparing a scan with a baseline."""

    new: list[Finding]
    accepted: list[Finding]
    stale: int
    """How many entries for the scanned files matched nothing."""


def write(path: str, findings: Sequence[Finding], code: Mapping[Place, str]) -> None:
    """Writes a baseline that accepts these findings. It overwrites nothing but a baseline."""
    if os.path.exists(path) and os.path.getsize(path):
        try:
            read(path)
        except UsageError:
            raise UsageError(f"{path} exists, and is no baseline. Name another file.") from None
    entries = sorted(_entry(path, each, code) for each in findings)
    lines = ",\n".join(f"    {json.dumps(each._asdict())}" for each in entries)
    try:
        pathlib.Path(path).write_text(
            f'{{\n  "format": {FORMAT},\n  "accepted": [\n{lines}\n  ]\n}}\n'
        )
    except OSError as error:
        raise UsageError(f"The baseline {path} cannot be written: {error.strerror}.") from None


def read(path: str) -> list[Entry]:
    """Returns a baseline's entries. Raises UsageError if it is absent, or is something else."""
    try:
        content = json.loads(pathlib.Path(path).read_bytes())
        if content["format"] != FORMAT:
            raise UsageError(f"{path} has format {content['format']}. Upgrade estimator-kit.")
        return [Entry(*(str(each[key]) for key in Entry._fields)) for each in content["accepted"]]
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(
            f"The baseline {path} cannot be read: {error.strerror}. {_REWRITE}"
        ) from None
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{path} is no baseline of scan's, or is damaged. {_REWRITE}") from None


def compare(
    path: str, findings: Sequence[Finding], code: Mapping[Place, str], files: Sequence[str]
) -> Outcome:
    """Sorts the findings in `files` by whether a baseline accepts them. An entry accepts one."""
    scanned = {_relative(path, file) for file in files}
    left = collections.defaultdict(list)
    for entry in read(path):
        if entry.file in scanned:
            left[entry.file, entry.kind, entry.name].append(entry)
    accepted: set[Finding] = set()
    # Lines that are as they were go first. Then one that was edited takes an entry that is left.
    for must_be_equal in (True, False):
        for finding in sorted(set(findings) - accepted):
            own = _entry(path, finding, code)
            entries = left[own.file, own.kind, own.name]
            for entry in entries:
                is_as_grave = entry.severity in (BLOCKER, own.severity)
                if entry == own or (is_as_grave and not must_be_equal):
                    entries.remove(entry)
                    accepted.add(finding)
                    break
    new = [each for each in findings if each not in accepted]
    return Outcome(new, sorted(accepted), sum(map(len, left.values())))


def _entry(path: str, finding: Finding, code: Mapping[Place, str]) -> Entry:
    file, text = _relative(path, finding.place.file), " ".join(code[finding.place].split())
    return Entry(file, finding.kind, finding.name, finding.severity, text[:200])


def _relative(path: str, file: str) -> str:
    folder = os.path.dirname(os.path.realpath(path))
    return pathlib.Path(os.path.relpath(os.path.realpath(file), folder)).as_posix()
