"""Builds the ops of a loop's body again, elsewhere and on other inputs."""

from collections.abc import Callable, Iterable, Mapping

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.loops.recurrence import RANDOM, Recurrence

_GIVEN = ("Enter", "Merge", "Switch", "TensorArrayReadV3", "ReadVariableOp", *RANDOM)

Shortcut = tuple[list[tf.Tensor], Callable[..., tf.Tensor]]
"""Another way to a tensor of the body: the tensors that it needs, and a function of them."""


class Body:
    """The body of a recurrence's loop. A gradient's also has the ops of the forward loop.

    Args:
        recurrence: the loops.
        shortcuts: by the name of the tensor that each leads to.
        given: the names of further tensors whose values come from outside.
    """

    def __init__(
        self, recurrence: Recurrence, shortcuts: Mapping[str, Shortcut], given: Iterable[str] = ()
    ) -> None:
        self._recurrence, self._shortcuts, self._given = recurrence, shortcuts, set(given)
        self._inside = {op for frame in recurrence.frames for op in frame.ops}

    def needs(self, results: Iterable[tf.Tensor]) -> list[tf.Tensor]:
        """Returns the tensors from which the results are computed, and which the body gets."""
        return [each for each in self._ordered(results) if self._is_given(each)]

    def build(self, results: list[tf.Tensor], given: Mapping[str, tf.Tensor]) -> list[tf.Tensor]:
        """Computes the results in the default graph, from the values of what they need."""
        values = dict(given)

        def values_of(tensors: Iterable[tf.Tensor]) -> list[tf.Tensor]:
            return [values[self._recurrence.source(each).name] for each in tensors]

        for tensor in self._ordered(results):
            if tensor.name in values:
                continue
            if tensor.name in self._shortcuts:
                inputs, function = self._shortcuts[tensor.name]
                values[tensor.name] = function(*values_of(inputs))
            else:
                op = tensor.op
                outputs = patterns.build(op.type, values_of(op.inputs), patterns.attributes(op))
                values |= {old.name: new for old, new in zip(op.outputs, outputs, strict=True)}
        return values_of(results)

    def _is_given(self, tensor: tf.Tensor) -> bool:
        is_outside = tensor.op not in self._inside
        return is_outside or tensor.name in self._given or tensor.op.type in _GIVEN

    def _ordered(self, results: Iterable[tf.Tensor]) -> list[tf.Tensor]:
        """Returns the results and all that they need, inputs first."""
        ordered: dict[str, tf.Tensor] = {}

        def add(tensor: tf.Tensor) -> None:
            tensor = self._recurrence.source(tensor)
            if tensor.name in ordered:
                return
            if not self._is_given(tensor):
                shortcut = self._shortcuts.get(tensor.name)
                for each in shortcut[0] if shortcut else tensor.op.inputs:
                    add(each)
            ordered[tensor.name] = tensor

        for each in results:
            add(each)
        return list(ordered.values())
