"""Builds a training graph under a synchronous strategy, such that one process can own its state.

Stock Estimator has every worker restore and save, as initializers and saves hold collectives. Here
the graph's collections list only each variable's first copy, which is an ordinary variable. The
chief alone restores, warm-starts and saves those, and one broadcast sets every other copy.
"""

import collections
import contextvars
import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat import graphs
from estimator_kit.compat.model import replicas, seeds
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.compat.speed import sessions
from estimator_kit.contract import op_types
from estimator_kit.contract.built import ReusableHook
from estimator_kit.contract.calling import InputFn
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1
_Keys = _v1.GraphKeys

_OF_SAVED_VARIABLES = (
    _Keys.GLOBAL_VARIABLES,
    _Keys.TRAINABLE_VARIABLES,
    _Keys.MOVING_AVERAGE_VARIABLES,
    _Keys.GLOBAL_STEP,
)
_EXCHANGES = ("Collective", "Nccl")
_INITIAL_VALUE = Patch(
    "python.distribute.mirrored_strategy:MirroredExtended._get_variable_creator_initial_value",
    Scope.DRIVER,
    "Used for `multi_worker` too, whose own initializers wait for a chief that may be restoring",
)
_BUILD = Patch(
    "estimator.estimator:Estimator._train_with_estimator_spec,_create_global_step,_call_model_fn",
    Scope.DRIVER,
    "Builds under a strategy and runs nothing, so that the chief can restore and save alone",
)
_STRATEGY = Patch(
    "estimator.estimator:Estimator._train_distribution",
    Scope.DRIVER,
    "Gives a TPUEstimator a strategy, which its RunConfig cannot hold",
    adds=True,
)


def mirrored(devices: Sequence[str]) -> Any:
    """Returns a MirroredStrategy over these devices of this machine, for use in graphs."""
    # In eager mode, a strategy sets itself up for eager collectives.
    with tf.Graph().as_default():
        return _v1.distribute.MirroredStrategy(list(devices))


def multi_worker(jobs: Mapping[str, list[str]], job: str, index: int) -> Any:
    """Returns one task's MultiWorkerMirroredStrategy. `jobs` maps each job to its addresses."""
    gpus = sessions.device_count("GPU")
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(jobs), task_type=job, task_id=index, num_accelerators={"GPU": gpus}
    )
    with tf.Graph().as_default():
        strategy = _v1.distribute.experimental.MultiWorkerMirroredStrategy(
            cluster_resolver=resolver
        )
    with _INITIAL_VALUE.applying() as (mirrored,):
        (name,) = _INITIAL_VALUE.names
        method = functools.partial(getattr(mirrored, name), strategy.extended)
        setattr(strategy.extended, name, method)
    return strategy


class Agreement(tf.compat.v1.train.SessionRunHook, ReusableHook):
    """Starts every replica from the chief's values, and lets the workers agree on each step."""

    def __init__(self, strategy: Any, is_chief: bool) -> None:
        self.spans_workers = strategy.extended._in_multi_worker_mode()
        # A `tf.Variable` lists each of its copies as well.
        mirrors = filter(replicas.is_mirrored, _v1.global_variables())
        copies = list(map(strategy.experimental_local_results, mirrors))
        self._local = tf.group([x.assign(first) for first, *rest in copies for x in rest])
        self._across: list[Any] = []
        if self.spans_workers:
            self._across = _broadcast(strategy, [first for first, *_ in copies], is_chief)
            self._objection = _v1.placeholder(tf.float32, [])
            self._objections = _total(strategy, [self._objection])[0]

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        session.run(self._across)
        session.run(self._local)

    def all_continue(self, session: Any, this_one_does: bool) -> bool:
        """Returns whether every worker wants another step.

        One that took it alone would wait for the others for ever.
        """
        return not session.run(self._objections, {self._objection: not this_one_does})


class Replicated(NamedTuple):
    """A training graph that was built under a strategy, and its EstimatorSpec and hooks."""

    graph: tf.Graph
    spec: Any
    input_hooks: list[Any]
    agreement: Agreement


def build(estimator: Any, strategy: Any, input_fn: InputFn) -> Replicated:
    """Has the Estimator build its training graph under the strategy, and runs nothing.

    Raises UsageError if the replicas would not share their gradients or their state correctly.
    """

    def keep(spec: Any, input_hooks: list[Any], *_: Any) -> Replicated:
        if strategy.num_replicas_in_sync > 1:
            _check_gradients_are_shared(spec.train_op)
            _check_gradients_are_averaged(spec.train_op.graph, estimator.params.get("strategy"))
        agreement = Agreement(strategy, estimator.config.is_chief)
        return Replicated(_v1.get_default_graph(), spec, input_hooks, agreement)

    create_step = _v1.train.get_or_create_global_step  # The input may have made it.
    call_model_fn = _for_replica_threads(estimator._call_model_fn)
    with (
        seeds.python_state_restored(),
        _BUILD.replaced(keep, create_step, call_model_fn, on=estimator),
        _STRATEGY.replaced(strategy, on=estimator),
    ):
        built = estimator._actual_train_model_distributed(strategy, input_fn, [], [])
    _list_first_copies(built.graph, built.spec.scaffold)
    others = built.graph.get_collection(_Keys.SAVEABLE_OBJECTS)
    if built.agreement.spans_workers and others:
        raise _not_for_multi_worker(f"the saved state {listing(x.name for x in others)}")
    return built


