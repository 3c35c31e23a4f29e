"""Gives each host of a pod one input pipeline, and a share of its own."""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow_estimator.python.estimator.tpu import tpu_context, tpu_estimator
from typing_extensions import override

from estimator_kit.compat import graphs
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.tpu.input_contents import Contents, digest_input, digest_named_files
from estimator_kit.contract.errors import UsageError

_logger = logging.getLogger(__name__)

Gather = Callable[[Any], list[Any]]

_PLACE = 'params["context"].current_input_fn_deployment()'
# Parts of the names of ops by which one host's tensors may differ from another's.
_MAY_DIFFER = ("Shuffle", "Random", "PyFunc")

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


def build_only_own_pipeline(host: int, seed: int, gather: Gather) -> None:
    """Patches TPUEstimator to call the input_fn for this host alone, through `own_share`.

    `seed` is the same on all hosts, and `gather` returns a value from each.
    """
    own_queues = []

    def pipeline(build: Any, context: Any, input_fn: Any, *args: Any) -> Any:
        given = inspect.signature(build).bind(context, input_fn, *args).arguments
        if context.num_hosts > 1 and given["host_id"] != host:
            nothing = tpu_estimator._CapturedObject()
            nothing.capture(None)
            # `list` serves as the function that makes this host's enqueue ops: there are none.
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
    """A `params["context"]` that notes whether the input_fn has asked which host it is on."""

    was_asked_for_host = False

    @override
    def current_input_fn_deployment(self) -> Any:
        self.was_asked_for_host = True
        return super().current_input_fn_deployment()

    @property
    @override
    def current_host(self) -> Any:
        self.was_asked_for_host = True
        return super().current_host


def own_share(
    input_fn: Any, host: int, batches_per_step: int, seed: int | None, gather: Gather, context: Any
) -> Any:
    """Calls the input_fn, and shards its Dataset if that would be the same on every host.

    Each core then gets the rows that it would get on a single host. An evaluation gives a `seed`,
    with which all hosts shuffle alike, so that no example counts twice.

    Raises:
        UsageError: the hosts have different data, or it cannot be shared out correctly.
    """
    context.__class__ = _WatchedContext
    graph = tf.compat.v1.get_default_graph()
    earlier_ops, earlier_functions = len(graph.get_operations()), len(graph._functions)
    own_seed = graph.seed
    if own_seed is None:
        graph.seed = seed
    try:
        made = input_fn(context)
    finally:
        graph.seed = own_seed
    is_dataset = isinstance(made, tf.data.Dataset)
    if is_dataset:
        ops = graphs.ops_behind([tf.data.experimental.to_variant(made).op])
    else:
        ops = graph.get_operations()[earlier_ops:]
    is_sharded = any(op.type == "ShardDataset" for op in ops)
    if context.was_asked_for_host:
        # Shards make a whole only if they are cut from the same files.
        _check_same_data(gather(digest_named_files(ops) if is_sharded else None))
        return made
    contents = [Contents(*each) for each in gather(digest_input(ops))]
    _check_same_data([each.examples for each in contents])
    if len({each.order for each in contents}) > 1:
        # One that is sharded has learned of its host in another way, such as from TF_CONFIG.
        if seed is not None and not is_sharded:
            raise UsageError(
                "The evaluation's input_fn has another order on each host, so some examples would "
                "count twice and others never. Seed what it draws in Python, or shard it by "
                f"{_PLACE}."
            )
        return made  # Each host has its own order, as on a TPU pod.
    if not is_dataset:
        _check_tensors_can_differ(graph, ops, earlier_functions)
        _warn("returns no Dataset, so all hosts may read the same examples")
        return made
    if any(map(_shuffles_without_a_seed, ops)):
        return made
    _warn("is the same on every host, so each reads all of it and keeps its own part")
    hosts = context.num_hosts
    own = made.enumerate().filter(
        lambda place, _: tf.equal(place // batches_per_step % hosts, host)
    )
    return own.map(lambda _, batch: batch).prefetch(batches_per_step)


def _shuffles_without_a_seed(op: tf.Operation) -> bool:
    if not op.type.startswith("Shuffle"):
        return False
    return [tf.get_static_value(seed) for seed in op.inputs[2:4]] == [0, 0]


def _check_same_data(digests: list[str | None]) -> None:
    for host, digest in enumerate(digests):
        if digest != digests[0]:
            raise UsageError(
                f"The input_fn has other data on host {host} than on host 0. Copy the same files "
                "to every host, at any path, and seed what the script draws in Python, such as a "
                'split. If each host is meant to have its own data, choose it by params["context"]'
                ".current_host, without Dataset.shard."
            )


def _check_tensors_can_differ(graph: Any, ops: list[tf.Operation], earlier_functions: int) -> None:
    """Refuses tensors that are the same on all hosts, as only a Dataset can be shared out."""
    kinds = {op.type for op in ops}
    for function in list(graph._functions.values())[earlier_functions:]:
        kinds.update(node.op for node in function.cached_definition.node_def)
    causes = _MAY_DIFFER if graph.seed is None else ("PyFunc",)
    if not any(cause in kind for cause in causes for kind in kinds):
        raise UsageError(
            "The input_fn returns the same tensors on every host, so each batch would hold its "
            f"examples several times. Return the Dataset itself, or shard it by {_PLACE}."
        )


@functools.cache
def _warn(fault: str) -> None:
    _logger.warning("The input_fn %s. Shard it by %s.", fault, _PLACE)
