"""The base of both back ends' executors, which runs the rewritten graph in a local session.

It also makes sure that a failure in one thread ends the runs that wait on the feeds in others.
"""

import abc
import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import session as optimized_sessions
from estimator_kit.compat.speed import sessions
from estimator_kit.compat.tpu import addresses
from estimator_kit.contract import op_types
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.host import divergence, feeds
from estimator_kit.tpu.host.layout import CoreLayout
from estimator_kit.tpu.host.mirror import Mirror
from estimator_kit.tpu.host.rewrite import Rewritten

# These may hide much work, borrow the run's threads, or wait for another op of the same run.
_NOT_LIGHT_WORDS = ("Iterator", "Dataset", "Enter", "While", "If", "Call", "PyFunc", "tage", "Peek")


class InputRanOutError(tf.errors.OutOfRangeError):
    """The input ended while the TPU expected more.

    A MonitoredSession takes a plain OutOfRangeError for success, but not a subclass.
    """


@dataclasses.dataclass(frozen=True)
class RunPlan:
    """What one combination of fetches, targets and feeds involves."""

    fetches: list[tf.Tensor]
    targets: list[tf.Operation]
    feed_ends: set[feeds.End]
    involved: set[str]
    is_light: bool = False
    """Whether it runs on the caller's thread. Waking another would take longer than its ops."""


class HostExecutor(abc.ABC):
    """Serves a session's requests from a rewritten copy of its graph.

    A subclass says in `_rewrite` what takes the place of the TPU program, and in `run` how it runs.
    """

    def __init__(self, graph: tf.Graph, config: Any, layout: CoreLayout) -> None:
        self._graph = graph
        self._layout = layout
        self._mirror = Mirror()
        self._config = _local_config(config, graph, layout)
        self._session = graphs.PlainErrorSession(graph=self._mirror.graph, config=self._config)
        self._lock = threading.Lock()
        self._rewritten: Rewritten | None = None
        self._version = 0
        self._capacities: dict[feeds.Channel, int] = {}
        self._plans: dict[object, RunPlan] = {}
        self._calls: dict[object, Callable[..., list[Any]]] = {}
        self._first_error: tf.errors.OpError | None = None
        self._said_diverged = False
        self._closed = False
        self._owner = threading.get_ident()

    @abc.abstractmethod
    def run(self, request: addresses.RunRequest) -> list[Any]:
        """Returns the values of the request's fetches. Several threads call this at once."""

    @abc.abstractmethod
    def _rewrite(self) -> Rewritten:
        """Returns the graph as this machine can run it. Called again whenever the graph grows."""

    def prepare(self, request: addresses.RunRequest) -> Callable[[], object]:
        """Returns a call that runs a request without feeds, and looks nothing up again."""
        plan = self._plan(request)
        with self._failures_shared(plan):
            run = sessions.prepared_run(
                self._session, plan.fetches, plan.targets, (), plan.is_light
            )
        return self._failures_shared(plan)(run)

    def _run(self, plan: RunPlan, request: addresses.RunRequest) -> list[Any]:
        with self._failures_shared(plan):
            if plan.is_light and not (plan.feed_ends or request.options or request.run_metadata):
                shared = self._run_lightly(request.fetches, request.targets, request.feeds)
                return [x.copy() if isinstance(x, np.ndarray) else x for x in shared]
            feed_dict = {self._mirror.tensor(name): x for name, x in request.feeds.items()}
            everything = plan.fetches, plan.targets
            values, _ = self._session.run(
                everything, feed_dict, request.options, request.run_metadata
            )
            return values

    def _run_lightly(
        self, fetches: Iterable[str], targets: Iterable[str], feeds: Mapping[str, Any]
    ) -> list[Any]:
        """Runs a prepared call on the caller's thread. Its arrays may be the session's memory."""
        fetches, targets = tuple(fetches), tuple(targets)
        if not (fetches or targets or feeds):
            return []
        key = fetches, targets, tuple(feeds)
        if key not in self._calls:
            self._calls[key] = sessions.prepared_run(
                self._session,
                [self._mirror.tensor(name) for name in fetches],
                [self._mirror.op(name) for name in targets],
                [self._mirror.tensor(name) for name in feeds],
                on_this_thread=True,
            )
        return self._calls[key](*feeds.values())

    @contextlib.contextmanager
    def _failures_shared(self, plan: RunPlan) -> Iterator[None]:
        """Makes a failure within the block end the other threads' waits on the feeds too."""
        try:
            yield
        except tf.errors.OpError as error:
            raise self._fail(plan, _explained(self._message_of(error), error, plan)) from None
        except RuntimeError as error:
            if not self._closed or not plan.feed_ends:
                raise
            raise self._fail(plan, tf.errors.CancelledError(None, None, str(error))) from None

    def _message_of(self, error: tf.errors.OpError) -> str:
        """Returns the error's message as the user should see it."""
        return error.message

    def close(self) -> None:
        """Closes the local session, which cancels the runs that are under way."""
        self._closed = True
        self._session.close()

    def _plan(self, request: addresses.RunRequest) -> RunPlan:
        """Returns the request's cached plan, after rewriting the graph if it has grown."""
        key = (request.fetches, request.targets, tuple(request.feeds))
        with self._lock:
            if self._rewritten is None or self._version != self._graph.version:
                version = self._graph.version
                rewritten = self._rewrite()
                self._mirror.add_missing(rewritten)
                if self._rewritten is None:
                    self._choose_kernels(rewritten)
                self._rewritten, self._version = rewritten, version
            if key not in self._plans:
                self._plans[key] = self._make_plan(request, self._rewritten)
            return self._plans[key]

    def _choose_kernels(self, rewritten: Rewritten) -> None:
        """Changes to an optimized session before the first run, if convolutions repay its copy."""
        has_convolutions = any("Conv" in node.op for node in rewritten.nodes.values())
        if has_convolutions and optimized_sessions.is_on():
            self._session.close()
            self._session = optimized_sessions.SessionWithKernels(self._mirror.graph, self._config)

    def _make_plan(self, request: addresses.RunRequest, rewritten: Rewritten) -> RunPlan:
        fed = set(map(nd.producer, request.feeds))
        unfed = {name: node for name, node in rewritten.nodes.items() if name not in fed}
        involved = nd.ancestors(unfed, [*request.fetches, *request.targets])
        ends = {end for name, end in rewritten.feed_ends.items() if name in involved}
        written = {end.channel for end in rewritten.feed_ends.values() if end.writes}
        for end in ends:
            if end.channel not in written:
                raise UsageError(
                    f"This run would wait forever: no op in the graph writes to {end.channel}. "
                    "Both ends of a feed need the same core and dtypes, and the same session."
                )
        kinds = {unfed[name].op for name in involved if name in unfed}
        return RunPlan(
            fetches=[self._mirror.tensor(name) for name in request.fetches],
            targets=[self._mirror.op(name) for name in request.targets],
            feed_ends=ends,
            involved=involved,
            is_light=not any(op_types.has_word(kind, _NOT_LIGHT_WORDS) for kind in kinds),
        )

    def _fail(self, plan: RunPlan, error: tf.errors.OpError) -> tf.errors.OpError:
        """Wakes the threads that wait on the feeds, and returns the error for this one to raise."""
        if not plan.feed_ends:
            return error
        with self._lock:
            has_ended = self._closed or self._first_error is not None
            is_knock_on = has_ended and isinstance(
                error, tf.errors.OutOfRangeError | tf.errors.CancelledError
            )
            if self._first_error is None:
                self._first_error = error
            cause = self._first_error
            # When only the input failed, the batches that it had delivered can still be used.
            input_only = all(map(is_input, plan.feed_ends))
            closers = [
                self._mirror.op(channel.closer)
                for channel in self._capacities
                if channel.direction == "infeed" or not input_only
            ]
        with contextlib.suppress(RuntimeError, tf.errors.CancelledError):  # Already closed.
            self._session.run(closers)
        if not is_knock_on:
            return error
        if threading.get_ident() == self._owner:
            return cause
        # TPUEstimator's feed threads end quietly on this type, so it cannot hide the cause.
        return tf.errors.AbortedError(None, None, f"The run has ended: {cause.message}")

    def _report_divergence(self, names: Sequence[str]) -> None:
        if names:
            self._said_diverged = True
            divergence.report(names)


