"""Gives each input pipeline threads of its own, and lets the step take batches directly.

A pipeline borrows the threads of the step that reads it, of which a small step has only one. And
the step hands each read to a helper thread, as waiting could starve the pipeline. With threads of
its own it cannot starve, which saves two changes of thread in every step.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.ops import gen_dataset_ops

from estimator_kit.compat.patches import Patch, Scope

_ANY_BATCH_SIZE = ("FlatMap", "Interleave", "Window", "Rebatch")

_datasets: contextvars.ContextVar[list[Any] | None] = contextvars.ContextVar(
    "datasets", default=None
)
_is_for_later = contextvars.ContextVar("is_for_later", default=False)
_OWN_THREADS = Patch(
    "python.data.ops.dataset_ops:DatasetV2._apply_debug_options",
    Scope.FAST,
    "Gives a pipeline its own threads on a CPU, or a step on one thread would make it serial",
)
_DIRECT_READ = Patch(
    "python.ops.gen_dataset_ops:iterator_get_next",
    Scope.FAST,
    "Reads a pipeline that has its own threads without a helper thread",
)


@contextlib.contextmanager
def on_their_own_threads(later: bool = False) -> Iterator[list[Any]]:
    """Gives the iterators made within their own threads, and collects their datasets.

    With `later`, it adds no op to the graph, and `give_threads` must follow.
    """
    _OWN_THREADS.wrap(_with_own_threads)
    _DIRECT_READ.wrap(_get_next_directly)
    datasets: list[Any] = []
    token, waiting = _datasets.set(datasets), _is_for_later.set(later)
    try:
        yield datasets
    finally:
        _datasets.reset(token)
        _is_for_later.reset(waiting)


def give_threads(datasets: list[Any]) -> None:
    for dataset in datasets:
        source = dataset._variant_tensor
        if starts := [op for op in source.consumers() if op.type == "MakeIterator"]:
            source.graph._unsafe_unfinalize()
            with tf.compat.v1.colocate_with(source):
                threaded = _threaded(dataset)._variant_tensor
            for op in starts:
                op._update_input(0, threaded)


def stages(dataset: Any) -> list[Any]:
    """Returns the dataset and its forerunners, back to the first that has not exactly one."""
    while isinstance(dataset, dataset_ops.DatasetV1Adapter):
        dataset = dataset._dataset
    inputs = dataset._inputs()
    return [dataset, *(stages(inputs[0]) if len(inputs) == 1 else [])]


def batch_size(dataset: Any) -> int | None:
    """Finds it also where a last, smaller batch keeps it out of the shapes."""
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


def _has_own_threads(iterator: tf.Tensor, datasets: list[Any]) -> bool:
    if iterator.op.type == "OneShotIterator":
        return True
    sources = [op.inputs[0] for op in iterator.consumers() if op.type == "MakeIterator"]
    return any(source is each._variant_tensor for source in sources for each in datasets)


def _with_own_threads(finish: Any, dataset: Any) -> Any:
    datasets, dataset = _datasets.get(), finish(dataset)
    if datasets is not None and not tf.executing_eagerly():
        # A one-shot iterator's dataset is in a function, whose ops do not count.
        if tf.inside_function() or not _is_for_later.get():
            dataset = _threaded(dataset)
        datasets.append(dataset)
    return dataset


def _threaded(dataset: Any) -> Any:
    if dataset._options_attr.threading.private_threadpool_size is not None:
        return dataset
    options = tf.data.Options()
    options.threading.private_threadpool_size = 0  # One for each core.
    return dataset.with_options(options)


def _get_next_directly(get_next: Any, iterator: Any, *args: Any, **kwargs: Any) -> Any:
    datasets = None if tf.executing_eagerly() else _datasets.get()
    if not (datasets and _has_own_threads(iterator, datasets)):
        return get_next(iterator, *args, **kwargs)
    # Hooks, and scripts that import the graph, look it up by this name.
    kwargs["name"] = kwargs.get("name") or "IteratorGetNext"
    return gen_dataset_ops.iterator_get_next_sync(iterator, *args, **kwargs)
