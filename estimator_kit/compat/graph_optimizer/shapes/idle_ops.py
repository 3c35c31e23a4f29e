"""Drops the ops that work out shapes in every step, only to find that nothing is to be done.

Feature columns and gradients reshape each tensor to the shape that it has, and sum over the axes of
a broadcast that has not happened. With the batch size unknown, that is a third of a small model's
ops, and TensorFlow's own optimizer keeps most of them.
"""

import functools
from collections.abc import Callable

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.shapes.symbols import Size, Symbols

_Form = Callable[[tf.Tensor], tf.Tensor]
"""Computes an op's result from its first input alone."""


def rewrite(copy: GraphCopy) -> int:
    """Replaces each reshape and tile whose second input is known, and each such gradient's sum."""
    symbols, changes = Symbols(copy.step), []
    for op in copy.ops("Reshape", "Tile"):
        if copy.step.regions[op] or all(x.shape.is_fully_defined() for x in op.inputs):
            continue
        if form := _undone_broadcast(op, symbols):
            changes.append(([op, op.inputs[0].op], form))
        elif form := _reshape(op, symbols) if op.type == "Reshape" else _tile(op, symbols):
            changes.append(([op], form))
    for ops, form in changes:
        with copy.replacing(*ops):
            copy.replace(ops[0].outputs[0], form(ops[-1].inputs[0]))
    return len(changes)


def _unchanged(tensor: tf.Tensor) -> tf.Tensor:
    return tensor


def _reshape(op: tf.Operation, symbols: Symbols) -> _Form | None:
    before, after = symbols.shape(op.inputs[0]), symbols.shape(op.outputs[0])
    if before is not None and before == after:
        return _unchanged
    sizes = _with_minus_one(after)
    is_computed = op.inputs[1].op.type != "Const"
    return functools.partial(tf.reshape, shape=sizes) if is_computed and sizes else None


def _with_minus_one(sizes: list[Size] | None) -> list[int] | None:
    """Returns the sizes as a reshape can be given them, if at most one is unknown."""
    numbers = [each if isinstance(each, int) else -1 for each in sizes or ()]
    return numbers if sizes is not None and numbers.count(-1) <= 1 and 0 not in numbers else None


def _tile(op: tf.Operation, symbols: Symbols) -> _Form | None:
    counts = symbols.values(op.inputs[1])
    if not counts or op.inputs[1].op.type == "Const" or any(isinstance(x, str) for x in counts):
        return None
    return _unchanged if set(counts) == {1} else functools.partial(tf.tile, multiples=counts)


def _with_rank(sizes: list[Size], rank: int) -> list[Size]:
    """Returns the sizes with ones in front, as a broadcast sees them."""
    ones: list[Size] = [1] * (rank - len(sizes))
    return ones + sizes


def _undone_broadcast(op: tf.Operation, symbols: Symbols) -> _Form | None:
    """Returns the form of `reshape(sum(gradient, axes), shape)`, if the axes can be told."""
    found = patterns.match(
        op, ("Reshape", ("Sum", "gradient", ("BroadcastGradientArgs",)), "shape")
    )
    if not found:
        return None
    total, axes_op = found.ops[1:]
    index = total.inputs[1].value_index
    own, other = (symbols.values(axes_op.inputs[each]) for each in (index, 1 - index))
    if own is None or other is None or symbols.values(found["shape"]) != own:
        return None
    rank = max(len(own), len(other))
    pairs = list(zip(_with_rank(own, rank), _with_rank(other, rank), strict=True))
    sizes = _with_minus_one(own)
    # An unknown size may be 1, and so may be broadcast, unless it meets itself or a 1.
    if any(isinstance(mine, str) and its not in (mine, 1) for mine, its in pairs):
        return None
    axes = [axis for axis, (mine, its) in enumerate(pairs) if mine == 1 != its]
    if not axes and rank == len(own):
        return _unchanged
    if sizes is None:
        return None
    return lambda gradient: tf.reshape(tf.reduce_sum(gradient, axes), sizes)
