"""Lets time pass quickly for a script that sleeps, as one does that waits for a trainer."""

from __future__ import annotations

import threading
import time
from typing import Any, Callable

from .patching import declare, wrap
from .record import Record

_SLEEP = declare("time:sleep", "Cuts short a script's wait for a trainer that is not there")
_CLOCK = declare("time:time", "Moves on by the sleep that was cut, so that timeouts end")
_REAL_SECONDS = 0.05
_LEAST_LEAP = 300


def shorten_waits(record: Record, is_outside_a_call: Callable[[], bool]) -> None:
    """Makes each sleep of a second or more brief, and ends a script that does nothing but wait."""
    ahead = 0.0
    waiting_since: dict[int, float] = {}  # By the number of calls so far.

    def sleep(real: Any, seconds: float) -> None:
        nonlocal ahead
        is_the_script = threading.current_thread() is threading.main_thread()
        if seconds < 1 or not is_the_script or not is_outside_a_call():
            real(seconds)
            return
        if not ahead:
            wrap(_CLOCK, lambda now: now() + ahead)
        ahead += max(seconds, _LEAST_LEAP)
        calls = len(record.facts["calls"])
        if calls not in waiting_since:
            waiting_since[calls] = time.monotonic()
        elif time.monotonic() - waiting_since[calls] > record.settings.patience:
            record.end_script(is_endless=True)
        else:
            real(_REAL_SECONDS)  # It may be waiting for a thread of its own.

    wrap(_SLEEP, sleep)
