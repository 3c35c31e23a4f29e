"""Adds up a batch's gradients part by part, so that memory holds one part's activations."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from model_fns import shapes
from model_fns.sparse.table_gradients import Lookups

_v1 = tf.compat.v1

_ALL = tf.int32.max


class Gradients(NamedTuple):
    """A loss, its (gradient, variable) pairs, and the update ops that go with them."""

    loss: tf.Tensor
    pairs: list[tuple[Any, tf.Variable]]
    updates: list[Any]


def accumulated(compute: Callable[[Any, Any, Any], Gradients], batch: Any, most: int) -> Gradients:
    """Returns the sum of the gradients of the batch's parts, of which there are `most` at most.

    `compute` takes a part, its number and the count of parts. Python calls it only once, as the
    body of a loop, because a network makes its variables when it is called.
    """
    if most == 1:
        return compute(batch, 0, 1)
    count, part_number = _split(batch, most)
    outer_scope = _v1.get_default_graph().get_name_scope()
    totals: list[tuple[Any, tf.Variable]] = []

    def body(index: tf.Tensor, loss: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # Keras names variables after the name scope, which must not mention the loop.
        with _v1.name_scope(f"{outer_scope}/" if outer_scope else None):
            part = compute(part_number(index), index, count)
        added = []
        for gradient, variable in part.pairs:
            with _v1.device(variable.device):
                if isinstance(gradient, Lookups):
                    total = Lookups(*(_accumulator(variable, x, most) for x in gradient))
                    added += [_add_part(*pair, index) for pair in zip(total, gradient, strict=True)]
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
        maximum_iterations=most,
    )
    with tf.control_dependencies([done]):
        return Gradients(loss, [(_read(total), variable) for total, variable in totals], [])


def _split(batch: Any, most: int) -> tuple[Any, Callable[[tf.Tensor], Any]]:
    """Returns the count of parts, and the function from a part's number to its examples."""
    tensors = tf.nest.flatten(batch)
    size = shapes.size(tensors[-1])
    if not all(isinstance(x, tf.Tensor) and x.shape.is_fully_defined() for x in tensors):
        count = tf.minimum(most, size)

        def sliced(number: tf.Tensor) -> Any:
            start, stop = number * size // count, (number + 1) * size // count
            return tf.nest.map_structure(lambda x: shapes.rows(x, start, stop), batch)

        return count, sliced
    if size % most:
        choices = ", ".join(str(each) for each in range(1, size + 1) if size % each == 0)
        raise UsageError(
            f"{most} microbatches do not divide a core's batch of {size}. Use one of {choices}."
        )
    parts = tf.nest.map_structure(
        lambda x: tf.reshape(x, [most, size // most, *x.shape[1:]]), batch
    )
    return most, lambda number: tf.nest.map_structure(lambda x: tf.gather(x, number), parts)


def _add_part(total: tf.Variable, value: tf.Tensor, index: tf.Tensor) -> Any:
    """Puts one part's lookups beside the earlier ones: in its slot, or else at their end."""
    value, earlier = tf.cast(value, total.dtype), total.read_value()
    if not total.shape.is_fully_defined():
        return total.assign(tf.concat([earlier[:, : tf.where(index > 0, _ALL, 0)], [value]], 1))
    # A strategy's local variables allow no scatter.
    return total.assign(tf.tensor_scatter_nd_update(earlier, [[index]], [value]))


def _read(total: Any) -> Any:
    """Returns an accumulator's value. The parts' Lookups are joined into one."""
    if not isinstance(total, Lookups):
        return total.read_value()
    ids, values = (tf.reshape(x.read_value(), [-1, *x.shape[2:]]) for x in total)
    return Lookups(tf.cast(ids, tf.int32), values)


def _accumulator(variable: tf.Variable, like: Any, *stacked: int) -> tf.Variable:
    """Returns a variable of zeros, shaped as `like` behind any `stacked` dimensions.

    A loop variable would not do, as the shapes are unknown when the loop begins. It is local, so
    that it is never checkpointed. For lookups of an unknown number, it is one row that grows.
    """
    dtype = tf.int64 if like.dtype == tf.int32 else like.dtype  # A GPU keeps no int32 variables.
    shape = [*stacked, *like.shape] if like.shape.is_fully_defined() else [1, *like.shape]
    with tf.init_scope(), _v1.device(variable.device):
        return _v1.Variable(
            lambda: tf.zeros([size or 0 for size in tf.TensorShape(shape).as_list()], dtype),
            shape=shape,
            trainable=False,
            collections=[_v1.GraphKeys.LOCAL_VARIABLES],
            name="gradient_total",
            use_resource=True,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.SUM,
        )
