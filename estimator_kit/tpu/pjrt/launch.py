"""Runs one loop of a TPU program, between TensorFlow's infeed and outfeed."""

import collections
import functools
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.pjrt import ports
from estimator_kit.tpu.pjrt.compiled import Compiled
from estimator_kit.tpu.pjrt.host_work import RunOnHost
from estimator_kit.tpu.pjrt.hosts import Hosts
from estimator_kit.tpu.pjrt.tables import Tables
from estimator_kit.tpu.pjrt.weights import Weights

_SECONDS_PER_CALL = 0.1
# At 32, XLA's CPU client blocks a thread that the all-reduce under way needs, for ever.
_MOST_UNDER_WAY = 16


class Abandoned(tf.errors.AbortedError):
    """All hosts have ended a prediction at the same batch, as one has closed its session."""


class Launch:
    """Runs a session's loops: it takes batches from the infeed, steps, and fills the outfeed.

    The steps go to the devices in calls of one or more, and each call's batches are read while the
    one before it runs.
    """

    def __init__(
        self,
        compiled: Compiled,
        weights: Weights,
        tables: Tables,
        hosts: Hosts,
        fed: Sequence[int],
        run_on_host: RunOnHost,
    ) -> None:
        """`fed` lists the replicas that this host's graph has input for."""
        self._compiled, self._weights, self._tables = compiled, weights, tables
        self._hosts, self._fed, self._run_here = hosts, fed, run_on_host
        self._may_be_abandoned = False
        self.is_closing = False
        self._program = compiled.program
        self._cores = [own[0] for own in hosts.cores]
        self._batches = [
            nd.output(ports.infeed(hosts.cores[replica][logical]), port)
            for logical, count in compiled.infeeds
            for port in range(count)
            for replica in fed
        ]
        # Puts an integer on every device, once for each value.
        self._numbers = functools.cache(lambda x: self._program.put([np.int32(x)] * len(hosts.own)))
        # Hosts that went by their own clocks would exchange their outfeeds at different steps.
        self._count = compiled.computation.steps_per_call if hosts.pod else 1

    def run(self, given: Sequence[Sequence[Any]], length: int | None) -> list[Any]:
        """Takes `length` steps, or with None until the loop says stop.

        Returns what the loop carries at its end, with a row for each replica.
        """
        lengths = self._hosts.gather(length)
        if len(set(lengths)) > 1:
            raise UsageError(f"The hosts ask for {lengths} steps. Give each the same flags.")
        self._compiled.executable.on_host = self._compiled.host.answer
        self._compiled.host.serve_with(self._run_here)
        self._tables.share_initial_values(self._run_here)
        self._may_be_abandoned = length is None and bool(self._hosts.pod)
        self._weights.begin_a_loop()
        try:
            return self._loop(self._hosts.share(given), length)
        finally:
            self._compiled.host.serve_with(None)

    def _run_on_host(
        self, fetches: Iterable[str], targets: Iterable[str], feeds: Mapping[str, Any]
    ) -> list[Any]:
        """Runs the host's graph, and raises Abandoned once any host has ended the prediction.

        A script may stop reading its predictions, and each host finds out at another time.
        """
        if not self._may_be_abandoned:
            return self._run_here(fetches, targets, feeds)
        try:
            values = self._run_here(fetches, targets, feeds)
        except (tf.errors.OpError, RuntimeError):
            if not self.is_closing:
                raise
        if any(self._hosts.gather(self.is_closing)):
            raise Abandoned(None, None, "A host has stopped reading its predictions.")
        return values

    def _loop(self, given: Sequence[Sequence[Any]], length: int | None) -> list[Any]:
        carried = self._initial
        given = self._split([np.stack(each) for each in given])
        done, unsent = 0, None
        under_way: collections.deque[list[Any]] = collections.deque()
        while done != length:
            began = time.monotonic()
            count = 1 if length is None else min(self._count, length - done)
            # The devices work on the last call while this one's batches arrive.
            batches = self._take_batches(count)
            outfeeds = []
            # A program that does not loop takes only the step that the number ends with.
            ends = [count] if self._compiled.program.loops else range(1, count + 1)
            for end in ends:
                carried, outfeed = self._weights.take_steps(
                    self._numbers(end), carried, given, batches
                )
                outfeeds.append(outfeed)
                under_way.append(carried)
                if len(under_way) == _MOST_UNDER_WAY:
                    jax.block_until_ready(under_way.popleft())
            if unsent:
                self._send(*unsent)
            done += count
            unsent = count, carried, outfeeds
            if self._compiled.computation.in_lockstep or done == length:
                self._send(*unsent)
                unsent = None
            # Without a length, only a step can tell whether another batch will come.
            if length is None and any(x.dtype == bool and x[0] for x in self._read(carried)):
                break
            if not self._hosts.pod:
                self._pace(count, time.monotonic() - began)
        return self._read(carried)

    @functools.cached_property
    def _initial(self) -> list[Any]:
        return self._split([np.full(len(self._cores), x) for x in self._compiled.loop.initial])

    def _read(self, arrays: list[Any]) -> list[Any]:
        """Returns split arrays as NumPy arrays, with the rows of all hosts."""
        return [np.array(each) for each in self._program.whole(arrays)]

    def _pace(self, count: int, seconds: float) -> None:
        """Chooses the next call's number of steps from the time that the last one took.

        Keeps host calls prompt when steps are slow. How they are grouped changes no result.
        """
        affordable = int(_SECONDS_PER_CALL * count / max(seconds, 1e-6))
        most = min(2 * self._count, self._compiled.computation.steps_per_call)
        self._count = max(1, min(affordable, most))

    def _take_batches(self, count: int) -> list[Any]:
        """Puts the batches of `count` steps on the devices, with their embeddings' activations."""
        rows, replicas = self._compiled.computation.steps_per_call, len(self._hosts.own)
        taken = self._run_on_host(self._batches, (), {ports.COUNT: np.array(count, np.int32)})
        if len(self._fed) > replicas:
            taken = self._share_broadcast_input(taken)
        by_step = self._tables.look_up(self._run_on_host, count)
        activations = [np.stack(steps) for steps in zip(*by_step, strict=True)]
        taken = [*taken, *activations]
        if count < rows:
            taken = [_padded(each, rows) for each in taken]
        starts = range(0, len(taken), replicas)
        return [self._program.put(taken[i : i + replicas], is_split=True) for i in starts]

    def _share_broadcast_input(self, taken: list[Any]) -> list[Any]:
        """Returns this host's part of the first host's batches, as those serve the whole pod."""
        count, own = len(self._fed), []
        for start in range(0, len(taken), count):
            by_replica = taken[start : start + count]
            are_alike = all(np.array_equal(by_replica[0], other) for other in by_replica[1:])
            parts = self._hosts.share(by_replica[:1] if are_alike else by_replica)
            own += [parts[replica % len(parts)] for replica in self._hosts.own]
        return own

    def _split(self, values: list[Any]) -> list[Any]:
        """Puts arrays that have a row for each replica on the devices, each with its own row."""
        return [
            self._program.put([x[i : i + 1] for i in self._hosts.own], is_split=True)
            for x in values
        ]

    def _send(self, count: int, carried: list[Any], outfeeds: list[list[Any]]) -> None:
        """Hands a call's outfeeds to the host's queues, and its gradients to the embeddings.

        It waits for the call, so that at most two calls' batches are ever held.
        """
        jax.block_until_ready(carried)
        self._compiled.host.raise_any_failure()
        feeds: dict[str, Any] = {}
        gradients, start = [], self._compiled.embedding_outputs
        calls = [[np.split(x, len(self._cores)) for x in self._read(each)] for each in outfeeds]
        for replica, core in enumerate(self._cores):
            tensors = zip(*calls, strict=True)
            rows = [np.concatenate([x[replica][:count] for x in parts]) for parts in tensors]
            gradients.append([each[0] for each in rows[:start]])
            rows = rows[start:]
            if self._compiled.outfeed_is_optional:
                *values, is_sent = rows
                rows = [each[is_sent] for each in values]
            feeds |= {ports.rows_for(core, index): each for index, each in enumerate(rows)}
        if start:
            self._tables.update(self._run_on_host, gradients)
        if feeds:
            self._run_on_host((), map(ports.outfeed, self._cores), feeds)


def _padded(batches: np.ndarray[Any, Any], rows: int) -> np.ndarray[Any, Any]:
    """Pads the batches to `rows` rows. The new ones are uninitialized, as no step reads them."""
    padded = np.empty((rows, *batches.shape[1:]), batches.dtype)
    padded[: len(batches)] = batches
    return padded
