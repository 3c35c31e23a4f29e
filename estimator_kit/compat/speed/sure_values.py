"""Tells which ops' values a step still needs once Grappler has folded its constants.

Grappler finds that `0 * x` and `where(True, a, x)` need no `x`. It then drops the ops behind `x`,
but leaves a wait for the op that they began with.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from estimator_kit.compat.speed import iterators

_OF_SHAPES = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")
_CHOICES = ("Select", "SelectV2", "If", "StatelessIf", "Case", "StatelessCase")
_WITH_A_ZERO = ("Mul", "Div", "RealDiv", "FloorDiv", "MatMul", "SparseMatMul", "Pow")
_WITH_ANY_CONSTANT = ("Switch", "LogicalAnd", "LogicalOr")


class SureValues:
    """Walks back from a step's results, along the inputs that no constant can make needless."""

    def __init__(self, ops: Sequence[tf.Operation], results: Iterable[tf.Operation]) -> None:
        """`ops` are all those of the step, in the order of their creation."""
        self._constants: set[tf.Operation] = set()
        for op in ops:
            has_fixed_inputs = bool(op.inputs) and all(x.op in self._constants for x in op.inputs)
            if op.type == "Const" or (has_fixed_inputs and not op.op_def.is_stateful):
                self._constants.add(op)
        self._inputs: dict[tf.Operation, set[int]] = {}
        waiting = list(results)
        while waiting:
            op = waiting.pop()
            if op not in self._inputs:
                self._inputs[op] = set(self._sure_inputs(op))
                waiting += [op.inputs[index].op for index in self._inputs[op]]

    def needs(self, user: tf.Operation, source: tf.Operation) -> bool:
        """Returns whether `user` is sure to run, and to take all that it gets from `source`."""
        places = {index for index, each in enumerate(user.inputs) if each.op is source}
        return places <= self._inputs.get(user, set())

    def _sure_inputs(self, op: tf.Operation) -> Iterable[int]:
        fixed = [each for each in op.inputs if each.op in self._constants]
        if op.type in _OF_SHAPES:  # To Grappler, only a batch's own shape is unknown.
            return [index for index, x in enumerate(op.inputs) if x.op.type == iterators.READ]
        if op.type in _CHOICES and op.inputs[0].op in self._constants:
            return ()
        if op.type in _WITH_ANY_CONSTANT and fixed:
            return ()
        if op.type in _WITH_A_ZERO and any(not np.any(tf.get_static_value(x)) for x in fixed):
            return ()
        return range(len(op.inputs))
