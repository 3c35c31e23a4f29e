"""Gives each host of a pod one input pipeline, and a share of its own."""

import functools
import inspect
import logging
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf
from tensorflow_estimator.python.estimator.tpu import tpu_context, tpu_estimator

from estimator_kit.compat import graphs
from estimator_kit.compat.patches import Patch, Scope

_logger = logging.getLogger(__name__)

Gather = Callable[[Any], list[Any]]

_PIPELINES = Patch(
    "estimator.tpu.tpu_estimator:generate_per_core_enqueue_ops_fn_for_host,"
    "generate_per_host_enqueue_ops_fn_for_host,generate_per_host_v2_enqueue_ops_fn_for_host",
    Scope.POD,
    "Builds only this host's input pipeline, and shards one that would be the same on all hosts",
)
_INFEED = Patch(
    "estimator.tpu.tpu_estimator:_InputPipeline._invoke_input_fn_and_record_structure",
    Scope.POD,
    "Reads the infeed's shapes from this host's pipeline rather than the first one's",
)


def build_only_that_of(host: int, seed: int, gather: Gather) -> None:
    """`seed` is the same on all hosts."""
    own_queues = []

    def pipeline(build: Any, context: Any, input_fn: Any, *args: Any) -> Any:
        given = inspect.signature(build).bind(context, input_fn, *args).arguments
        if context.num_hosts > 1 and given["host_id"] != host:
            nothing = tpu_estimator._CapturedObject()
            nothing.capture(None)
            return (list, nothing) if "per_core" in build.__name__ else (list, nothing, None)
        if context.num_hosts > 1:
            per_step = context.num_of_replicas_per_host if "_v2_" in build.__name__ else 1
            shared = None if context.mode == tf.estimator.ModeKeys.TRAIN else seed
            input_fn = functools.partial(own_share, input_fn, host, per_step, shared, gather)
        made = build(context, input_fn, *args)
        own_queues.append(made[1])
        return made

    def all_pipelines(build: Any, pipelines: Any) -> Any:
        made = build(pipelines)
        if own_queues:
            pipelines._infeed_queue = own_queues[-1].get()
            own_queues.clear()
        return made

    _PIPELINES.wrap(pipeline)
    _INFEED.wrap(all_pipelines)


class _WatchedContext(tpu_context.TPUContext):
    has_told_the_host = False

    def current_input_fn_deployment(self) -> Any:
        self.has_told_the_host = True
        return super().current_input_fn_deployment()

    @property
    def current_host(self) -> Any:
        self.has_told_the_host = True
        return super().current_host


def own_share(
    input_fn: Any, host: int, batches_per_step: int, seed: int | None, gather: Gather, context: Any
) -> Any:
    """Each core gets the rows that it would get on a single host.

    With a `seed`, all hosts shuffle alike, so that no example counts twice.
    """
    context.__class__ = _WatchedContext
    graph = tf.compat.v1.get_default_graph()
    own_seed, graph.seed = graph.seed, seed if graph.seed is None else graph.seed
    try:
        made = input_fn(context)
    finally:
        graph.seed = own_seed
    if context.has_told_the_host:
        return made
    if not isinstance(made, tf.data.Dataset):
        _warn("returns no Dataset, so all hosts may read the same examples")
        return made
    ops = graphs.ops_behind([tf.data.experimental.to_variant(made).op])
    if any(map(_shuffles_without_a_seed, ops)):  # Each host has its own order, as on a TPU pod.
        return made
    if len(set(gather(_digest(ops)))) > 1:
        _warn("holds other data on each host, so the hosts may read some examples twice")
        return made
    _warn("is the same on every host, so each reads all of it and keeps its own part")
    hosts = context.num_hosts
    own = made.enumerate().filter(
        lambda place, _: tf.equal(place // batches_per_step % hosts, host)
    )
    return own.map(lambda _, batch: batch).prefetch(batches_per_step)


def _shuffles_without_a_seed(op: tf.Operation) -> bool:
    return op.type.startswith("Shuffle") and [*map(tf.get_static_value, op.inputs[2:4])] == [0, 0]


def _digest(ops: Iterable[tf.Operation]) -> int:
    """Shows an order that Python has drawn, as with `np.random.permutation`."""
    return sum(
        zlib.crc32(x.get_attr("value").SerializeToString()) for x in ops if x.type == "Const"
    )


@functools.cache
def _warn(fault: str) -> None:
    _logger.warning(
        'The input_fn %s. Shard it by params["context"].current_input_fn_deployment().', fault
    )
