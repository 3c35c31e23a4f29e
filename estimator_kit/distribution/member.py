"""The side of every task but the chief: it reports in, and ends when and how the chief does."""

import contextlib
import secrets
import time

import tensorflow as tf

from estimator_kit.common.cluster import EVALUATOR
from estimator_kit.contract import Dismissed
from estimator_kit.devices.ports import Port
from estimator_kit.distribution import peer
from estimator_kit.distribution.cluster_state import ClusterState
from estimator_kit.distribution.layout import Layout


class Member(peer.Peer):
    def __init__(self, layout: Layout, timeout: float) -> None:
        super().__init__(layout, timeout)
        self._task, self._chief = self._cluster.task, self._cluster.chief
        if self._task != EVALUATOR:
            layout.server.start()
        address = self._cluster.address(self._chief)
        self._port, self._began = Port(address), time.monotonic()
        self._cluster_state = ClusterState(f"grpc://{address}", layout.device_of(self._chief))
        self.chief_state, self.has_the_evaluations = "", False

    def announce(self, state: str) -> None:
        self._state = state

    def chiefs_fitted_state(self) -> str:
        return self._cluster_state.exchange({}, [peer.FITTED_STATE])[0]

    def _look(self) -> None:
        if self.chief_state in peer.ENDINGS:
            return
        if self._port.answers():
            self._exchange()
        elif self._port.is_lost:
            raise peer.ended_badly(self._chief, peer.LOST)
        if not self.chief_state and time.monotonic() - self._began > self._timeout:
            raise self._absent([self._chief])
        if self.chief_state == peer.DONE:
            raise Dismissed
        if self.chief_state in peer.ENDINGS:
            raise peer.ended_badly(self._chief, self.chief_state)

    def _exchange(self) -> None:
        posts = {str(self._task): self._state}
        posts |= {peer.PULSE: secrets.token_hex(4)} if self._task == EVALUATOR else {}
        try:
            state, evaluations = self._cluster_state.exchange(
                posts, [str(self._chief), peer.EVALUATIONS]
            )
        except tf.errors.AbortedError:  # Another process has the chief's address now.
            raise peer.ended_badly(self._chief, peer.LOST) from None
        except tf.errors.OpError:  # Its port will tell if it is more than busy.
            return
        self.chief_state, self.has_the_evaluations = state, bool(evaluations)

    def _leave(self, ending: str) -> None:
        with contextlib.suppress(tf.errors.OpError):
            if self._port.answers():
                self._cluster_state.exchange({str(self._task): ending})
                self._cluster_state.close()
