"""Notes the runs on a batch that hooks make themselves, as TF-GAN's do to train each network."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, NamedTuple

import tensorflow.compat.v1 as tf

from .. import arrays, graph_walks


class HookRun(NamedTuple):
    """One such run, with all that it takes to repeat it."""

    fetches: Any
    batch: dict[str, Any]


@contextlib.contextmanager
def noted(session: Any, input_tensors: dict[str, Any]) -> Iterator[list[HookRun]]:
    """Yields a list that gets each of the block's runs that feeds nothing, and reads a batch."""
    runs: list[HookRun] = []
    real = session.run

    def run(fetches: Any, feed_dict: Any = None, *args: Any, **kwargs: Any) -> Any:
        elements = tf.nest.flatten(fetches)
        ops = [getattr(x, "op", x) for x in elements if isinstance(x, (tf.Operation, tf.Tensor))]
        needed = graph_walks.reached(ops, graph_walks.sources)
        # To fetch any other would read what the script's own run does not.
        read = {name: tensor for name, tensor in input_tensors.items() if tensor.op in needed}
        if feed_dict or not read:
            return real(fetches, feed_dict, *args, **kwargs)
        results, batch = real([fetches, read], None, *args, **kwargs)
        runs.append(HookRun(fetches, {name: arrays.as_array(x) for name, x in batch.items()}))
        return results

    session.run = run
    try:
        yield runs
    finally:
        del session.run
