"""Tells the user's own code from installed programs, which inherit ESTIMATOR_KIT from a script too.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing.
"""

from __future__ import annotations

import os
import site
import sys

from estimator_kit.compat.legacy import redirect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from types import FrameType
    from typing import Any

INHERITED = ",inherited"
"""Ends the value of ESTIMATOR_KIT that a script hands to its children."""

_waiting: list[Callable[[], None]] = []
_is_installed_program = False


def pass_on(mode: str) -> None:
    """Has the child processes follow this one, which runs with `mode` as ESTIMATOR_KIT."""
    os.environ["ESTIMATOR_KIT"] = mode + INHERITED


def at_next_import(action: Callable[[], None]) -> None:
    """Calls `action` at the next import statement in the user's own code."""
    if not _waiting:
        redirect.watch_imports(_watch)
    _waiting.append(action)


def assume_installed_program() -> None:
    """Takes this process for an installed program, until the user's own code runs in it."""
    global _is_installed_program
    _is_installed_program = True
    at_next_import(_note_own_code)


def _note_own_code() -> None:
    global _is_installed_program
    _is_installed_program = False


def unless_installed_program(action: Callable[[], None]) -> None:
    """Calls `action` now, or in an installed program once the user's own code runs."""
    if _is_installed_program:
        at_next_import(action)
    else:
        action()


def files_on_the_stack() -> list[str]:
    """Returns the user's own files whose code is running in this thread, the innermost first."""
    files = []
    frame: FrameType | None = sys._getframe()
    while frame:
        if "__file__" in frame.f_globals and is_own(frame.f_globals):
            files.append(frame.f_globals["__file__"])
        frame = frame.f_back
    return list(dict.fromkeys(filter(None, files)))


def _watch(name: str, importer: FrameType) -> None:
    if _asks_for_the_kit(name, importer.f_globals) or is_own(importer.f_globals):
        redirect.stop_watching(_watch)
        actions = list(_waiting)
        _waiting.clear()
        for action in actions:
            action()


def _asks_for_the_kit(name: str, importer: Mapping[str, Any]) -> bool:
    """Returns whether a program imports this package, and so means to get it wherever it is.

    `site` does not count, as it only runs our `.pth` file.
    """
    is_outsider = not redirect.is_modern(importer) and importer.get("__name__") != "site"
    return is_outsider and name.partition(".")[0] == "estimator_kit"


def is_own(module: Mapping[str, Any]) -> bool:
    """Returns whether these globals belong to the user's own code."""
    if redirect.is_modern(module):
        return False
    path = module.get("__file__")
    if not isinstance(path, str):  # As under `python -c` and in a notebook.
        return module.get("__name__") == "__main__"
    if os.path.basename(path).startswith("popen_loky_"):
        return True  # A worker of joblib, which is sent the script's functions, and imports none.
    return not (_is_installed(os.path.abspath(path)) or _is_installed(os.path.realpath(path)))


def is_command(module: Mapping[str, Any]) -> bool:
    """Returns whether these globals belong to the file by which pip has installed a command."""
    return _is_among_commands(os.path.abspath(str(module.get("__file__"))))


def _is_installed(path: str) -> bool:
    """Returns whether the file belongs to Python, or is where pip puts packages and commands."""
    if path.startswith(os.path.dirname(os.__file__) + os.sep):
        return True
    if {"site-packages", "dist-packages"} & set(path.split(os.sep)):
        return True
    return _is_among_commands(path)


def _is_among_commands(path: str) -> bool:
    prefixes = (sys.prefix, os.path.join(sys.prefix, "local"), site.getuserbase())
    return os.path.dirname(path) in [os.path.join(prefix, "bin") for prefix in prefixes]
