"""Tells how much rounding there is in the moving averages of a fused batch norm.

Its kernel for the CPU adds up a channel's numbers one after the other in float32, and releases
differ in the order. A nudge keeps the order, and so does not show that error.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import graph_walks

_ERROR_PER_TERM = 1e-9
"""Relative. Against float64, 1.15 is off by 2e-4 with 51,200 terms, and by 2.5e-3 with 512,000."""
_ARITHMETIC = ("Identity", "Merge", "Switch", "Cast", "Add", "AddV2", "Sub", "Mul")


def noise_of_averages(graph: Any, batch_size: int) -> dict[str, float]:
    """Returns the relative noise of each average's update, by its variable's name."""
    found = {}
    for op in graph.get_operations():
        if op.type.startswith("FusedBatchNorm") and "Grad" not in op.type:
            noise = _ERROR_PER_TERM * _terms(op, batch_size)
            readers = [each for statistic in op.outputs[1:3] for each in statistic.consumers()]
            for each in graph_walks.reached(readers, _readers_of_arithmetic):
                if each.type.startswith("Assign") and op.get_attr("is_training"):
                    found[_variable_of(each)] = noise
    return found


def _terms(op: Any, batch_size: int) -> int:
    """Returns how many numbers each channel has. An unknown height or width counts as 1."""
    shape = op.inputs[0].shape
    if shape.rank is None:
        return 0
    sizes = shape.as_list()
    del sizes[op.get_attr("data_format").index(b"C")]
    return int((sizes[0] or batch_size) * np.prod([size or 1 for size in sizes[1:]]))


def _readers_of_arithmetic(op: Any) -> list[Any]:
    outputs = op.outputs if op.type in _ARITHMETIC else []
    return [each for output in outputs for each in output.consumers()]


def _variable_of(assignment: Any) -> str:
    op = assignment.inputs[0].op
    while op.inputs:  # Within a branch, the variable comes through a switch.
        op = op.inputs[0].op
    return op.name
