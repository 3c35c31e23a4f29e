"""Adds up a batch's gradients part by part, so that memory holds one part's activations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from model_fns.sparse.table_gradients import Lookups

_v1 = tf.compat.v1


class Gradients(NamedTuple):
    """A loss, its (gradient, variable) pairs, and the update ops that go with them."""

    loss: tf.Tensor
    pairs: list[tuple[Any, tf.Variable]]
    updates: list[Any]


def accumulated(compute: Callable[[Any, Any], Gradients], batch: Any, count: int) -> Gradients:
    """Returns the sum of the gradients of the batch's `count` equal parts.

    `compute` takes a part and its number. Python calls it only once, as the body of a loop, because
    a network makes its variables when it is called.
    """
    if count == 1:
        return compute(batch, 0)
    size = tf.nest.flatten(batch)[-1].shape[0]
    if size % count:
        choices = ", ".join(str(each) for each in range(1, size + 1) if size % each == 0)
        raise UsageError(
            f"{count} microbatches do not divide a core's batch of {size}. Use one of {choices}."
        )
    parts = tf.nest.map_structure(
        lambda x: tf.reshape(x, [count, size // count, *x.shape[1:]]), batch
    )
    outer_scope = _v1.get_default_graph().get_name_scope()
    totals: list[tuple[Any, tf.Variable]] = []

    def body(index: tf.Tensor, loss: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Keras names variables after the name scope, which must not mention the loop.
        with _v1.name_scope(f"{outer_scope}/" if outer_scope else None):
            part = compute(tf.nest.map_structure(lambda x: tf.gather(x, index), parts), index)
        added = []
        for gradient, variable in part.pairs:
            with _v1.device(variable.device):
                if isinstance(gradient, Lookups):
                    total = Lookups(
                        _accumulator(variable, gradient.ids, count),
                        _accumulator(variable, gradient.values, count),
                    )
                    added.append(_assign_row(total.ids, gradient.ids, index))
                    added.append(_assign_row(total.values, gradient.values, index))
                else:
                    total = _accumulator(variable, variable)
                    added.append(total.assign(tf.where(index > 0, total + gradient, gradient)))
            totals.append((total, variable))
        with tf.control_dependencies([*added, *part.updates]):
            return index + 1, loss + part.loss

    done, loss = tf.while_loop(
        lambda index, _: index < count,
        body,
        (0, 0.0),
        parallel_iterations=1,
        maximum_iterations=count,
    )
    with tf.control_dependencies([done]):
        return Gradients(loss, [(_read(total), variable) for total, variable in totals], [])


def _assign_row(stack: tf.Variable, value: tf.Tensor, index: tf.Tensor) -> Any:
    """Assigns `value` to `stack[index]`. A strategy's local variables allow no scatter."""
    value = tf.cast(value, stack.dtype)
    return stack.assign(tf.tensor_scatter_nd_update(stack.read_value(), [[index]], [value]))


def _read(total: Any) -> Any:
    """Returns an accumulator's value. The parts' Lookups are joined into one."""
    if not isinstance(total, Lookups):
        return total.read_value()
    ids, values = (tf.reshape(x.read_value(), [-1, *x.shape[2:]]) for x in total)
    return Lookups(tf.cast(ids, tf.int32), values)


def _accumulator(variable: tf.Variable, like: Any, *stacked: int) -> tf.Variable:
    """Returns a variable of zeros, shaped as `like` behind any `stacked` dimensions.

    A loop variable would not do, as the shapes are unknown when the loop begins. It is local, so
    that it is never checkpointed.
    """
    dtype = tf.int64 if like.dtype == tf.int32 else like.dtype  # A GPU keeps no int32 variables.
    with tf.init_scope(), _v1.device(variable.device):
        return _v1.Variable(
            lambda: tf.zeros([*stacked, *like.shape], dtype),
            trainable=False,
            collections=[_v1.GraphKeys.LOCAL_VARIABLES],
            name="gradient_total",
            use_resource=True,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.SUM,
        )
