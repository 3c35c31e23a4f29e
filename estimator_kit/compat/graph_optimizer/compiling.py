"""Builds the call of a function that XLA compiles, for the shapes that will come again.

XLA compiles anew for each shape, which takes as long as hundreds of calls. So a call whose rows do
not fill whole batches, as the last of an epoch may not, runs the same ops without it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns


class Compiled:
    """A function of tensors, which is traced once for each list of shapes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._compiled = tf.function(function, autograph=False, jit_compile=True)
        self._plain = tf.function(function, autograph=False)

    def call(self, arguments: Sequence[Any], rows: tf.Tensor | None, batch: int | None) -> Any:
        """Calls it. `rows` is the arguments' one unknown size, if they have one."""
        if rows is None or batch is None:
            return self._compiled(*arguments)
        is_usual = tf.equal(rows % batch, 0)
        results = []
        sides = tf.raw_ops.Switch(data=is_usual, pred=is_usual)
        for side, function in zip(sides, (self._plain, self._compiled), strict=True):
            with tf.control_dependencies([tf.identity(side)]):
                results.append(function(*arguments))
        return tf.nest.map_structure(lambda *both: tf.raw_ops.Merge(inputs=both).output, *results)


def unknown_rows(tensors: Sequence[tf.Tensor], axis: int = 0) -> tf.Tensor | None:
    """Returns the size along the axis of the first tensor whose shape does not state it."""
    for each in tensors:
        if (each.shape.rank or 0) > axis and patterns.size(each, axis) is None:
            return tf.shape(each)[axis]
    return None
