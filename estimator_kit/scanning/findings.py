"""What a scan reports. Imports no TensorFlow."""

from typing import NamedTuple

BLOCKER, NOTE = "blocker", "note"
NEEDS_TF1, NEEDS_RELEASE, NOT_INSTALLED = "needs-tf1", "needs-release", "not-installed"
VERSION_TEST = "version-test"
INSTALL_EXTRA = "pip install 'estimator-kit[contrib]'"


class Place(NamedTuple):
    """A line in a file, or in one cell of a notebook."""

    file: str
    cell: int = 0
    """Counted from 1 in a notebook, and 0 elsewhere."""
    line: int = 1

    def __str__(self) -> str:
        if self.cell:
            return f"{self.file}:cell {self.cell}:{self.line}"
        return f"{self.file}:{self.line}"


class Finding(NamedTuple):
    """One problem that `scan` has found, with its place and its fix."""

    place: Place
    severity: str
    """BLOCKER or NOTE."""
    kind: str
    name: str
    problem: str
    fix: str = ""
    commands: tuple[str, ...] = ()
    """What to run once, to set up for it."""
    is_reached: bool = True
    """False if it is in a function that nothing calls."""