def _for_replica_threads(call_model_fn: Callable[..., Any]) -> Callable[..., Any]:
    """Gives each replica's thread the driver's context, and its own seeds and losses."""
    ambient = contextvars.copy_context()

    def as_a_replica(*args: Any) -> Any:
        with replicas.around_each_wait(seeds.python_state_restored), replicas.own_collections():
            return call_model_fn(*args)

    def call(*args: Any) -> Any:
        try:
            return ambient.copy().run(as_a_replica, *args)
        except RuntimeError as error:
            if "cross-replica context" not in str(error):
                raise
            raise UsageError(
                "The model_fn does something that one replica cannot do alone, such as making a "
                "Saver of batch norm's statistics. Leave it out, or give --strategy=none."
            ) from error

    return tf.autograph.experimental.do_not_convert(call)


def _total(strategy: Any, values: list[tf.Tensor]) -> list[tf.Tensor]:
    """Adds up each worker's values, which are of one type."""

    def of_a_replica() -> Any:
        own = [tf.zeros_like(x) if replicas.local_number() else x for x in values]
        return replicas.totals(own)

    totals = strategy.extended.call_for_each_replica(of_a_replica)
    return [strategy.experimental_local_results(each)[0] for each in totals]


def _broadcast(strategy: Any, variables: list[tf.Variable], is_chief: bool) -> list[Any]:
    """Returns the ops that give every worker the chief's values. The others add zeros to them."""
    by_type = collections.defaultdict(list)
    for variable in variables:
        dtype = variable.dtype
        if dtype.is_floating:
            by_type[tf.float64 if dtype == tf.float64 else tf.float32].append(variable)
        elif dtype.is_integer or dtype.is_bool:
            by_type[tf.int64].append(variable)
        else:
            raise _not_for_multi_worker(f"the {dtype.name} variable {variable.op.name}")
    assignments = []
    for dtype, group in by_type.items():
        own = [tf.cast(x, dtype) if is_chief else tf.zeros(x.shape, dtype) for x in group]
        pairs = zip(group, _total(strategy, own), strict=True)
        assignments += [x.assign(tf.cast(value, x.dtype), read_value=False) for x, value in pairs]
    return assignments


def _list_first_copies(graph: tf.Graph, scaffold: Any) -> None:
    """Makes the collections of saved variables list only each variable's first copy."""
    for variable in graph.get_collection(_Keys.GLOBAL_VARIABLES):
        # `init_from_checkpoint` has put its restore here.
        if replicas.is_mirrored(variable) and variable._initializer_op is not None:
            replicas.first_copy(variable)._initializer_op = variable._initializer_op
    for key in _OF_SAVED_VARIABLES:
        listed = graph.get_collection_ref(key)
        firsts = {id(each): each for each in map(replicas.first_copy, listed)}
        listed[:] = firsts.values()
    # These ask after every copy, before the broadcast.
    graph.clear_collection(_Keys.READY_FOR_LOCAL_INIT_OP)
    scaffold._ready_for_local_init_op = None
    scaffold._summary_op = None  # Estimator has grouped the summaries into an op without a value.


def _check_gradients_are_shared(train_op: tf.Operation) -> None:
    """Refuses a step that updates the weights from one replica's batch alone.

    An optimizer that assigns by hand would quietly train each replica on its own part.
    """
    step = set(graphs.ops_behind([train_op]))
    handles = {replicas.first_copy(each).handle.op for each in _v1.trainable_variables()}
    sources: set[tf.Operation] = set()
    while handles:  # A gradient may pass through other variables, which add it up.
        users = (op for handle in handles for op in handle.outputs[0].consumers() if op in step)
        writers = [op for op in users if op.type not in op_types.COMMON_READS]
        found = set(graphs.ops_behind(writers, through_controls=False)) - sources
        sources |= found
        handles = {op for op in found if op.type == "VarHandleOp"}
    batches = [op for op in sources if op.type.startswith("IteratorGetNext")]
    if len(batches) == 1 and not any(op.type.startswith(_EXCHANGES) for op in sources):
        raise UsageError(
            "The model_fn updates its weights without adding up the replicas' gradients, so each "
            "would learn from its own part of the batch. Use a stock optimizer's minimize, "
            "or give --strategy=none."
        )


def _check_gradients_are_averaged(graph: tf.Graph, named_strategy: str | None) -> None:
    """Refuses gradients that are added up, unless the user has asked for the strategy by name.

    The graph does not tell whether the model_fn has allowed for that in its loss.
    """
    if graph._is_loss_scaled_by_optimizer or replicas.is_the_loss_a_sum():
        return
    fault = (
        "The model_fn takes its gradients without a v1 optimizer's compute_gradients, so the "
        f"{replicas.in_sync()} replicas' gradients and losses are added up. For one device's "
        "result, divide the loss by tf.distribute.get_strategy().num_replicas_in_sync, unless it "
        "does so already."
    )
    if not named_strategy:
        raise UsageError(
            f"{fault} Then give --strategy=mirrored, or in a cluster --strategy=multi_worker. To "
            "train it unchanged on one device, give --strategy=none."
        )
    _logger.warning("%s", fault)


def _not_for_multi_worker(what: str) -> UsageError:
    return UsageError(f"multi_worker cannot share {what}. Leave it out, or use parameter servers.")
