"""Gets the main thread out of a session that hangs, where no Python exception can reach it."""

import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.config.services import sagemaker
from estimator_kit.contract.errors import Stalled, exit_code
from estimator_kit.process import process_end

_TICK_SECONDS = 0.1
_GRACE_SECONDS = 10.0


class Watchdog(tf.compat.v1.train.SessionRunHook):
    """Cancels the sessions of a run that has stalled, or whose polled check has failed.

    It is a hook in order to learn of those sessions.
    """

    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._sessions: weakref.WeakSet[Any] = weakref.WeakSet()
        self._activity: str | None = None
        self._idle_ticks = 0
        self._failure: Exception | None = None
        self._done = threading.Event()

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        self._sessions.add(session)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Runs the timer during the block, and raises the cause of a cancelled session."""
        if self._timeout:
            threading.Thread(target=self._watch, args=(self._timeout,), daemon=True).start()
        try:
            yield
        except Exception as error:
            if self._failure and self._failure is not error:
                raise self._failure from error
            raise
        finally:
            self._done.set()

    @contextlib.contextmanager
    def watching(self, activity: str | None) -> Iterator[None]:
        """Expects `beat` to be called in time during the block. None pauses the watch."""
        outer = self._activity
        self._activity, self._idle_ticks = activity, 0
        try:
            yield
        finally:
            self._activity, self._idle_ticks = outer, 0

    def poll(self, check: Callable[[], None], seconds: float) -> None:
        """Calls `check` at intervals in a thread.

        Until `running` ends, an error of `check` becomes that of the main thread.
        """

        def repeat() -> None:
            try:
                while not self._done.wait(seconds):
                    check()
            except Exception as error:
                self._abort(error)

        threading.Thread(target=repeat, daemon=True).start()

    def beat(self) -> None:
        """Reports progress, which starts the timeout again."""
        self._idle_ticks = 0

    def cancel(self, last_resort: Callable[[], None]) -> None:
        """Closes the sessions, and calls `last_resort` if `running` does not end soon after.

        Closing a session fails its run, unless that is stuck inside an op.
        """
        for session in list(self._sessions):
            process_end.start_thread_that_may_hang(session.close)
        if not self._done.wait(_GRACE_SECONDS):
            last_resort()

    def _watch(self, timeout: float) -> None:
        # Ticks rather than a clock, which would also count the time that a job is suspended.
        while not self._done.wait(_TICK_SECONDS):
            self._idle_ticks += 1
            activity = self._activity
            if activity and self._idle_ticks * _TICK_SECONDS > timeout:
                advice = "to resume, with a higher --stall-timeout if it is merely slow."
                problem = f"{activity} made no progress for {timeout:g} s."
                self._abort(Stalled(f"{problem} Run the same command again {advice}"))
                return

    def _abort(self, error: Exception) -> None:
        self._failure = failure = self._failure or error
        self.cancel(lambda: _exit_with(failure))


def _exit_with(error: Exception) -> None:
    if code := exit_code(error):
        print(f"error: {error}", file=sys.stderr, flush=True)
        sagemaker.report_failure(str(error))
    os._exit(code)
