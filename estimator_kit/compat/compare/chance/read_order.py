"""Orders a step's reads before its writes, where the graph leaves that to chance.

BERT's learning rate, for one, reads the global step while another op raises it, and a GAN's
generator reads the discriminator's weights as they are updated. Which comes first is chance.
"""

from __future__ import annotations

import re
from typing import Any, Iterable

from ..graph_walks import always_runs, reached, sources

_VARIABLES = ("VariableV2", "VarHandleOp")
_WRITES = re.compile("(Resource)?(Assign|Apply|SparseApply|Scatter)")
# Their results may be the variable's own memory.
_PASS_ON = ("ExpandDims", "Identity", "Reshape", "Squeeze", "StopGradient")


def put_reads_before_writes(targets: Iterable[Any]) -> None:
    """Makes each write to a variable wait for the reads of it that do not wait for that write.

    `targets` are all that a step runs. Writes within loops and branches are left alone.
    """
    step = reached([getattr(x, "op", x) for x in targets], sources)
    followers: dict[Any, list[Any]] = {op: [] for op in step}
    for op in step:
        for source in sources(op):
            followers[source].append(op)
    writes = [op for op in step if _WRITES.match(op.type) and always_runs(op)]
    for write in sorted(writes, key=lambda op: op._id):
        reads = _reads_beside(write, followers)
        write._add_control_inputs(reads)
        for read in reads:
            followers[read].append(write)


def _reads_beside(write: Any, followers: dict[Any, list[Any]]) -> list[Any]:
    """Returns the ops that read what `write` changes, and might run at the same time."""
    later = reached([write], followers.__getitem__)

    def readers(op: Any) -> list[Any]:
        passes_on = op.type in (*_VARIABLES, *_PASS_ON) or not always_runs(op)
        others = (x for x in followers[op] if x not in later and not _WRITES.match(x.type))
        return list(others) if passes_on else []

    variables = [each.op for each in write.inputs if each.op.type in _VARIABLES]
    reads = reached(variables, readers).difference(variables, write.control_inputs)
    return sorted(filter(always_runs, reads), key=lambda op: op.name)
