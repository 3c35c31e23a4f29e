"""Holds SIGTERM and Ctrl-C back until the work is saved, and then lets them take effect."""

import contextlib
import ctypes
import functools
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from estimator_kit.process import signal_listeners
from estimator_kit.supervision.watchdog import Watchdog

_logger = logging.getLogger(__name__)

_NUMBERS = (signal.SIGINT, signal.SIGTERM)
_ECHO_SECONDS = 1.0
"""A wrapper such as make passes on a Ctrl-C that the terminal has sent us already."""


class _Interrupted(BaseException):
    """Unwinds the run after a signal. No `except Exception` may take it for a failure."""


class Signals:
    """Catches SIGTERM and Ctrl-C during a run. `received` is the first one's number."""

    def __init__(self, watchdog: Watchdog) -> None:
        self.received: int | None = None
        self._watchdog = watchdog
        self._is_deferring = False
        self._first_heard: float | None = None

    @contextlib.contextmanager
    def handled(self) -> Iterator[None]:
        """Catches the signals during the block, and then passes one on to the earlier handler.

        Outside the main thread, it does nothing.
        """
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        earlier = {number: signal.getsignal(number) for number in _NUMBERS}
        earlier = {number: x for number, x in earlier.items() if x not in (None, signal.SIG_IGN)}
        try:
            with signal_listeners.listening(self._hear):
                for number in earlier:
                    signal.signal(number, self._handle)
                yield
        except BaseException as error:
            if self.received is None:
                raise
            if isinstance(error, OSError | FloatingPointError):
                _logger.warning("%s", error)
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
        if self.received is not None:
            sys.stdout.flush()
            signal.raise_signal(self.received)
            # A handler may return, and a container's first process is immune to the default.
            raise SystemExit(128 + self.received)

    @contextlib.contextmanager
    def deferred(self, deferring: bool = True) -> Iterator[None]:
        """Makes a signal only set `received` during the block, or with False raise at once."""
        outer, self._is_deferring = self._is_deferring, deferring
        try:
            self._raise_if_due()
            yield
        finally:
            self._is_deferring = outer
        self._raise_if_due()

    def _raise_if_due(self) -> None:
        if self.received is not None and not self._is_deferring:
            raise _Interrupted

    def _handle(self, number: int, frame: Any) -> None:
        if self.received is None:
            self.received = number
            self._raise_if_due()

    def _hear(self, number: int) -> None:
        """Cancels the session for a signal that cannot wait.

        Unlike `_handle`, this is called during a session's run too.
        """
        is_ours = number in _NUMBERS and signal.getsignal(number) == self._handle
        if is_ours and self._is_urgent(number):
            self._watchdog.cancel(functools.partial(end_by_signal, number))

    def _is_urgent(self, number: int) -> bool:
        """Returns whether to stop without saving, as for a second Ctrl-C or outside `deferred`."""
        if self._first_heard is not None:
            return number == signal.SIGINT and time.monotonic() - self._first_heard > _ECHO_SECONDS
        self._first_heard = time.monotonic()
        if not self._is_deferring:
            return True
        hint = " Press Ctrl-C again to stop without saving." if number == signal.SIGINT else ""
        _logger.warning("Got %s. Finishing this loop to save.%s", signal.Signals(number).name, hint)
        return False


def end_by_signal(number: int) -> None:
    """Ends the process as the signal's default action would, from any thread."""
    # `signal.signal` works on the main thread only.
    ctypes.pythonapi.PyOS_setsig(number, None)
    signal.raise_signal(number)
    os._exit(128 + number)


def _reset_in_child() -> None:
    """Restores the default handlers after a fork, so that an input_fn's worker can be ended."""
    for number in _NUMBERS:
        if isinstance(getattr(signal.getsignal(number), "__self__", None), Signals):
            signal.signal(number, signal.SIG_DFL)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_in_child)
