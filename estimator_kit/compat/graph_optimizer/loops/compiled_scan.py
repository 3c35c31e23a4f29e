"""Builds a loop over the positions of sequences as one op that XLA compiles."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import compiling

Tensors = list[tf.Tensor]
Body = Callable[[tf.Tensor, Tensors, Tensors], tuple[Tensors, Tensors]]
"""Takes the position, the carried values and the fixed ones. Returns the next carried values, and
those to collect."""

_SHORTEST, _USUAL = 4, 64
_CHEAP_PADDING = 1 << 18
"""So many values are filled with zeros in less time than a pass takes."""


def room_for(passes: tf.Tensor, values_per_pass: int) -> tf.Tensor:
    """Returns the power of two to which sequences are padded, so that few lengths are compiled."""
    least = min(max(_CHEAP_PADDING // values_per_pass, _SHORTEST), _USUAL)
    powers = tf.constant([1 << shift for shift in range(31) if 1 << shift >= least])
    return tf.reduce_min(tf.boolean_mask(powers, powers >= passes))


def resized(sequence: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Returns the sequence's first `length` positions, with zeros for those that it lacks."""
    kept = sequence[:length]
    missing = length - tf.shape(kept)[0]
    other_axes = [[0, 0]] * (sequence.shape.rank - 1)
    result = tf.pad(kept, [[0, missing], *other_axes])
    result.set_shape([None, *sequence.shape[1:]])
    return result


def scan(
    body: Body,
    passes: tf.Tensor,
    room: tf.Tensor,
    initial: Tensors,
    fixed: Tensors,
    collected: Sequence[tf.Tensor],
    backwards: bool,
    rows: tuple[tf.Tensor | None, int | None],
) -> tuple[Tensors, Tensors]:
    """Runs the body for each position, and returns the last carried values and those collected.

    Args:
        body: one pass.
        passes: the number of positions.
        room: the length of the collected sequences, which have zeros after the last position.
        initial: the carried values before the first pass.
        fixed: all other tensors that the body uses. Each must keep its shape from step to step.
        collected: tensors with the type and shape of the values that the body returns to collect.
        backwards: starts at the last position.
        rows: the tensors' unknown number of rows, if they have one, and a full batch's.
    """

    def loop(passes: tf.Tensor, room: tf.Tensor, initial: Tensors, fixed: Tensors) -> object:
        def one_pass(done: tf.Tensor, carried: Tensors, arrays: list[tf.TensorArray]) -> object:
            position = passes - 1 - done if backwards else done
            following, values = body(position, carried, fixed)
            for before, after in zip(carried, following, strict=True):
                after.set_shape(before.shape)
            arrays = [x.write(position, value) for x, value in zip(arrays, values, strict=True)]
            return done + 1, following, arrays

        arrays = [tf.TensorArray(each.dtype, room) for each in collected]
        _, final, arrays = tf.while_loop(
            lambda done, *_: done < passes, one_pass, (0, initial, arrays)
        )
        return final, [each.stack() for each in arrays]

    final, sequences = compiling.Compiled(loop).call((passes, room, initial, fixed), *rows)
    for sequence, like in zip(sequences, collected, strict=True):
        sequence.set_shape(tf.TensorShape([None]).concatenate(like.shape))
    return final, sequences
