"""The chief's side of a cluster: it waits for the other tasks, watches them and dismisses them."""

import contextlib
import json
import logging
import time
from collections.abc import Iterator
from concurrent import futures
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import Lost, PeerFailed, UsageError
from estimator_kit.devices.ports import SILENCE_SECONDS, Port
from estimator_kit.distribution import peer
from estimator_kit.distribution.cluster_state import ClusterState
from estimator_kit.distribution.layout import Layout
from estimator_kit.topology.cluster import EVALUATOR, Task

_logger = logging.getLogger(__name__)

_FAREWELL_SECONDS = 10.0
_WARNING_SECONDS = 3.0


class Chief(peer.Peer):
    """The chief's link to the other tasks. Constructing it starts the chief's server."""

    def __init__(self, layout: Layout, timeout: float) -> None:
        super().__init__(layout, timeout)
        cluster = self._cluster
        self._cluster_state = ClusterState(layout.server.target, layout.device_of(cluster.task))
        self._workers = cluster.trainers[1:]
        self._notes = dict.fromkeys([*self._workers, *cluster.tasks("ps"), EVALUATOR], "")
        # By port, as SageMaker runs parameter servers of its own, which leave no notes.
        self._ports = {task: Port(cluster.address(task)) for task in layout.vital_tasks}
        self._answering: set[Task] = set()
        self._pulse, self._pulse_at = "", time.monotonic()
        self._out_of_input_at: float | None = None
        self._has_handed_over = False
        self._interruption: Lost | None = None
        self.announce(peer.HERE)

    def announce(self, state: str, **notes: str) -> None:
        """Posts the chief's state and any further notes, unless it has posted its ending."""
        if self._state not in peer.ENDINGS:
            self._state = state
            self._cluster_state.exchange({str(self._cluster.task): state, **notes})

    def announce_building(self, fitted_state: str, data: Any) -> None:
        """Tells the others how the data is encoded, and what they must compare theirs with."""
        self.announce(
            peer.BUILDING, **{peer.FITTED_STATE: fitted_state, peer.DATA: json.dumps(data)}
        )

    def gather(self) -> None:
        """Waits until the other tasks have reported in, and raises Lost after the timeout."""
        expected = list(self._workers)
        if self._cluster.lists_evaluator:
            expected.append(EVALUATOR)

        def missing() -> list[Task]:
            silent = [task for task in expected if not self._notes[task]]
            return list(dict.fromkeys([*silent, *(self._ports.keys() - self._answering)]))

        if not self.wait_until(lambda: not missing(), self._timeout):
            raise self._absence_error(missing())

    @property
    def is_interrupted(self) -> bool:
        """Whether a vital task has got a signal, and stays only for the chief to save."""
        return bool(self._interruption)

    def stop_the_workers(self, waits: bool) -> None:
        """Tells the workers to take no further step, and if `waits`, waits until they have stopped.

        Workers of parameter servers may be in the middle of a step, and are worth the wait.
        """
        self.announce(peer.SAVING)
        if waits:
            self.wait_until(
                lambda: peer.TRAINING not in (self._notes[x] for x in self._workers),
                SILENCE_SECONDS,
            )

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Asks the workers to wait during the block.

        Workers of parameter servers would otherwise run past checkpoints and evaluations.
        """
        before = self._state
        self.announce(peer.PAUSED if before == peer.TRAINING else before)
        yield
        self.announce(before)

    def has_an_evaluator(self) -> bool:
        """Returns whether an evaluator task is at work, and hands it the evaluations if so.

        It is called between evaluations. An evaluator may come late, as TF_CONFIG need not list it,
        and it may fail.
        """
        note = self._notes[EVALUATOR]
        is_heard = time.monotonic() - self._pulse_at < SILENCE_SECONDS
        is_there = (note == peer.HERE and is_heard) or (note == peer.DONE and self._has_handed_over)
        if is_there != self._has_handed_over:
            self._cluster_state.exchange({peer.EVALUATIONS: "yours" if is_there else ""})
            self._has_handed_over = is_there
            if not is_there:
                _logger.warning("The evaluator has failed or is gone, so the chief evaluates.")
        return is_there

    def finish_training(self) -> None:
        """Announces the end of training, and waits until the evaluator is through."""
        if self._interruption:
            raise self._interruption
        self.announce(peer.TRAINED)
        if self._has_handed_over:
            self.wait_until(
                lambda: self._notes[EVALUATOR] == peer.DONE or not self.has_an_evaluator()
            )

    @override
    def _poll(self) -> None:
        try:
            self._check_the_others()
        except (PeerFailed, UsageError):
            # Said first: cancelling a step that is stuck inside an op silences this server, and
            # the process then ends without `_leave`.
            if self._state != peer.FAILED:
                self._broadcast_ending(peer.FAILED, _WARNING_SECONDS)
            raise

    def _check_the_others(self) -> None:
        *notes, pulse = self._cluster_state.exchange({}, [*map(str, self._notes), peer.PULSE])
        self._notes = dict(zip(self._notes, notes, strict=True))
        if pulse != self._pulse:
            self._pulse, self._pulse_at = pulse, time.monotonic()
        needs_servers = self._state == peer.SAVING and self._layout.is_asynchronous
        if self._state in (peer.SAVING, peer.TRAINED) and not needs_servers:
            return
        for task in self._ports:
            if self._notes[task] in (peer.FAILED, peer.LOST):
                raise peer.error_for_ending(task, self._notes[task])
            if self._notes[task] == peer.INTERRUPTED and self._state != peer.SAVING:
                self._interruption = Lost(f"Stopping, as {task} was interrupted. {peer.RESTART}")
        self._check_inputs()
        self._probe_ports()

    def _probe_ports(self) -> None:
        with futures.ThreadPoolExecutor() as pool:
            answers = list(pool.map(Port.answers, self._ports.values()))
        for (task, port), answered in zip(self._ports.items(), answers, strict=True):
            if answered:
                self._answering.add(task)
            elif port.is_lost:
                raise peer.error_for_ending(task, peer.LOST)

    def _check_inputs(self) -> None:
        """Raises UsageError if a worker's input has ended well before the chief's.

        If all inputs end together, so does training. If not, the chief's step hangs or fails.
        """
        ended = [task for task in self._ports if self._notes[task] == peer.OUT_OF_INPUT]
        if ended:
            self._out_of_input_at = self._out_of_input_at or time.monotonic()
            waited = time.monotonic() - self._out_of_input_at
            if self._awaits_verdict or waited > min(SILENCE_SECONDS, self._timeout):
                raise UsageError(
                    f"The training input of {ended[0]} ended before the chief's. Repeat it."
                )

    @override
    def _leave(self, ending: str) -> None:
        self._broadcast_ending(ending, _FAREWELL_SECONDS)
        with contextlib.suppress(tf.errors.OpError):
            self._cluster_state.close()

    def _broadcast_ending(self, ending: str, seconds: float) -> None:
        """Posts the ending, and stays up to `seconds` for the other tasks to read it."""
        topics, began = list(map(str, self._notes)), time.monotonic()
        least = 0 if self._cluster.is_lone else 2 * peer.POLL_SECONDS  # One may just have come.
        with contextlib.suppress(tf.errors.OpError):
            self.announce(ending)
            while (waited := time.monotonic() - began) < seconds:
                texts = self._cluster_state.exchange({}, topics)
                notes = dict(zip(self._notes, texts, strict=True))
                gone = {task for task, port in self._ports.items() if port.is_lost}
                present = {task for task in notes if notes[task] not in ("", *peer.ENDINGS)}
                if waited >= least and present <= gone:
                    return
                time.sleep(peer.POLL_SECONDS / 5)
