"""Runs a TPU graph: its program through PJRT, and all the rest in a local session."""

import contextlib
import dataclasses
import functools
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.tpu import addresses
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.host import feeds, rewrite
from estimator_kit.tpu.host.executor import HostExecutor, RunPlan, is_input
from estimator_kit.tpu.host.layout import CoreLayout
from estimator_kit.tpu.pjrt import ports, threads
from estimator_kit.tpu.pjrt.compiled import Compiled, compile_step
from estimator_kit.tpu.pjrt.hosts import Hosts
from estimator_kit.tpu.pjrt.launch import Abandoned, Launch
from estimator_kit.tpu.pjrt.tables import Tables
from estimator_kit.tpu.pjrt.weights import Weights
from estimator_kit.tpu.pod.pod import Pod
from estimator_kit.tpu.xla import parts

_SECONDS_TO_END_A_PREDICTION = 60

# A run's evaluations have one graph, and a session each.
_compiled: weakref.WeakKeyDictionary[tf.Graph, dict[str, Compiled]] = weakref.WeakKeyDictionary()


@dataclasses.dataclass(frozen=True)
class _Needs:
    """Which of the program's variables a planned run reads, writes and checks for NaN."""

    reads: set[str]
    writes: set[str]
    nan_checks: dict[str, str]


