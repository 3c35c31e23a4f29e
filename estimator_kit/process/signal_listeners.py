"""Tells of a signal at once. Python runs a handler only when the main thread is back in Python."""

import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator

_listeners: list[Callable[[int], None]] = []
_wakeup = contextlib.ExitStack()


@contextlib.contextmanager
def listening(listener: Callable[[int], None]) -> Iterator[None]:
    """Calls `listener` in another thread with the number of each signal that has a Python handler.

    Several may listen at a time. Entered outside the main thread, it does nothing.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    if not _listeners:
        _wakeup.enter_context(_woken_by_signals())
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
        if not _listeners:
            _wakeup.close()


@contextlib.contextmanager
def _woken_by_signals() -> Iterator[None]:
    """Has Python write each signal's number to a socket, which a thread reads."""
    heard, told = socket.socketpair()
    told.setblocking(False)
    earlier = signal.set_wakeup_fd(told.fileno(), warn_on_full_buffer=False)
    threading.Thread(target=_pass_on, args=(heard,), daemon=True).start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier)
        told.close()


def _pass_on(heard: socket.socket) -> None:
    with heard:
        while byte := heard.recv(1):
            for listener in list(_listeners):
                listener(byte[0])


def _stop_in_child() -> None:
    """Keeps a signal to a forked worker from reaching its parent's listeners."""
    if _listeners:
        signal.set_wakeup_fd(-1)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_stop_in_child)
