"""Lets a command end its children and remove its temporary files when it is told to stop."""

import contextlib
import os
import pathlib
import shutil
import signal
import stat
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

_SIGNALS = (signal.SIGTERM, signal.SIGHUP)


class _Terminated(BaseException):
    """Carries a signal's number up the stack, past any `except Exception`."""


@contextlib.contextmanager
def unwinding() -> Iterator[None]:
    """Runs the block's `with` and `finally` clauses on SIGTERM or SIGHUP, and then dies by it.

    A signal that is ignored or has a handler is left alone, and so is a thread, which gets none.
    """
    caught = []
    if threading.current_thread() is threading.main_thread():
        caught = [each for each in _SIGNALS if signal.getsignal(each) == signal.SIG_DFL]
    received: list[int] = []

    def unwind(number: int, _frame: object) -> NoReturn:
        received.append(number)
        _handle(caught, signal.SIG_IGN)  # A second signal must not cut the cleaning short.
        raise _Terminated

    _handle(caught, unwind)
    try:
        yield
    finally:
        _handle(caught, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextlib.contextmanager
def temporary_folder(
    prefix: str = "estimator-kit-", parent: pathlib.Path | None = None
) -> Iterator[pathlib.Path]:
    """Makes a folder, and removes it when the block ends or the command is terminated."""
    with unwinding(), contextlib.ExitStack() as stack:
        with _signals_postponed():
            folder = pathlib.Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
            stack.callback(_remove, folder)
        yield folder


@contextlib.contextmanager
def child(command: Sequence[str], **popen_arguments: Any) -> Iterator["subprocess.Popen[Any]"]:
    """Starts a process. When the block ends, kills it and all that it has started."""
    with contextlib.ExitStack() as stack:
        with _signals_postponed():  # Until there is a process to kill.
            process = subprocess.Popen(command, start_new_session=True, **popen_arguments)
            stack.enter_context(process)
            stack.callback(_kill_group, process)
        yield process


def run_child(command: Sequence[str], **popen_arguments: Any) -> "subprocess.CompletedProcess[Any]":
    """Runs a process to its end as `subprocess.run` does, and leaves none of its children."""
    with child(command, **popen_arguments) as process:
        output, errors = process.communicate()
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def _remove(folder: pathlib.Path) -> None:
    """Removes a tree. TemporaryDirectory might change the modes of the files that it links to."""
    with _signals_postponed():
        for parent, names, _ in os.walk(folder):
            for path in (os.path.join(parent, name) for name in names):
                if not os.path.islink(path):
                    os.chmod(path, stat.S_IRWXU)  # A script may have made it read-only.
        shutil.rmtree(folder, ignore_errors=True)


def _kill_group(process: "subprocess.Popen[Any]") -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextlib.contextmanager
def _signals_postponed() -> Iterator[None]:
    """Calls the handlers of signals only after the block. A child would inherit a signal mask."""
    handlers = {}
    if threading.current_thread() is threading.main_thread():
        every = {each: signal.getsignal(each) for each in (*_SIGNALS, signal.SIGINT)}
        handlers = {number: each for number, each in every.items() if callable(each)}
    received: list[int] = []
    _handle(list(handlers), lambda number, _frame: received.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _handle(numbers: Sequence[int], handler: Any) -> None:
    for number in numbers:
        signal.signal(number, handler)
