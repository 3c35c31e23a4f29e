"""Applies the rewrites to a copy of a graph, in their order."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.inputs import pipelines, queue_whole_batches

_logger = logging.getLogger("tensorflow")

Rewrite = Callable[[GraphCopy], int]
"""Changes the copy, and returns in how many places."""

REWRITES: dict[str, Rewrite] = {
    "input pipelines": pipelines.rewrite,
    "queues of whole batches": queue_whole_batches.rewrite,
}


def optimize(graph: tf.Graph, wanted: Iterable[str], config: Any) -> GraphCopy:
    """Returns the optimized copy of a graph, of which a step runs the ops and tensors named."""
    copy, done = GraphCopy(graph, wanted), []
    for name, rewrite in REWRITES.items():
        if count := rewrite(copy):
            copy.refresh()
            done.append(f"{name} ({count})")
    _logger.info("Rewrote a copy of the graph for speed: %s.", ", ".join(done) or "no change")
    return copy
