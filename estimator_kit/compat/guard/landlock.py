"""Has Linux refuse this thread, and all that it starts, any write outside some folders.

That stops the libraries which write from C and for which the guard has no hook.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from typing import Iterable

# From linux/landlock.h and linux/prctl.h. The numbers are the same on every processor.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_FOR_VERSION = _PATH_BENEATH = 1
_NO_NEW_PRIVILEGES = 38
_WRITE_FILE, _TRUNCATE = 1 << 1, 1 << 14
_CHANGE_FOLDER = sum(1 << bit for bit in range(4, 14))  # To remove, make and move its entries.


def version() -> int:
    """Returns the version of Landlock, or 0 if it is missing or older than that of Linux 5.19."""
    if not sys.platform.startswith("linux"):
        return 0
    found = _call(_CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    return found if found >= 2 else 0  # Version 1 would refuse every move into another folder.


def allow_writes_only_in(folders: Iterable[str]) -> None:
    """Restricts this thread for good. Does nothing without Landlock."""
    if not version():
        return
    rights = _WRITE_FILE | _CHANGE_FOLDER
    if version() >= 3:
        rights |= _TRUNCATE
    ruleset = _checked(_call(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0))
    for folder in folders:
        descriptor = os.open(folder, os.O_RDONLY)
        _checked(_allow(ruleset, descriptor, rights))
        os.close(descriptor)
    for descriptor in (1, 2):  # A script may open /dev/stderr, which may lead to a log file.
        _allow(
            ruleset, descriptor, rights & ~_CHANGE_FOLDER
        )  # A pipe needs no rule, and gets none.
    flags = map(ctypes.c_ulong, (1, 0, 0, 0))
    _checked(ctypes.CDLL(None, use_errno=True).prctl(_NO_NEW_PRIVILEGES, *flags))
    _checked(_call(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _allow(ruleset: int, descriptor: int, rights: int) -> int:
    return _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)


def _call(*arguments: int | bytes | None) -> int:
    words = [ctypes.c_long(x) if isinstance(x, int) else x for x in arguments]
    return ctypes.CDLL(None, use_errno=True).syscall(*words)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
