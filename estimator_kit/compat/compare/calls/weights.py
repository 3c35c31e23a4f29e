"""Reads and writes the variables of a graph."""

from __future__ import annotations

from typing import Any, Iterable, Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from .. import arrays, distances
from ..record import dtype_and_shape

_SMALLEST_SIZE = 0.1


class Weights:
    """The default graph's variables by name. The constructor adds the ops that write them.

    `local_variables` are those, such as a metric's, that a step changes but no checkpoint holds.
    """

    def __init__(self, local_variables: Iterable[Any] = ()) -> None:
        self.variables = _by_name(tf.global_variables())
        self._all = {**_by_name(local_variables), **self.variables}
        self.trainable = [name for name in _by_name(tf.trainable_variables()) if name in self._all]
        self._given, self._writes = {}, {}
        with tf.name_scope("compare"):
            for name, variable in self._all.items():
                self._given[name] = tf.placeholder(variable.dtype.base_dtype)
                self._writes[name] = _write(variable, self._given[name])

    def describe(self) -> dict[str, list[Any]]:
        """Returns the dtype and shape of each variable that is not local."""
        return {name: dtype_and_shape(each) for name, each in self.variables.items()}

    def read(self, session: Any) -> dict[str, Any]:
        """Returns a copy of all values. A session's own array may be the variable's memory."""
        return {name: arrays.as_array(x).copy() for name, x in session.run(self._all).items()}

    def write(self, session: Any, values: Mapping[str, Any]) -> None:
        """Sets the variables that `values` names."""
        # A variable may keep the memory that it was fed, and then change it in place.
        feeds = {self._given[name]: np.array(value) for name, value in values.items()}
        session.run([self._writes[name] for name in values], feeds)

    def without_locals(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Returns those of `values` that a checkpoint would hold."""
        return {name: value for name, value in values.items() if name in self.variables}

    def nudged(self, values: Mapping[str, Any], direction: int) -> dict[str, Any]:
        """Returns `values` with the trainable ones nudged, even if they are all zeros.

        A bias may be far smaller than what it is added to, whose rounding its nudge must exceed.
        """
        names = [name for name in self.trainable if values[name].dtype.kind == "f"]
        are_zeros = not any(values[name].any() for name in names)
        found = dict(values)
        for name in names:
            value = values[name]
            size = value
            if are_zeros or value.ndim <= 1:
                size = np.maximum(np.abs(value), value.dtype.type(_SMALLEST_SIZE))
            found[name] = value + size * distances.nudges(value, direction)
        return found


def _by_name(variables: Iterable[Any]) -> dict[str, Any]:
    return {each.name.rpartition(":")[0]: each for each in variables}


def _write(variable: Any, value: Any) -> Any:
    if hasattr(variable, "handle"):
        return tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)
    return tf.assign(variable, value, validate_shape=False).op
