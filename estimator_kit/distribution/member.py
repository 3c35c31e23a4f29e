"""The side of every task but the chief: it reports in, and ends when and how the chief does."""

import contextlib
import json
import secrets
import time
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import Dismissed, Lost
from estimator_kit.devices.ports import Port
from estimator_kit.distribution import peer
from estimator_kit.distribution.cluster_state import EXCHANGE_SECONDS, ClusterState
from estimator_kit.distribution.layout import Layout
from estimator_kit.topology.cluster import EVALUATOR
from estimator_kit.topology.patience import Patience

# No poll takes longer, unless the whole job is suspended meanwhile.
_LONGEST_POLL_SECONDS = 2 * EXCHANGE_SECONDS


class Member(peer.Peer):
    """A task's link to the chief. `patience` says how long the chief's server may be silent."""

    def __init__(self, layout: Layout, timeout: float, patience: Patience) -> None:
        super().__init__(layout, timeout)
        self._patience = patience
        self._silent_seconds = 0.0
        self._polled_at = time.monotonic()
        self._is_chief_frozen = False
        self._task, self._chief = self._cluster.task, self._cluster.chief
        if self._task != EVALUATOR:
            layout.server.start()
        address = self._cluster.address(self._chief)
        self._port, self._began = Port(address), time.monotonic()
        self._cluster_state = ClusterState(f"grpc://{address}", layout.device_of(self._chief))
        self.chief_state = ""
        """The chief's last note, or "" before the first."""
        self.has_the_evaluations = False
        """Whether the chief has left the evaluations to the evaluator task."""

    def announce(self, state: str) -> None:
        """Sets the state that the next poll posts for this task."""
        self._state = state

    def chiefs_fitted_state(self) -> str:
        """Returns how the chief has encoded the data, as the text of its `data.json`."""
        return self._cluster_state.exchange({}, [peer.FITTED_STATE])[0]

    def chiefs_data(self) -> Any:
        """Returns the chief's description of its data, which it posts as it starts to build."""
        return json.loads(self._cluster_state.exchange({}, [peer.DATA])[0] or "{}")

    @override
    def _poll(self) -> None:
        if self.chief_state in peer.ENDINGS or self._is_chief_frozen:
            return
        is_heard = self._port.answers() and self._exchange()
        if self._port.is_lost:
            raise peer.error_for_ending(self._chief, peer.LOST)
        self._count_silence(is_heard)
        if not self.chief_state and time.monotonic() - self._began > self._timeout:
            raise self._absence_error([self._chief])
        if self.chief_state == peer.DONE:
            raise Dismissed
        if self.chief_state in peer.ENDINGS:
            raise peer.error_for_ending(self._chief, self.chief_state)

    def _count_silence(self, is_heard: bool) -> None:
        """Raises Lost once the chief's server has been silent for too long.

        The port of a frozen chief still answers, as the kernel does that.
        """
        before, self._polled_at = self._polled_at, time.monotonic()
        if is_heard or not self.chief_state:
            self._silent_seconds = 0
            return
        self._silent_seconds += min(self._polled_at - before, _LONGEST_POLL_SECONDS)
        if self._patience.is_exhausted(self._silent_seconds):
            self._is_chief_frozen = True
            raise Lost(
                f"Stopping, as {self._chief} has not answered for {self._silent_seconds:.0f} s "
                f"(--stall-timeout). {peer.RESTART}"
            )

    def _exchange(self) -> bool:
        """Posts this task's state and reads the chief's. Returns whether its server answered."""
        posts = {str(self._task): self._state}
        if self._task == EVALUATOR:
            posts[peer.PULSE] = secrets.token_hex(4)
        try:
            state, evaluations = self._cluster_state.exchange(
                posts, [str(self._chief), peer.EVALUATIONS]
            )
        except tf.errors.AbortedError:  # Another process has the chief's address now.
            raise peer.error_for_ending(self._chief, peer.LOST) from None
        except tf.errors.OpError:  # It may only be busy.
            return False
        self.chief_state, self.has_the_evaluations = state, bool(evaluations)
        return True

    @override
    def _leave(self, ending: str) -> None:
        with contextlib.suppress(tf.errors.OpError):
            if not self._is_chief_frozen and self._port.answers():
                self._cluster_state.exchange({str(self._task): ending})
                self._cluster_state.close()
