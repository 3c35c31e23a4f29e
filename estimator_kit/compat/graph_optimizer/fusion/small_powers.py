"""Turns squares and cubes into products before they are fused. XLA's `Pow` is thirty times slower.

GELU has a cube, and its gradient a power whose exponent is computed as 3 - 1.
"""

import numpy as np
import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy


def rewrite(copy: GraphCopy) -> int:
    """Replaces each `Pow` of more than a scalar whose exponent is 2 or 3."""
    count = 0
    for op in copy.ops("Pow"):
        base, exponent = op.inputs[0], _scalar(op.inputs[1])
        if exponent in (2, 3) and base.shape.rank != 0 and base.dtype == tf.float32:
            with copy.replacing(op):
                square = base * base
                copy.replace(op.outputs[0], square if exponent == 2 else square * base)
            count += 1
    return count


def _scalar(tensor: tf.Tensor) -> float | None:
    """Returns the value of a constant scalar, or of the difference of two."""
    if tensor.op.type == "Sub":
        first, second = map(_scalar, tensor.op.inputs)
        return None if first is None or second is None else first - second
    value = patterns.constant(tensor)
    return float(value) if value is not None and np.ndim(value) == 0 else None
