"""Tells which of a step's ops are sure to run before which others."""

import collections
import itertools
from collections.abc import Sequence

import tensorflow as tf

from estimator_kit.contract import op_types

_NO_VALUE_READ = (*op_types.METADATA_READS, "IsVariableInitialized")


class _Order:
    """Knows, for each op of a step, all that it waits for. Takes them in the order of creation."""

    def __init__(self, ops: Sequence[tf.Operation]) -> None:
        # Each set of ops is an integer with one bit for each op, as a step has thousands.
        self._bits = {op: 1 << index for index, op in enumerate(ops)}
        self._awaited = dict(self._bits)
        for _ in range(2):  # A v1 cond makes its Switch ops after the ops that read them.
            for op in ops:
                for source in (*(each.op for each in op.inputs), *op.control_inputs):
                    self._awaited[op] |= self._awaited[source]

    def precedes(self, first: tf.Operation, second: tf.Operation) -> bool:
        """Returns whether `second` waits for `first`, or is the same op."""
        return bool(self._awaited[second] & self._bits[first])


def precedes_every_write(op: tf.Operation, ops: Sequence[tf.Operation]) -> bool:
    """Returns whether the step, which consists of `ops`, changes nothing until `op` has run."""
    order = _Order(ops)
    return all(order.precedes(op, write) for write in filter(writes, ops))


def has_race(ops: Sequence[tf.Operation]) -> bool:
    """Returns whether the step's writes depend on the order in which its ops happen to run.

    That is so if an op uses a variable, may run before or after a write to it, and precedes some
    write. The usual case is an input or a schedule that reads the global step, while a `tf.group`
    raises it. `ops` are all the ops of the step.
    """
    order, changes = _Order(ops), list(filter(writes, ops))
    users = collections.defaultdict(list)
    for op in ops:
        for each in op.inputs:
            if each.op.type in op_types.VARIABLES and op.type not in _NO_VALUE_READ:
                users[each.op].append(op)
    for uses in users.values():
        for write, use in itertools.product(filter(writes, uses), uses):
            is_ordered = order.precedes(use, write) or order.precedes(write, use)
            if not is_ordered and any(order.precedes(use, each) for each in changes):
                return True
    return False


def writes(op: tf.Operation) -> bool:
    """Returns whether an op changes any state."""
    return op_types.has_word(op.type, op_types.STATE_CHANGE_WORDS)
