"""What a model_fn's code needs under a `tf.distribute` strategy, in the terms of a TPU's."""

import contextlib
import contextvars
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import distribute_utils
from tensorflow.python.tpu import tpu_function

from estimator_kit.compat.patches import Patch, Scope

_v1 = tf.compat.v1

_Context = contextlib.AbstractContextManager[None]


_OF_ONE_REPLICA = (
    _v1.GraphKeys.LOSSES,
    _v1.GraphKeys.REGULARIZATION_LOSSES,
    _v1.GraphKeys.UPDATE_OPS,
)

_foreign: contextvars.ContextVar[set[int] | None] = contextvars.ContextVar("foreign", default=None)
_COLLECTIONS = Patch(
    "tensorflow:Graph.get_collection",
    Scope.MODEL,
    "Shows a mirrored replica only its own losses and updates, or it would count the others'",
)
_MERGE_CALL = Patch(
    "python.distribute.mirrored_run:_MirroredReplicaContext._merge_call",
    Scope.MODEL,
    "Keeps each replica's collections and seeds apart while the replicas take turns",
)


def in_sync() -> int:
    """Returns how many replicas of a strategy share the step. Without one it is 1."""
    return tf.distribute.get_strategy().num_replicas_in_sync


def count_in_program() -> int:
    """Returns how many replicas of a TPU or a strategy run the code that is being built."""
    return tpu_function.get_tpu_context().number_of_shards or in_sync()


def local_count() -> int:
    """Returns how many of a strategy's replicas this process builds. Without one it is 1."""
    return len(tf.distribute.get_strategy().extended.worker_devices) if in_sync() > 1 else 1


def local_number() -> int:
    """Returns which of this process's replicas is being built, from 0."""
    return tf.distribute.get_replica_context()._replica_id % local_count()


def number() -> tf.Tensor:
    """Returns the replica's number among all of a strategy's, or else of a TPU's."""
    if in_sync() > 1:
        return tf.distribute.get_replica_context().replica_id_in_sync_group
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops

    return gen_xla_ops.xla_replica_id()


def total(value: tf.Tensor) -> tf.Tensor:
    """Adds a tensor up over the replicas of a strategy, or else of a TPU."""
    if in_sync() == 1:
        return _v1.tpu.cross_replica_sum(value)

    @tf.custom_gradient
    def with_gradient(own: tf.Tensor, summed: tf.Tensor) -> Any:
        return tf.identity(summed), lambda gradient: (totals([gradient])[0], None)

    return with_gradient(value, totals([value])[0])


def totals(values: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """Adds up tensors of one type under a strategy, with no gradient.

    In a graph, the stock `all_reduce` fails on any value that depends on a mirrored variable.
    """

    def add_up(strategy: Any, *each: Any) -> Any:
        summed = strategy.extended.batch_reduce_to("SUM", [(x, x) for x in each])
        return summed, tf.group(list(map(strategy.experimental_local_results, summed)))

    own = [tf.identity(value) for value in values]
    summed, on_every_device = tf.distribute.get_replica_context().merge_call(add_up, args=own)
    # A run that fetched one replica's total would prune the other devices' part, and hang.
    with tf.control_dependencies([on_every_device]):
        return [tf.stop_gradient(each) for each in summed]


def first_copy(variable: Any) -> Any:
    """Returns the first copy of a mirrored variable, given it or any copy.

    Others stay as they are.
    """
    whole = distribute_utils.value_container(variable)
    return whole._primary if is_mirrored(whole) else variable


def is_mirrored(variable: Any) -> bool:
    """Returns whether this stands for a strategy's copies of a variable, and is not one of them."""
    return isinstance(variable, tf.distribute.DistributedValues)


def name_of(variable_or_op: Any) -> str:
    """Returns the name in a checkpoint, whichever replica's copy this is."""
    return re.sub(r"(/replica_\d+)?(:0)?$", "", variable_or_op.name, count=1)


def is_the_loss_a_sum() -> bool:
    """Returns whether the graph's last `tf.compat.v1.losses` call reduced by a sum."""
    return _v1.get_default_graph()._last_loss_reduction in (_v1.losses.Reduction.SUM, "sum")


def mark_loss_as_mean() -> None:
    """Tells the graph that its loss is a mean over the batch.

    Optimizers and Estimator otherwise go by the last call to `tf.compat.v1.losses`.
    """
    graph = _v1.get_default_graph()
    graph._last_loss_reduction, graph._is_loss_scaled_by_optimizer = _v1.losses.Reduction.MEAN, True


@contextlib.contextmanager
def around_each_wait(make: Callable[[], _Context]) -> Iterator[None]:
    """Enters a context whenever this replica's thread lets the others build their part."""
    context = tf.distribute.get_replica_context()
    wait = context._merge_call

    def waiting(*args: Any) -> Any:
        with make():
            return wait(*args)

    with _MERGE_CALL.replaced(waiting, on=context):
        yield


@contextlib.contextmanager
def own_collections() -> Iterator[None]:
    """Hides the losses and updates of the graph's other replicas, or this one would count them."""
    if in_sync() == 1 or _foreign.get() is not None:
        yield
        return
    _COLLECTIONS.wrap(_own_collection)
    shared = [_v1.get_collection_ref(key) for key in _OF_ONE_REPLICA]

    def present() -> set[int]:
        return {id(each) for collection in shared for each in collection}

    @contextlib.contextmanager
    def noting_the_others() -> Iterator[None]:
        before = present()
        yield
        foreign.update(present() - before)

    foreign = present() if local_number() > 0 else set()
    token = _foreign.set(foreign)
    try:
        with around_each_wait(noting_the_others):
            yield
    finally:
        _foreign.reset(token)


def _own_collection(get: Any, graph: tf.Graph, name: str, scope: str | None = None) -> list[Any]:
    found, foreign = get(graph, name, scope), _foreign.get()
    if foreign is None or name not in _OF_ONE_REPLICA:
        return found
    own = [each for each in found if id(each) not in foreign]
    # Only the replica that creates a variable gets its regularizer, and so pays for all.
    share = local_count() / (in_sync() if is_the_loss_a_sum() else 1)
    return [x * share if "/Regularizer/" in getattr(x, "name", "") else x for x in own]


def shared_among_replicas(make: Callable[..., _Context]) -> Callable[..., _Context]:
    """Makes a process-wide context last from the first replica's entry to the last one's exit.

    Replicas leave in the order that they entered, so contexts of their own would not nest.
    """
    stack, users = contextlib.ExitStack(), 0

    @contextlib.contextmanager
    def shared(*args: Any) -> Iterator[None]:
        nonlocal users
        if not users:
            stack.enter_context(make(*args))
        users += 1
        try:
            yield
        finally:
            users -= 1
            if not users:
                stack.close()

    return shared
