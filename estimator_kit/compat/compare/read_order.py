"""Orders a step's reads before its writes, where the graph leaves that to chance.

BERT's learning rate, for one, reads the global step while another op raises it. Which comes first
differs from release to release.
"""

from __future__ import annotations

import re
from typing import Any, Iterable

_VARIABLES = ("VariableV2", "VarHandleOp")
_WRITES = re.compile("(Resource)?(Assign|Apply|SparseApply|Scatter)")
# Their results may be the variable's own memory.
_PASS_ON = ("ExpandDims", "Identity", "Reshape", "Squeeze", "StopGradient")


def put_reads_before_writes(targets: Iterable[Any]) -> None:
    """Makes each write to a variable wait for the reads of it that depend on no write.

    `targets` are all that a step runs. Writes within loops and branches are left alone.
    """
    step = _reached([getattr(x, "op", x) for x in targets], _sources)
    writes = {op for op in step if _WRITES.match(op.type)}
    followers: dict[Any, list[Any]] = {op: [] for op in step}
    for op in step:
        for source in _sources(op):
            followers[source].append(op)
    independent_of_writes = step - _reached(writes, followers.__getitem__)

    def readers(op: Any) -> list[Any]:
        passes_on = op.type in (*_VARIABLES, *_PASS_ON) or not _always_runs(op)
        return [x for x in followers[op] if x in independent_of_writes] if passes_on else []

    for write in filter(_always_runs, writes):
        variables = [each.op for each in write.inputs if each.op.type in _VARIABLES]
        reads = _reached(variables, readers).difference(variables, write.control_inputs)
        write._add_control_inputs(sorted(filter(_always_runs, reads), key=lambda op: op.name))


def _always_runs(op: Any) -> bool:
    return op._get_control_flow_context() is None


def _sources(op: Any) -> list[Any]:
    return [*(each.op for each in op.inputs), *op.control_inputs]


def _reached(start: Iterable[Any], neighbours: Any) -> set[Any]:
    """Returns `start` and all that can be reached from it by the function `neighbours`."""
    found = set(start)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found
