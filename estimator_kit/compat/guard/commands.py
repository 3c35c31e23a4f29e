"""Stops a script before it starts another program, whose files the guard could not redirect."""

from __future__ import annotations

import contextlib
import json
import linecache
import os
import signal
import sys
import sysconfig
import traceback
from concurrent import futures
from types import FrameType
from typing import Any, NoReturn

from . import overlay
from .hooks import replaces

RECORD = "command.json"
"""The file in the guard's folder that tells where the script was stopped."""

_STOPS = "Stops the script before it starts a program, unless `--allow-commands` is given"
# They start programs for their callers.
_GO_BETWEENS = {
    "asyncio", "commands", "concurrent", "multiprocessing", "os", "popen2", "pty", "subprocess",
}  # fmt: skip
# They only ask about the machine, as with `uname`, `ldconfig -p` or `fc-list`.
_ONLY_ASK = {
    "cpuinfo", "ctypes", "h5py", "jax", "matplotlib", "numpy", "platform", "scipy", "tensorflow",
    "tensorflow_core", "uuid",
}  # fmt: skip


class _State:
    is_allowed = False
    unrestricted: futures.ThreadPoolExecutor


def prepare(is_allowed: bool) -> None:
    """Starts a thread for our own programs, before Landlock restricts this one."""
    _State.is_allowed = is_allowed
    _State.unrestricted = futures.ThreadPoolExecutor(1)
    _State.unrestricted.submit(os.getpid).result()


@replaces("os:_spawnvef,execv,execve,popen,posix_spawn,posix_spawnp,system", _STOPS)
@replaces("pty:spawn", _STOPS)
@replaces("subprocess:Popen.__init__", _STOPS)
@replaces("multiprocessing.spawn:get_preparation_data", _STOPS)
def _start_a_program(real: Any, *args: Any, **kwargs: Any) -> Any:
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    callers = [x for x in frames if _package(x) not in _GO_BETWEENS and not _is_the_guards(x)]
    if _State.is_allowed or not callers or _is_only_asking(callers[0]):
        return real(*args, **kwargs)
    if _package(callers[0]) == "estimator_kit":  # The TPU's compiler needs libtpu's lock in /tmp.
        return _State.unrestricted.submit(real, *args, **kwargs).result()
    return _stop(next((x for x in callers if _is_the_users(x)), callers[0]))


def _stop(frame: FrameType) -> NoReturn:
    """Ends the script with its threads and forks, so that none can catch this or wait for it."""
    file, line = frame.f_code.co_filename, frame.f_lineno
    with open(overlay.own_folder(RECORD), "w") as record:
        json.dump([file, line, linecache.getline(file, line).strip()], record)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os.killpg(os.getpgrp(), signal.SIGKILL)  # The command has made this group for the script.
    raise SystemExit


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_the_guards(frame: FrameType) -> bool:
    return frame.f_globals.get("__package__") == __package__


def _is_only_asking(frame: FrameType) -> bool:
    return _package(frame) in _ONLY_ASK and not _is_the_users(frame)


def _is_the_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    is_installed = "-packages/" in file or file.startswith((sysconfig.get_path("stdlib"), "<"))
    return not is_installed and not _package(frame).startswith("estimator_kit")
