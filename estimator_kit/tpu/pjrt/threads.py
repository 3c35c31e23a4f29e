"""Lets Python exit while a run is under way, as when a script stops reading its predictions.

TPUEstimator's feed threads are daemons, and a daemon that is inside JAX when the interpreter
shuts down aborts the process.
"""

import atexit
import contextlib
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent import futures
from typing import TypeVar

_Result = TypeVar("_Result")

_SECONDS_TO_WAIT = 30

_running: weakref.WeakKeyDictionary[threading.Thread, weakref.WeakMethod[Callable[[], None]]]
_running = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def ended_at_exit(cancel: Callable[[], None]) -> Iterator[None]:
    """Calls `cancel` at exit if a daemon thread is still within the block, and waits for it.

    `cancel` must be a bound method that makes the run fail.
    """
    thread = threading.current_thread()
    if thread.daemon:
        _running[thread] = weakref.WeakMethod(cancel)
    yield
    # A thread that fails stays listed: it still has the arrays in its traceback to free.
    _running.pop(thread, None)


def in_background(work: Callable[[], _Result]) -> futures.Future[_Result]:
    """Runs `work` on a daemon thread.

    Python would wait for a thread pool before anything could cancel its run.
    """
    future: futures.Future[_Result] = futures.Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return future


@atexit.register
def _end_all() -> None:
    """Cancels the runs that are under way, and gives their threads a while to end."""
    running, deadline = _running.copy(), time.monotonic() + _SECONDS_TO_WAIT
    for reference in running.values():
        cancel = reference()
        if cancel is not None:
            cancel()
    for thread in running:
        while thread in _running and thread.is_alive() and time.monotonic() < deadline:
            thread.join(0.01)
