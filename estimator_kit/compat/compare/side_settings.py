"""What `compare` tells a side, as JSON on its command line. Imports no TensorFlow."""

from __future__ import annotations

from typing import Any, NamedTuple


class SideSettings(NamedTuple):
    """Says what one side is to measure, on which device, and where it stores the results."""

    steps: int
    patience: float
    """The seconds that the old side gives to each piece of work that may have no end."""
    folder: str
    old_folder: str
    """The old side's folder. On the old side it equals `folder`."""
    tpu: str | None
    """The address of this side's TPU, if it has one."""
    cores: int
    """The cores of the TPU that either side stands for, or 0 without one."""
    hosts: int
    requests: str | None
    """The user's file of requests for exports."""
    exports: list[Any]
    """Pairs of a call's number and a SavedModel, to measure in place of a script."""
    last_call: int | None
    """The number of the call after which to end the script, if not at its own end."""
    guard: dict[str, Any]
    """The arguments for `guard.start.guard`."""