class PjrtExecutor(HostExecutor):
    """Serves one session on `pjrt://`.

    A run that needs the TPU program launches it first, and then runs the host's graph with the
    program's results as feeds. Variables stay on the devices until a run reads them.
    """

    def __init__(
        self, graph: tf.Graph, config: Any, layout: CoreLayout, devices: list[Any], pod: Pod | None
    ) -> None:
        super().__init__(graph, config, layout)
        self._devices, self._pod = devices, pod
        self._uses = ports.Uses({}, {}, {}, set())
        self._weights: Weights | None = None
        self._needs: dict[int, _Needs] = {}
        self._is_not_predicting = threading.Event()
        self._is_not_predicting.set()
        self._trainable = {each.op.name for each in graph.get_collection("trainable_variables")}

    @override
    def run(self, request: addresses.RunRequest) -> list[Any]:
        with threads.ended_at_exit(self.close):
            return self._serve(request)

    def _serve(self, request: addresses.RunRequest) -> list[Any]:
        plan = self._plan(request)
        if ports.LAUNCH not in plan.involved:
            return self._run_on_fresh_weights(plan, request)
        if any(map(is_input, plan.feed_ends)):
            return self._run_in_two_parts(request)
        results = self._launch(request.feeds)
        values = self._run_on_fresh_weights(
            plan, request._replace(feeds={**request.feeds, **results})
        )
        self._check_for_nan(self._needs_of(plan).nan_checks)
        return values

    @override
    def prepare(self, request: addresses.RunRequest) -> Callable[[], object]:
        needs = self._needs_of(self._plan(request))
        return functools.partial(self.run, request) if needs.reads else super().prepare(request)

    @override
    def close(self) -> None:
        if self._weights:
            self._loop.is_closing = True
        super().close()
        # The other hosts must hear of it before this one starts something else.
        self._is_not_predicting.wait(_SECONDS_TO_END_A_PREDICTION)
        if self._weights:
            self._weights.release()

    @override
    def _rewrite(self) -> rewrite.Rewritten:
        found, layout = parts.split_graph(self._graph), self._layout
        graph_def, nodes = found.graph_def, found.host
        if not found.program:
            return rewrite.finish(nodes, graph_def, layout, self._capacities)
        cores = layout.cores_of_replicas(found.program.metadata)
        hosts = Hosts(self._pod, layout, cores)
        with_input = feeds.cores_with_input(nodes, layout)
        fed = [replica for replica, own in enumerate(cores) if own[0] in with_input]
        self._program = self._compile(found, [self._devices[own[0]] for own in cores])
        self._uses = ports.add(nodes, self._program, cores, fed)
        tables = Tables(nodes, found.embeddings, hosts, self._program.embedding_outputs)
        shapes = ports.infeed_shapes(nodes)
        rewritten = rewrite.finish(nodes, graph_def, layout, self._capacities)
        ports.move_many_at_once(nodes, rewritten.feed_ends, shapes)
        if self._weights is None:
            self._weights = Weights(self._program, self._run_lightly, self._uses.captured, hosts)
            self._loop = Launch(self._program, self._weights, tables, hosts, fed, self._run_lightly)
            # A failed launch must wake every thread that waits on a feed.
            self._feeds = RunPlan([], [], set(rewritten.feed_ends.values()), set())
        return rewritten

    def _compile(self, found: parts.Parts, devices: list[Any]) -> Compiled:
        address, known = self._layout.address, _compiled.setdefault(self._graph, {})
        if address not in known:
            known[address] = compile_step(found.step(), devices, address, self._pod)
        return known[address]

    def _run_on_fresh_weights(self, plan: RunPlan, request: addresses.RunRequest) -> list[Any]:
        """Runs the host's graph, after fetching from the devices the variables that it reads."""
        if self._weights is None:
            return self._run(plan, request)
        needs = self._needs_of(plan)
        self._weights.copy_to_host(needs.reads)
        try:
            return self._run(plan, request)
        finally:
            if needs.writes:
                self._weights.forget(needs.writes)

    def _needs_of(self, plan: RunPlan) -> _Needs:
        if id(plan) not in self._needs:
            uses = self._uses
            needs = _Needs(reads=set(), writes=set(), nan_checks={})
            for name in uses.reads.keys() & plan.involved:
                needs.reads.update(uses.reads[name])
            for name in uses.writes.keys() & plan.involved:
                needs.writes.update(uses.writes[name])
            for name in sorted(uses.nan_checks.keys() & plan.involved):
                variable, message = uses.nan_checks[name]
                needs.nan_checks[variable] = message
            self._needs[id(plan)] = needs
            if plan.feed_ends and self._weights:
                self._weights.watch(needs.reads)
        return self._needs[id(plan)]

    def _run_in_two_parts(self, request: addresses.RunRequest) -> list[Any]:
        """Runs the infeed in the background, as prediction asks for it and its launch at once."""
        feeding = self._part_of(request, launches=False)
        launching = self._part_of(request, launches=True)
        if any(map(is_input, self._plan(launching).feed_ends)):
            raise UsageError(f"On {self._layout.address}, no op may wait for both infeed and loop.")
        fed = threads.in_background(functools.partial(self.run, feeding))
        try:
            values = dict(zip(launching.fetches, self._serve(launching), strict=True))
        except tf.errors.AbortedError:
            fed.result()  # It may have the cause.
            raise
        values |= dict(zip(feeding.fetches, fed.result(), strict=True))
        return [values[name] for name in request.fetches]

    def _part_of(self, request: addresses.RunRequest, launches: bool) -> addresses.RunRequest:
        """Keeps the fetches and targets that need the launch, or those that do not."""

        def is_kept(fetches: tuple[str, ...] = (), targets: tuple[str, ...] = ()) -> bool:
            plan = self._plan(request._replace(fetches=fetches, targets=targets))
            return (ports.LAUNCH in plan.involved) == launches

        return request._replace(
            fetches=tuple(name for name in request.fetches if is_kept(fetches=(name,))),
            targets=tuple(name for name in request.targets if is_kept(targets=(name,))),
        )

    def _launch(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Runs the program once, and returns the feeds that stand for its results."""
        assert self._weights
        sources, length = self._program.sources, self._program.loop.length
        with self._failures_shared(self._feeds), jax.enable_x64(True):
            wanted = [f"{nd.producer(x)}:{nd.port(x)}" for each in sources for x in each]
            request = addresses.RunRequest(tuple(wanted), (), feeds, None, None)
            values = iter(self._serve(request) if wanted else ())
            given = [[next(values) for _ in each] for each in sources]
            steps = None
            if length is not None:
                (stored,) = self._run_lightly([ports.read(length)], (), {})
                steps = int(stored)
            with self._ending_the_pod_on_failure(is_prediction=steps is None):
                carried = self._loop_and_end(given, steps)
        return {ports.LAUNCH: True} | {ports.result(i): x for i, x in enumerate(carried)}

    def _loop_and_end(self, given: list[list[Any]], steps: int | None) -> list[Any]:
        """Runs the loop, settles the weights, and raises JAX's errors as TensorFlow's."""
        assert self._weights
        try:
            carried = self._loop.run(given, steps)
            if not self._said_diverged:
                self._report_divergence(self._weights.diverged(self._trainable))
        except jax.errors.JaxRuntimeError as error:
            if self._pod and "Gloo" in str(error):
                self._pod.end()
            is_full = "RESOURCE_EXHAUSTED" in str(error)
            kind = tf.errors.ResourceExhaustedError if is_full else tf.errors.InternalError
            raise kind(None, None, f"On {self._layout.address}: {error}") from error
        except (tf.errors.OpError, KeyboardInterrupt):
            if not self._pod:
                self._weights.end_the_loop()
            raise
        self._weights.end_the_loop()
        return carried

    @contextlib.contextmanager
    def _ending_the_pod_on_failure(self, is_prediction: bool) -> Iterator[None]:
        """Leaves the pod if the block fails, which ends the other hosts.

        The other hosts may be waiting for this one inside a step.
        """
        if not self._pod:
            yield
            return
        if is_prediction:
            self._is_not_predicting.clear()
        try:
            yield
            self._pod.gather(None, "launch")  # No host leaves before all have their results.
        except Abandoned:
            raise
        except BaseException:
            self._pod.leave(in_order=False)
            raise
        finally:
            self._is_not_predicting.set()

    def _check_for_nan(self, messages: Mapping[str, str]) -> None:
        """Raises the error of TPUEstimator's check for the first variable that is not finite."""
        assert self._weights
        if name := self._weights.first_not_finite(list(messages)):
            message = f"{messages[name]} : Tensor had NaN or Inf values"
            raise tf.errors.InvalidArgumentError(None, None, message)
