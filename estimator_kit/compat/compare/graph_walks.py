"""Walks through a graph's ops."""

from __future__ import annotations

from typing import Any, Callable, Iterable


def reached(start: Iterable[Any], neighbours: Callable[[Any], Iterable[Any]]) -> set[Any]:
    """Returns `start` and all that can be reached from it by the function `neighbours`."""
    found = set(start)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found


def sources(op: Any) -> list[Any]:
    """Returns the ops that must run right before this one."""
    return [*(each.op for each in op.inputs), *op.control_inputs]


def always_runs(op: Any) -> bool:
    """Returns whether an op is outside all branches and loops."""
    return op._get_control_flow_context() is None
