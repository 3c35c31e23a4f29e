"""What `compare` tells a side, as JSON on its command line. Imports no TensorFlow."""

from __future__ import annotations

from typing import Any, NamedTuple


class SideSettings(NamedTuple):
    """Says what one side is to measure, on which device, and where it stores the results."""

    steps: int
    tolerance: float
    folder: str
    old_folder: str
    """The old side's folder. On the old side it equals `folder`."""
    tpu: str | None
    """The address of this side's TPU, if it has one."""
    needs_a_tpu_estimator: bool
    """Whether either side has a TPU, so that a plain Estimator is refused."""
    guard: dict[str, Any]
    """The arguments for `guard.start.guard`."""
