"""Makes dropout a function of the seed and the step, so that a resumed run draws the same masks.

A seeded random op starts its sequence again in each session, and dropout takes no generator.
"""

import contextlib
import contextvars
import dataclasses
import functools
import random
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import replicas
from estimator_kit.compat.patches import Patch, Scope

_v1 = tf.compat.v1
_DROPOUT = Patch(
    "python.ops.nn_ops:_dropout",
    Scope.MODEL,
    "Keys dropout on the seed and the step, so that a resumed run draws the same masks",
)


@dataclasses.dataclass
class _Stream:
    """The key of one pass's draws, how many it has made, and where in the graph it is valid."""

    graph: tf.Graph
    context: Any
    key: tf.Tensor
    draws: int = 0


_stream: contextvars.ContextVar[_Stream | None] = contextvars.ContextVar("stream", default=None)


@contextlib.contextmanager
def keyed_by_step(count: int, part: Any) -> Iterator[None]:
    """Makes dropout within the block a function of the seed and the step, in a seeded graph.

    `count` is the number of replicas, and `part` numbers the passes within one step.
    """
    graph = _v1.get_default_graph()
    if graph.seed is None:
        yield
        return
    _DROPOUT.wrap(_keyed_dropout)
    replica = replicas.number() if count > 1 else 0
    step = tf.cast(_v1.train.get_or_create_global_step().read_value(), tf.int32)
    key = tf.stack([part * count + replica, step])
    token = _stream.set(_Stream(graph, graph._get_control_flow_context(), key))
    try:
        yield
    finally:
        _stream.reset(token)


def uniform(shape: Any, dtype: tf.DType = tf.float32, seed: int | None = None) -> tf.Tensor:
    """Draws from [0, 1). Within `keyed_by_step`, the draw depends on the seed and the step."""
    stream, graph = _stream.get(), _v1.get_default_graph()
    # In a loop of the network's own, one key would give every iteration the same draw.
    if not stream or (stream.graph, stream.context) != (graph, graph._get_control_flow_context()):
        return tf.random.uniform(shape, dtype=dtype, seed=seed)
    stream.draws += 1
    own = random.Random(f"{graph.seed} {-stream.draws if seed is None else seed}").getrandbits(30)
    return tf.random.stateless_uniform(shape, stream.key + tf.constant([own, 0]), dtype=dtype)


def _keyed_dropout(dropout: Any, **arguments: Any) -> Any:
    if _stream.get() and arguments["default_name"] == "dropout":
        seed = arguments["uniform_sampler"].keywords["seed"]
        arguments["uniform_sampler"] = functools.partial(uniform, seed=seed)
    return dropout(**arguments)
