"""Reverses sequences of vectors by copying whole vectors, as a bidirectional RNN needs.

TensorFlow's kernel works out the place of each single value.
"""

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy

_LEAST_WIDTH = 16


def rewrite(copy: GraphCopy) -> int:
    """Has each `ReverseSequence` reverse only the vectors' numbers, and gathers by those."""
    count = 0
    for op in copy.ops("ReverseSequence"):
        values, lengths = op.inputs
        width = patterns.size(values, 2) or 0
        axes = {op.get_attr("seq_dim"), op.get_attr("batch_dim")}
        if values.shape.rank == 3 and axes == {0, 1} and width >= _LEAST_WIDTH:
            with copy.replacing(op):
                grid = tf.shape(values, tf.int64)[:2]
                numbers = tf.reshape(tf.range(tf.reduce_prod(grid)), grid)
                attrs = {x: patterns.attributes(op)[x] for x in ("seq_dim", "batch_dim")}
                (order,) = patterns.build(op.type, [numbers, lengths], attrs)
                copy.replace(op.outputs[0], tf.gather(tf.reshape(values, [-1, width]), order))
            count += 1
    return count
