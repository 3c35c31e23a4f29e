"""Carries a setting that NumPy 2.1 keeps for each thread to every thread that runs legacy code."""

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

_REASON = "On NumPy 2.1, turns on NumPy 1's arithmetic in {}"
_THREADS = Patch(
    "threading:Thread._bootstrap_inner", Scope.LEGACY, _REASON.format("each thread"), on_demand=True
)
_BARE_THREADS = Patch(
    "_thread:start_new_thread", Scope.LEGACY, _REASON.format("each thread"), on_demand=True
)
_CALLBACKS = Patch(
    "python.ops.script_ops:FuncRegistry.__call__",
    Scope.LEGACY,
    _REASON.format("TensorFlow's own threads, for a `py_func` or a generator"),
    on_demand=True,
)


def call_in_each(prepare: Callable[[], object]) -> None:
    """Has every thread call `prepare` before it runs any more of the user's code."""

    def call_prepared(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        prepare()
        return function(*args, **kwargs)

    def start_prepared(start: Any, function: Any, *arguments: Any) -> Any:
        return start(functools.partial(call_prepared, function), *arguments)

    _THREADS.wrap(call_prepared)
    _BARE_THREADS.wrap(start_prepared)
    _CALLBACKS.on_import(lambda: _CALLBACKS.wrap(call_prepared))
    if len(sys._current_frames()) > 1:
        _call_in_running_threads(prepare)


def _call_in_running_threads(prepare: Callable[[], object]) -> None:
    """Reaches each thread through a profiler, which removes itself at its first event."""
    own_profiler, profiler_of_others = sys.getprofile(), threading.getprofile()

    def prepare_once(*_: Any) -> None:
        sys.setprofile(profiler_of_others)
        prepare()

    if sys.version_info >= (3, 12):  # `requirement` refuses NumPy 2.1 on an older Python.
        threading.setprofile_all_threads(prepare_once)
        threading.setprofile(profiler_of_others)
        sys.setprofile(own_profiler)
