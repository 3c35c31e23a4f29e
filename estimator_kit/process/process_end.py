"""Keeps a command's exit code when one of its threads is still inside TensorFlow.

Python kills a thread that comes back from C while the interpreter is being torn down. TensorFlow's
C++ turns that into an abort, so a job that should end with 0 or 42 would end with SIGABRT.
"""

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable

_threads: list[threading.Thread] = []


def start_thread_that_may_hang(work: Callable[[], object]) -> None:
    """Calls `work` in a thread that the process does not wait for."""
    thread = threading.Thread(target=work, daemon=True)
    _threads.append(thread)
    thread.start()


def exit_code_of(main: Callable[[], int]) -> int:
    """Returns what `main` does. The process then skips its teardown if such a thread is alive."""
    code = 1  # That of an exception.

    def skip_the_teardown() -> None:
        if any(thread.is_alive() for thread in _threads):
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(OSError, AttributeError):  # It is closed, or None.
                    stream.flush()
            os._exit(code)

    atexit.register(skip_the_teardown)  # Before all others, so that it runs after them.
    code = main()
    return code
