"""What a scan reports. Imports no TensorFlow."""

from typing import NamedTuple

BLOCKER, NOTE = "blocker", "note"
INSTALL_EXTRA = "pip install 'estimator-kit[contrib]'"


class Place(NamedTuple):
    file: str
    cell: int = 0
    """Counted from 1 in a notebook, and 0 elsewhere."""
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}{f':cell {self.cell}' * bool(self.cell)}:{self.line}"


class Finding(NamedTuple):
    place: Place
    severity: str
    kind: str
    name: str
    problem: str
    fix: str = ""
    commands: tuple[str, ...] = ()
    """What to run once, to set up for it."""
