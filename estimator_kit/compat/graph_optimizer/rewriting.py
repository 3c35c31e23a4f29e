"""Applies the rewrites to a copy of a graph, in their order."""

import logging
from collections.abc import Callable, Mapping, Sequence

import tensorflow as tf

from estimator_kit.compat.graph_optimizer.fusion import element_wise, small_powers
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.inputs import (
    features_ahead,
    pipelines,
    queue_whole_batches,
)
from estimator_kit.compat.graph_optimizer.kernels import (
    convolutions,
    fourier,
    max_pools,
    plain_swaps,
    reversals,
    text_filters,
    tiny_images,
    volumes,
)
from estimator_kit.compat.graph_optimizer.loops import recurrent
from estimator_kit.compat.graph_optimizer.shapes import idle_ops, single_values
from estimator_kit.compat.graph_optimizer.updates import (
    distinct_rows,
    reads_first,
    sparse_adam,
    written_adam,
)

_logger = logging.getLogger("tensorflow")

Rewrite = Callable[[GraphCopy], int]
"""Changes the copy, and returns in how many places."""

KERNELS: dict[str, Rewrite] = {
    "3-D convolutions from 2-D ones": volumes.rewrite,
    "convolutions of tiny images as products": tiny_images.rewrite,
    "full-width filters along a row": text_filters.rewrite,
    "convolutions through Fourier transforms": fourier.rewrite,
    "kernels for convolutions": convolutions.rewrite,
    "kernels for max pooling": max_pools.rewrite,
    "other kernels": plain_swaps.rewrite,
    "sequences reversed by rows": reversals.rewrite,
}
"""These look at one op at a time, and so need not know which ops run together."""
REWRITES: dict[str, Rewrite] = {
    "reads before updates": reads_first.rewrite,
    "Adam in one pass": sparse_adam.rewrite,
    "Adam in place": written_adam.rewrite,
    "no search for repeated rows": distinct_rows.rewrite,
    "lookups of single values": single_values.rewrite,
    "recurrent loops compiled": recurrent.rewrite,
    **KERNELS,
    "shapes worked out once": idle_ops.rewrite,
    "powers as products": small_powers.rewrite,
    "element-wise ops fused": element_wise.rewrite,
    "input pipelines": pipelines.rewrite,
    "features prepared ahead": features_ahead.rewrite,
    "queues of whole batches": queue_whole_batches.rewrite,
}


def optimize(graph: tf.Graph, wanted: Sequence[str], chosen: Mapping[str, Rewrite]) -> GraphCopy:
    """Returns the optimized copy of a graph, of which a step runs the ops and tensors named."""
    rewrites = dict(chosen)
    while True:
        copy, done = GraphCopy(graph, wanted), []
        if _asks_for_xla(copy):
            return copy
        for name, rewrite in rewrites.items():
            try:
                if count := rewrite(copy):
                    copy.refresh()
                    done.append(f"{name} ({count})")
            except Exception:  # Speed is never worth a failed job.
                _logger.warning("The rewrite %r failed, and is left out.", name, exc_info=True)
                del rewrites[name]
                break
        else:
            _logger.info("Rewrote a copy of the graph: %s.", ", ".join(done) or "no change")
            return copy


def _asks_for_xla(copy: GraphCopy) -> bool:
    """Returns whether the user has marked ops for XLA, among which no other may be put."""
    marks = {"_XlaCompile", "_xla_compile_id"}
    products = copy.ops("MatMul", "Conv2D", "Mul", "XlaClusterOutput")
    return any(op.type == "XlaClusterOutput" or marks & set(op.node_def.attr) for op in products)
