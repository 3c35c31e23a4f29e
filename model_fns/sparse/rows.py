"""A table's gradient as the rows that a step used, and the update of those rows alone.

TensorFlow's own sparse updates have dynamic shapes and no TPU kernels, and its Adam's is dense.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import replicas
from model_fns import shapes

_v1 = tf.compat.v1

Pairs = list[tuple[Any, tf.Variable]]
Apply = Callable[[Pairs], tf.Operation]


@dataclasses.dataclass(frozen=True)
class Rows:
    """The gradient of the global batch, with one entry for each id and then zeros as padding."""

    ids: tf.Tensor
    values: tf.Tensor
    sources: tf.Tensor
    """For each entry its own position, and for padding that of the entry whose id it repeats."""

    @classmethod
    def summed(cls, ids: tf.Tensor, values: tf.Tensor) -> "Rows":
        """Adds up the values of equal ids. It sorts them, as `tf.unique` has no static shape."""
        count = shapes.size(ids)
        ids, order = tf.math.top_k(ids, count)
        is_new = tf.cast(tf.not_equal(ids[1:], ids[:-1]), tf.int32)
        entries = tf.cumsum(tf.concat([[0], is_new], 0))
        sources = tf.minimum(tf.range(count), entries[-1])
        return cls(
            tf.gather(tf.math.unsorted_segment_max(ids, entries, count), sources),
            tf.math.unsorted_segment_sum(tf.gather(values, order), entries, count),
            sources,
        )

    def read(self, variable: tf.Variable) -> tf.Tensor:
        """Returns these ids' rows of the table, or of one of its slots."""
        return tf.gather(variable, self.ids)

    def add(self, variable: tf.Variable, change: tf.Tensor) -> tf.Operation:
        """Adds to the used rows. Workers that share a parameter server lose none of these."""
        updates = tf.where(self._is_used(), change, 0.0)
        return tf.raw_ops.ResourceScatterAdd(
            resource=variable.handle, indices=self.ids, updates=updates
        )

    def write(self, variable: tf.Variable, old: tf.Tensor, new: tf.Tensor) -> tf.Operation:
        """Replaces the used rows. Padding writes what its source does, so order cannot matter."""
        updates = tf.gather(tf.where(self._is_used(), new, old), self.sources)
        return tf.raw_ops.ResourceScatterUpdate(
            resource=variable.handle, indices=self.ids, updates=updates
        )

    def _is_used(self) -> tf.Tensor:
        """Returns whether each entry has a gradient.

        A row that only pads a list, or whose examples have no weight, has no gradient.
        """
        return tf.reduce_any(tf.not_equal(self.values, 0), axis=1, keepdims=True)


class State:
    """What an update rule remembers about one table, in variables that are named after it."""

    def __init__(self, table: tf.Variable, rows: Rows) -> None:
        self._table, self._rows = table, rows
        self.writes: list[Any] = []

    def update_rows(
        self, name: str, change: Callable[[Any], Any], initial: float = 0.0
    ) -> tf.Tensor:
        """Applies `change` to the used rows of a slot, and returns their new values."""
        slot = self._variable(name, self._table.shape, initial)
        old = self._rows.read(slot)
        new = change(old)
        self.writes.append(self._rows.write(slot, old, new))
        return new

    def update_scalar(
        self, name: str, change: Callable[[Any], Any], initial: float = 0.0
    ) -> tf.Tensor:
        """Applies `change` to a scalar, and returns its new value."""
        scalar = self._variable(name, [], initial)
        new = change(scalar.read_value())
        self.writes.append(tf.raw_ops.AssignVariableOp(resource=scalar.handle, value=new))
        return new

    def _variable(self, name: str, shape: Any, initial: float) -> tf.Variable:
        with tf.init_scope(), _v1.name_scope(None), _v1.device(self._table.device):
            return _v1.Variable(
                lambda: tf.fill(shape, float(initial)),
                trainable=False,
                name=f"{replicas.name_of(self._table)}/{name}",
                use_resource=True,
            )


Rule = Callable[[State, tf.Tensor, tf.Tensor], tf.Tensor]
"""From the state, the learning rate and the rows' gradient to what is taken off the rows."""


def apply(rule: Rule, rate: tf.Tensor, apply_dense: Apply, pairs: Pairs) -> tf.Operation:
    """Updates the tables by `rule`, and hands the other variables to `apply_dense`."""
    dense = [pair for pair in pairs if not isinstance(pair[0], Rows)]
    updates = [apply_dense(dense)] if dense else []
    for rows, table in pairs:
        if isinstance(rows, Rows):
            state = State(table, rows)
            step = rule(state, rate, rows.values)
            updates += [rows.add(table, -step), *state.writes]
    return tf.group(updates)


def values_of(gradient: Any) -> tf.Tensor:
    """Returns the tensor of a gradient, whether that is dense or Rows."""
    return gradient.values if isinstance(gradient, Rows) else gradient


def with_values(gradient: Any, values: tf.Tensor) -> Any:
    """Returns a gradient of the same kind, dense or Rows, that holds these values."""
    return dataclasses.replace(gradient, values=values) if isinstance(gradient, Rows) else values
