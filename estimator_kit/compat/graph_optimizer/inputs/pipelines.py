"""Finds the tf.data pipelines that a step reads, and rewrites those that nothing else sees into."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.inputs import batch_then_parse, building, read_ahead

_STARTS_AND_READS = (
    "MakeIterator", "IteratorGetNext", "IteratorGetNextSync", "IteratorGetNextAsOptional",
)  # fmt: skip
_LARGEST_FACTORY = 16 << 20
"""In bytes. A one-shot iterator's function holds its arrays, and rewriting it copies them."""


def rewrite(copy: GraphCopy) -> int:
    """Rewrites the pipelines of initializable and one-shot iterators."""
    starts = [op for op in copy.ops("MakeIterator") if is_private(op.inputs[1])]
    one_shots = [op for op in copy.ops("OneShotIterator") if is_private(op.outputs[0])]
    count = sum(_rewrite_initializable(copy, each) for each in starts)
    return count + sum(_rewrite_one_shot(copy, each) for each in one_shots)


def is_private(iterator: tf.Tensor) -> bool:
    """Returns whether an iterator is only started and read. A saved one holds its stages' state."""
    if patterns.origin(iterator).op.type not in ("Iterator", "IteratorV2", "OneShotIterator"):
        return False
    for op in iterator.consumers():
        is_unused_handle = op.type == "IteratorToStringHandle" and not op.outputs[0].consumers()
        if not (op.type in _STARTS_AND_READS or is_unused_handle):
            return False
    return True


def _improved(dataset: tf.Tensor) -> tf.Tensor:
    return read_ahead.rewrite(batch_then_parse.rewrite(dataset))


def _rewrite_initializable(copy: GraphCopy, start: tf.Operation) -> bool:
    old = start.inputs[0]
    if len(old.consumers()) > 1:
        return False
    with copy.replacing(old.op):
        new = _improved(old)
        if new is not old:
            copy.replace(old, new)
    return new is not old


def _rewrite_one_shot(copy: GraphCopy, iterator: tf.Operation) -> bool:
    factory = changed_factory(iterator, _improved) if has_small_factory(iterator) else None
    if factory is not None:
        with copy.replacing(iterator):
            (handle,) = building.copy_op(iterator, [], dataset_factory=factory)
            copy.replace(iterator.outputs[0], handle)
    return factory is not None


def has_small_factory(one_shot: tf.Operation) -> bool:
    """Returns whether a one-shot iterator's function is small enough to be copied."""
    return bool(building.definition(one_shot, "dataset_factory").ByteSize() <= _LARGEST_FACTORY)


def changed_factory(one_shot: tf.Operation, change: Callable[[tf.Tensor], tf.Tensor]) -> Any:
    """Returns the attribute for a function that makes the changed pipeline, or None if it stays."""
    factory = building.body(one_shot, "dataset_factory")
    (old,) = factory.outputs
    with factory.as_default():
        factory.outputs = [change(old)]
    if factory.outputs[0] is old:
        return None
    return tf.compat.v1.AttrValue(func={"name": building.define(factory)})
