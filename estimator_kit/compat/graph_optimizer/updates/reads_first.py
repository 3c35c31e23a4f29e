"""Has the update of a reference variable wait for the gradients that still read its old value.

Such a read is no copy. `Optimizer.minimize` orders the two itself, but after `tf.gradients` alone
they race. The reader is ready sooner and mostly wins, which faster updates must not change.
"""

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.contract import op_types

_UPDATES = ("Apply", "Assign", "Scatter")
_READERS = ("Mul", "Einsum", "Conv", "Grad")
_ALIASES = ("Identity", "Reshape", "ExpandDims", "Squeeze")
"""Their result shares its input's memory."""


def rewrite(copy: GraphCopy) -> int:
    """Orders each such pair, if the reader needs nothing that the update does not need anyway."""
    updates = [
        op
        for op in copy.live
        if op_types.has_word(op.type, _UPDATES) and op.inputs[0].op.type == "VariableV2"
    ]
    if not updates:
        return 0
    ancestry, count = _Ancestry(copy), 0
    for update in updates:
        for reader in _readers(copy, update.inputs[0]):
            is_beside = copy.step.regions[reader] == copy.step.regions[update]
            if is_beside and ancestry.races(reader, update):
                update._add_control_input(reader)
                count += 1
    return count


def _readers(copy: GraphCopy, value: tf.Tensor) -> list[tf.Operation]:
    """Returns the ops that read a variable's memory, and are of the types that gradients use."""
    readers = []
    for op in copy.consumers(value):
        if op.type in _ALIASES and op.inputs[0] is value:
            readers += _readers(copy, op.outputs[0])
        elif op_types.has_word(op.type, _READERS) and not op_types.has_word(op.type, _UPDATES):
            readers.append(op)
    return readers


class _Ancestry:
    """Knows for each op of the step which others it waits for, as the bits of a number."""

    def __init__(self, copy: GraphCopy) -> None:
        self._bits = {op: 1 << index for index, op in enumerate(copy.live)}
        self._before: dict[tf.Operation, int] = {}
        for op in copy.live:
            self._before[op] = 0
            for source in graphs.sources(op):
                self._before[op] |= self._bits[source] | self._before.get(source, 0)

    def races(self, reader: tf.Operation, update: tf.Operation) -> bool:
        """Returns whether the update waits for all that the reader needs, but not for that."""
        needed = self._before[update]
        sources = [each for each in graphs.sources(reader) if each.type != "Const"]
        return not needed & self._bits[reader] and all(needed & self._bits[x] for x in sources)