def is_input(end: feeds.End) -> bool:
    """Returns whether this is the host's end of an infeed."""
    return end.writes and end.channel.direction == "infeed"


def _explained(message: str, error: tf.errors.OpError, plan: RunPlan) -> tf.errors.OpError:
    """Returns the error with that message, and with advice if the input has run out."""
    if isinstance(error, tf.errors.OutOfRangeError) and any(map(is_input, plan.feed_ends)):
        advice = (
            "The input ran out while the TPU expected more batches. Repeat a training dataset, "
            "and evaluate for no more steps than there are batches."
        )
        return InputRanOutError(None, None, f"{advice}\n{message}")
    return type(error)(None, None, message)


def _local_config(config: Any, graph: tf.Graph, layout: CoreLayout) -> Any:
    """Returns a copy of a session's config that suits a session on this machine alone."""
    local = tf.compat.v1.ConfigProto()
    local.CopyFrom(config)
    local.ClearField("cluster_def")
    local.ClearField("device_filters")
    local.allow_soft_placement = True
    cpus = sum("CPU" in each for each in layout.devices)
    if cpus > 1:
        local.device_count["CPU"] = max(cpus, local.device_count.get("CPU", 0))
    launches = [op for op in graph.get_operations() if op.type == "TPUReplicateMetadata"]
    replicas = min((op.get_attr("num_replicas") for op in launches), default=0)
    # The replicas keep the cores busy, and splitting each op as well only adds waiting.
    has_chosen = local.intra_op_parallelism_threads or sessions.has_thread_settings()
    if replicas >= sessions.CORES and not has_chosen:
        local.intra_op_parallelism_threads = 1
    return local
