"""Spares an optimizer the search for repeated rows in a gradient that can have none.

An optimizer adds up the parts of a sparse gradient that belong to one row. A feature column has
looked each row up only once, so every such sum has one term.
"""

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy

_SUM = ("UnsortedSegmentSum", "values", ("Unique", "rows"), ("StridedSlice", ("Shape", "distinct")))


def rewrite(copy: GraphCopy) -> int:
    """Replaces each such sum by its terms, and its rows by those that it was given."""
    count = 0
    for op in copy.ops("UnsortedSegmentSum"):
        found = patterns.match(op, _SUM)
        if not found or found["distinct"] is not found.ops[1].outputs[0]:
            continue
        rows = patterns.origin(found["rows"])
        while rows.op.type == "Reshape":
            rows = patterns.origin(rows.op.inputs[0])
        if rows.op.type == "Unique" and rows.value_index == 0 and op.inputs[1].value_index == 1:
            with copy.replacing(op, found.ops[1]):
                copy.replace(op.outputs[0], found["values"])
                copy.replace(found["distinct"], found["rows"])
            count += 1
    return count
