"""Has the queue of `numpy_input_fn` or `pandas_input_fn` hold whole batches, and not single rows.

The stock queue copies each value of each row twice, and its thread competes with the step for
Python's lock. Here NumPy cuts and shuffles the batches, and the thread enqueues many in one run.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.inputs import row_order
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import array_feeds

_FILLING = Patch(
    "estimator.inputs.queues.feeding_queue_runner:_FeedingQueueRunner._run",
    Scope.FAST,
    "Feeds many whole batches at a time, where the session's copy of the queue takes them",
    on_demand=True,
)
_MOST_BATCHES, _MOST_BYTES = 64, 4 << 20
"""The limits of one enqueue. The queue holds as much again."""


def rewrite(copy: GraphCopy) -> int:
    """Replaces each such queue whose threads have not started yet."""
    count = 0
    for feed in array_feeds.find(copy.original):
        if type(feed.runner) in _FILLING.owners() and not feed.runner._runs_per_session:
            _FILLING.wrap(_fill)
            _replace(copy, feed)
            count += 1
    return count


def _replace(copy: GraphCopy, feed: array_feeds.ArrayFeed) -> None:
    read = copy.graph.get_operation_by_name(feed.read.name)
    queue = read.inputs[0].op
    types = queue.get_attr("component_types")
    sizes = [op for op in queue.outputs[0].consumers() if op.type == "QueueSizeV2"]
    with copy.replacing(queue):
        batches = tf.raw_ops.FIFOQueueV2(component_types=types, capacity=_batches_at_once(feed))
        copy.replace(queue.outputs[0], batches)
    with copy.replacing(read):
        batch = tf.raw_ops.QueueDequeueV2(handle=read.inputs[0], component_types=types)
        for old, new in zip(read.outputs, batch, strict=True):
            copy.replace(old, new)
    for size in sizes:  # A summary shows how full the queue is.
        with copy.replacing(size):
            share = size.outputs[0] / _batches_at_once(feed)
            copy.replace(size.outputs[0], tf.cast(share * queue.get_attr("capacity"), tf.int32))


def _batches_at_once(feed: array_feeds.ArrayFeed) -> int:
    row_bytes = sum(x.shape[1:].num_elements() * x.dtype.size for x in feed.read.outputs)
    return int(np.clip(_MOST_BYTES // (row_bytes * feed.batch_size), 1, _MOST_BATCHES))


def _fill(
    run: Any, runner: Any, session: Any, enqueue: Any, feed_fn: Any, coord: Any = None
) -> None:
    """Runs one of a queue's threads. If it holds batches, the first does the work of them all."""
    is_replaced = getattr(session, "is_replaced", None)
    if not (is_replaced and is_replaced(runner.queue.queue_ref)):
        run(runner, session, enqueue, feed_fn, coord)
        return
    (feed,) = [each for each in array_feeds.find(session.graph) if each.runner is runner]
    feed_dicts = _feed_dicts(feed, enqueue) if feed_fn is runner._feed_fns[0] else iter(())

    def next_feed_dict() -> dict[tf.Tensor, NDArray[Any]]:
        feed_dict = next(feed_dicts, None)
        if feed_dict is None:
            raise tf.errors.OutOfRangeError(None, None, "All epochs have been enqueued.")
        return feed_dict

    run(runner, session, enqueue, next_feed_dict, coord)


def _feed_dicts(
    feed: array_feeds.ArrayFeed, enqueue: tf.Operation
) -> Iterator[dict[tf.Tensor, NDArray[Any]]]:
    """Yields the feeds of the enqueue op, which are shaped as batches, rows, and the rest."""
    queue, feed_fns = feed.read.inputs[0].op, feed.runner._feed_fns
    pieces = row_order.as_enqueued(feed_fns)
    if queue.type == "RandomShuffleQueueV2":
        room = max(
            queue.get_attr("capacity"), queue.get_attr("min_after_dequeue") + feed.batch_size
        )
        seeds = [abs(queue.get_attr(name)) for name in ("seed", "seed2")]
        random = np.random.default_rng(seeds if any(seeds) else None)
        pieces = row_order.shuffled(pieces, math.ceil(room / feed_fns[0]._batch_size), random)
    placeholders, columns = list(enqueue.inputs)[1:], array_feeds.columns(feed_fns[0])
    keep_rest = feed.read.type == "QueueDequeueUpToV2"
    for rows in row_order.in_batches(pieces, feed.batch_size, _batches_at_once(feed), keep_rest):
        yield {key: column[rows] for key, column in zip(placeholders, columns, strict=True)}
