"""What the chief and the other tasks have in common: a thread that looks after the cluster."""

import abc
import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

import tensorflow as tf

from estimator_kit.contract.errors import Lost, PeerFailed, Unavailable, exit_code
from estimator_kit.distribution.cluster_state import EXCHANGE_SECONDS
from estimator_kit.distribution.layout import Layout
from estimator_kit.topology.cluster import Task

_Peer = TypeVar("_Peer", bound="Peer")

# What a task's note may say, in the order that the chief says them.
HERE, BUILDING, TRAINING, SAVING, TRAINED = "here", "building", "training", "saving", "trained"
PAUSED, INTERRUPTED, OUT_OF_INPUT = "paused", "interrupted", "out of input"
DONE, FAILED, LOST = "done", "failed", "lost"
ENDINGS = (DONE, FAILED, LOST)

# Further topics.
FITTED_STATE, EVALUATIONS, PULSE = "fitted_state", "evaluations", "the evaluator's pulse"
DATA = "data"

POLL_SECONDS = 0.5
_WAIT_SECONDS = 0.02
# The watcher may sit out one exchange, and then needs two polls to find a port closed.
_VERDICT_SECONDS = EXCHANGE_SECONDS + 6 * POLL_SECONDS

RESTART = "Start the whole job again, and it resumes from the last checkpoint."


class Peer(abc.ABC):
    """A task's link to its cluster. `timeout` is how long it waits for the others to appear."""

    def __init__(self, layout: Layout, timeout: float) -> None:
        assert layout.cluster
        self._layout, self._cluster, self._timeout = layout, layout.cluster, timeout
        self._state = HERE
        self._failure: Exception | None = None
        self._has_left = threading.Event()
        self._awaits_verdict = False

    @contextlib.contextmanager
    def joined(self: _Peer) -> Iterator[_Peer]:
        """Polls the cluster during the block, and then tells the others how the block ended."""
        thread = threading.Thread(target=self._watch, daemon=True)
        thread.start()
        ending = LOST
        try:
            with self._runtime_errors_explained():
                yield self
            ending = DONE
        except Exception as error:
            ending = {0: DONE, 42: LOST}.get(exit_code(error), FAILED)
            raise
        finally:
            self._has_left.set()
            thread.join()
            self._leave(ending)

    def check(self) -> None:
        """Raises the error that the polling thread has found, if any."""
        if self._failure:
            raise self._failure

    def wait_until(self, is_so: Callable[[], object], seconds: float | None = None) -> bool:
        """Waits for a condition, and returns False if `seconds` pass first.

        Meanwhile it raises what `check` does.
        """
        began = time.monotonic()
        while not is_so():
            self.check()
            if seconds is not None and time.monotonic() - began > seconds:
                return False
            time.sleep(_WAIT_SECONDS)
        return True

    @abc.abstractmethod
    def _poll(self) -> None:
        """Reads and writes the cluster's notes once. Raises what must end this task."""

    @abc.abstractmethod
    def _leave(self, ending: str) -> None:
        """Tells the cluster how this task has ended."""

    def _watch(self) -> None:
        while not self._has_left.is_set():
            try:
                self._poll()
            except Exception as error:
                self._failure = self._failure or error
            self._has_left.wait(POLL_SECONDS)

    @contextlib.contextmanager
    def _runtime_errors_explained(self) -> Iterator[None]:
        """Gives the polling thread time to find the cause of a failed step.

        A step fails in many ways when a peer goes, and none of them says which one went.
        """
        try:
            yield
        except (tf.errors.OpError, Unavailable) as error:
            if self._layout.spans_machines and not isinstance(error, Lost):
                self._awaits_verdict = True
                self.wait_until(lambda: False, _VERDICT_SECONDS)
                if isinstance(error, Unavailable):
                    raise Lost(f"{error}\n{RESTART}") from error
            raise

    def _absence_error(self, tasks: list[Task]) -> Lost:
        names = ", ".join(map(str, tasks))
        return Lost(
            f"There was no sign of {names} within {self._timeout:g} s. Check the addresses in "
            f"{self._cluster.variable}, or raise --peer-timeout."
        )


def error_for_ending(task: Task, ending: str) -> Exception:
    """Returns the error with which to stop, given that another task has failed or is lost."""
    if ending == FAILED:
        return PeerFailed(f"Stopping, as {task} has failed. Its own log has the cause.")
    return Lost(f"Stopping, as {task} is gone. {RESTART}")
