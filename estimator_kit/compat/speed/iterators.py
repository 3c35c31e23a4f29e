"""Gives each input pipeline threads of its own.

A pipeline borrows the threads of the step that reads it, of which a small step has only one.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.core.framework import dataset_options_pb2
from tensorflow.python.data.ops import dataset_ops

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import sessions

READ = "IteratorGetNext"
"""The type of the op that takes a batch from a pipeline."""

_ANY_BATCH_SIZE = ("FlatMap", "Interleave", "Window", "Rebatch")
# A step changes none of these: constant tables, and what a shuffle or a cache keeps for itself.
_PRIVATE_RESOURCES = ("HashTable", "AnonymousHashTable", "Dummy", "AnonymousSeedGenerator")

_OWN_THREADS = Patch(
    "python.data.ops.dataset_ops:DatasetV2._apply_debug_options",
    Scope.FAST,
    "Gives a pipeline its own threads on a CPU, or a step on one thread would make it serial",
)


@dataclasses.dataclass
class _Collection:
    config: Any
    later: bool
    datasets: list[Any] = dataclasses.field(default_factory=list)


_collection = contextvars.ContextVar[_Collection | None]("collection", default=None)


@contextlib.contextmanager
def on_their_own_threads(config: Any, later: bool = False) -> Iterator[list[Any]]:
    """Gives the iterators made within their own threads, and collects their datasets.

    Args:
        config: the `ConfigProto` of the session that will read them.
        later: adds no op to the default graph, and `give_threads` must follow.
    """
    _OWN_THREADS.wrap(_with_own_threads)
    collection = _Collection(config, later)
    token = _collection.set(collection)
    try:
        yield collection.datasets
    finally:
        _collection.reset(token)


def give_threads(datasets: list[Any], graph: tf.Graph, config: Any) -> None:
    """Gives their threads to those datasets of `graph` that were collected for later."""
    for dataset in datasets:
        source = dataset._variant_tensor
        starts = [op for op in source.consumers() if op.type == "MakeIterator"]
        if starts and source.graph is graph:
            with tf.compat.v1.colocate_with(source):
                threaded = _threaded(dataset, config)._variant_tensor
            for op in starts:
                op._update_input(0, threaded)


def last_stages(read: tf.Operation) -> list[tf.Operation]:
    """Returns the op that ends each pipeline from which an `IteratorGetNext` op can read."""
    iterator = read.inputs[0]
    if (maker := patterns.origin(iterator).op).type == "OneShotIterator":
        return [maker]
    return [op.inputs[0].op for op in iterator.consumers() if op.type == "MakeIterator"]


def is_independent(read: tf.Operation) -> bool:
    """Returns whether the op's pipelines need neither the step's threads nor its state."""
    ends = last_stages(read)
    return bool(ends) and all(_has_own_threads(x) and not shares_state(x) for x in ends)


def shares_state(last_stage: tf.Operation) -> bool:
    """Returns whether any stage, up to this one, captures a resource that a step can change."""
    for op in graphs.ops_behind([last_stage]):
        if any(each.dtype == tf.variant for each in op.outputs):
            resources = [each.op.type for each in op.inputs if each.dtype == tf.resource]
            if not all(each.startswith(_PRIVATE_RESOURCES) for each in resources):
                return True
    return False


def stages(dataset: Any) -> list[Any]:
    """Returns the dataset and its forerunners, back to the first that has not exactly one."""
    while isinstance(dataset, dataset_ops.DatasetV1Adapter):
        dataset = dataset._dataset
    inputs = dataset._inputs()
    if len(inputs) != 1:
        return [dataset]
    return [dataset, *stages(inputs[0])]


def batch_size(dataset: Any) -> int | None:
    """Returns a dataset's batch size, or None if that is unknown.

    It finds the size also where a last, smaller batch keeps it out of the shapes.
    """
    if isinstance(dataset, dataset_ops.DatasetV1Adapter):
        return batch_size(dataset._dataset)
    size = getattr(dataset, "_batch_size", getattr(dataset, "_batch_size_t", None))
    if size is not None:
        value = tf.get_static_value(size)
        return None if value is None else int(value)
    if any(word in type(dataset).__name__ for word in _ANY_BATCH_SIZE):
        return None
    inputs = dataset._inputs()
    return batch_size(inputs[0]) if inputs else None


def _with_own_threads(finish: Any, dataset: Any) -> Any:
    collection, dataset = _collection.get(), finish(dataset)
    if collection is not None and not tf.executing_eagerly():
        # A one-shot iterator's dataset is in a function, whose ops do not count.
        if tf.inside_function() or not collection.later:
            dataset = _threaded(dataset, collection.config)
        collection.datasets.append(dataset)
    return dataset


def _threaded(dataset: Any, config: Any) -> Any:
    """Returns the dataset with threads of its own, if it may have them.

    It adds its op even where the threads stay as they are, as the number of ops decides seeds.
    """
    if dataset._options_attr.threading.private_threadpool_size is not None:
        return dataset
    options = tf.data.Options()
    if not (sessions.has_chosen_threads(config) or shares_state(dataset._variant_tensor.op)):
        options.threading.private_threadpool_size = 0  # One for each core.
    return dataset.with_options(options)


def _has_own_threads(last_stage: tf.Operation) -> bool:
    ops = graphs.ops_behind([last_stage])
    nodes = [op.node_def for op in ops if op.type == "OptionsDataset"]
    if last_stage.type == "OneShotIterator":
        nodes = [node for node in graphs.nodes_within(ops) if node.op == "OptionsDataset"]
    for node in nodes:
        options = dataset_options_pb2.Options.FromString(node.attr["serialized_options"].s)
        if options.threading_options.HasField("private_threadpool_size"):
            return True
    return False
