"""Recognizes the queues that `numpy_input_fn` and `pandas_input_fn` fill from arrays.

A thread of their own fills them, which needs nothing from the step. So a step may wait for one on
any thread, as for an independent pipeline.
"""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

_READS = ("QueueDequeueManyV2", "QueueDequeueUpToV2")
_UPKEEP = ("QueueEnqueueManyV2", "QueueCloseV2", "QueueSizeV2")


@dataclasses.dataclass(frozen=True)
class ArrayFeed:
    """One such queue."""

    runner: Any
    read: tf.Operation
    """The op that takes a batch from it."""
    batch_size: int


def find(graph: tf.Graph) -> list[ArrayFeed]:
    """Returns a graph's queues that are filled from arrays, and read by one op in batches."""
    feeds = []
    for runner in graph.get_collection(tf.compat.v1.GraphKeys.QUEUE_RUNNERS):
        if not all(map(_reads_arrays, getattr(runner, "_feed_fns", [None]))):
            continue
        reads = [op for op in runner.queue.queue_ref.consumers() if op.type not in _UPKEEP]
        if len(reads) == 1 and reads[0].type in _READS:
            batch_size = tf.get_static_value(reads[0].inputs[1])
            if batch_size is not None and batch_size > 0:
                feeds.append(ArrayFeed(runner, reads[0], int(batch_size)))
    return feeds


def columns(feed_fn: Any) -> list[NDArray[Any]]:
    """Returns the whole arrays for a queue's components. The first has the rows' labels."""
    if hasattr(feed_fn, "_dataframe"):
        table = feed_fn._dataframe
        return [np.asarray(table.index), *(np.asarray(table[name]) for name in table.columns)]
    return [np.arange(feed_fn._max), *map(np.asarray, feed_fn._ordered_dict_of_arrays.values())]


def _reads_arrays(feed_fn: Any) -> bool:
    kind = type(feed_fn).__name__
    if kind == "_OrderedDictNumpyFeedFn":
        return all(map(_is_indexed_by_position, feed_fn._ordered_dict_of_arrays.values()))
    return kind == "_PandasFeedFn"


def _is_indexed_by_position(column: Any) -> bool:
    if type(column).__name__ == "Series":  # It looks rows up by their labels.
        return np.array_equal(column.index, np.arange(len(column)))
    return isinstance(column, np.ndarray)
