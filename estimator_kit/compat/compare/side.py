"""Runs one side of a comparison: `python side.py SETTINGS [SCRIPT [ARG ...]]`."""

from __future__ import annotations

import builtins
import functools
import importlib
import json
import os
import runpy
import sys
import types
from typing import Any, Callable

PACKAGE = "estimator_kit_compare"
"""The name by which a side knows `compat`."""


def main() -> None:
    """Turns on the guard on files, and measures the script's calls or else the given exports."""
    settings = _load("compare.side_settings").SideSettings(**json.loads(sys.argv[1]))
    sys.path[0] = os.getcwd()
    _load("guard.start").guard(**settings.guard)
    record = _load("compare.record").Record(settings)
    try:
        if settings.exports:
            _load("compare.exports.serving").measure_all(record)
        else:
            _load("compare.chance.seeding").prepare()
            _once_tensorflow_has_loaded(lambda: _load("compare.interception").start(record))
            _run(sys.argv[2:])
    except Exception as error:
        record.facts["error"] = _load("compare.record").kind_and_message(error)
        raise
    finally:
        record.save()
        record.unfinished.close()


def _run(command: list[str]) -> None:
    """Runs a script, or `-m` and a module, as Python would."""
    if command[0] == "-m":
        sys.argv = command[1:]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = command
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


def _load(name: str) -> Any:
    """Returns a module of `compat`, which the old interpreter finds only by this file's path."""
    if PACKAGE not in sys.modules:
        compat = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        sys.modules[PACKAGE] = types.ModuleType(PACKAGE)
        sys.modules[PACKAGE].__path__ = [compat]
    return importlib.import_module(f"{PACKAGE}.{name}")


def _once_tensorflow_has_loaded(action: Callable[[], None]) -> None:
    """Calls `action` once, right after the script's first import of TensorFlow.

    The import is left to the script, which may set environment variables above it.
    """
    is_done = False
    is_importing = False

    def watch(real: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        nonlocal is_done, is_importing
        if is_importing or is_done or not name.startswith(("tensorflow", "keras", "tf_keras")):
            return real(name, *args, **kwargs)
        is_importing = True
        try:
            with _load("compare.chance.seeding").keeping_random_state():
                module = real(name, *args, **kwargs)
                if "tensorflow" in sys.modules:
                    is_done = True
                    action()
        finally:
            is_importing = False
        return module

    def import_module(name: str, package: str | None = None) -> Any:
        """Imports from the caller's globals, as the kit's redirection depends on who imports."""
        caller = sys._getframe(1).f_globals
        given = {"load": real_import_module, "name": name, "package": package}
        return watch(lambda _: eval("load(name, package)", caller, given), name)

    real_import_module = importlib.import_module
    vars(builtins)["__import__"] = functools.partial(watch, builtins.__import__)
    vars(importlib)["import_module"] = import_module


if __name__ == "__main__":
    main()
