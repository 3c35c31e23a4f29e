"""Reads what the script's own source says. Imports no TensorFlow."""

from __future__ import annotations

import ast
import contextlib
import inspect
import os
import re
import sys
import sysconfig
import traceback
from typing import Any, Iterator

_USES_AN_ESTIMATOR = re.compile(rb"\.estimator\b|import estimator|Estimator\(")
_LEADS_TO_A_CALL = re.compile("train|eval|predict|export")
_OURS = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep


def is_the_scripts(path: str) -> bool:
    """Returns whether a file is neither Python's, nor an installed package's, nor ours."""
    return (
        not path.startswith((sysconfig.get_path("stdlib"), _OURS, "<")) and "-packages" not in path
    )


def calling_modules() -> list[str]:
    """Returns the name of each frame's module, innermost first."""
    frames = traceback.walk_stack(inspect.currentframe())
    return [frame.f_globals.get("__name__", "") for frame, _ in frames]


def current_lines() -> list[tuple[str, int]]:
    """Returns the file and line of each of the script's frames, innermost first."""
    frames = (
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_stack(inspect.currentframe())
    )
    return [(path, line) for path, line in frames if is_the_scripts(path)]


def current_line() -> str:
    """Returns the innermost of those, such as "task.py:80", or "" if there is none."""
    return next((f"{os.path.basename(path)}:{line}" for path, line in current_lines()), "")


def mentions_an_estimator() -> bool:
    """Returns whether any of the script's files that are loaded uses an Estimator."""
    files = {path for path, _ in current_lines()}
    files.update(getattr(x, "__dict__", {}).get("__file__") or "<" for x in [*sys.modules.values()])
    return any(_USES_AN_ESTIMATOR.search(_read(path)) for path in filter(is_the_scripts, files))


class Branches:
    """Finds where a metric decides whether the script makes a call, or leaves a loop.

    Its metrics are those of a barely trained model, so the real run may go the other way there.
    """

    def __init__(self) -> None:
        self._reached: set[tuple[str, int]] = set()
        self._lines_within: dict[str, set[tuple[str, int]]] = {}

    def note_call(self, gives_metrics: bool) -> None:
        """Notes that the script's current lines make a call."""
        for path, line in set(current_lines()) - self._reached:
            self._reached.add((path, line))
            if not gives_metrics:
                continue
            for branch in _branches_on_the_result_of(path, line):
                inside = [
                    node for part in (*branch.body, *branch.orelse) for node in ast.walk(part)
                ]
                name = f"{os.path.basename(path)}:{branch.lineno}"
                if isinstance(branch, ast.While) or any(map(_leaves, inside)):
                    self._lines_within[name] = set()
                elif any(map(_may_be_a_call, inside)):
                    lines = {getattr(node, "lineno", 0) for node in inside} - {line}
                    self._lines_within[name] = {(path, each) for each in lines}

    def unseen(self) -> list[str]:
        """Returns the line of each such branch, but for those in which a call was made."""
        return [name for name, lines in self._lines_within.items() if not lines & self._reached]


def _read(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read()
    return b""


def _branches_on_the_result_of(path: str, line: int) -> Iterator[Any]:
    """Yields each `if` and `while` of a function whose test depends on what one line gives."""
    try:
        module = ast.parse(_read(path))
    except SyntaxError:  # It is a notebook, or Python 2.
        return
    functions = [x for x in ast.walk(module) if isinstance(x, ast.FunctionDef) and _spans(x, line)]
    nodes = list(ast.walk(functions[-1] if functions else module))
    names: set[str] = set()

    def depends(expression: Any) -> bool:
        if "global_step" in ast.dump(expression):  # That one is the real run's.
            return False
        return _spans(expression, line) or bool(names & _names_in(expression))

    assignments = [x for x in nodes if isinstance(x, ast.Assign)]
    for assignment in sorted(assignments, key=lambda x: x.lineno):
        if depends(assignment.value):
            names.update(*map(_names_in, assignment.targets))
    for node in nodes:
        if isinstance(node, (ast.If, ast.While)) and depends(node.test):
            yield node


def _spans(node: Any, line: int) -> bool:
    return node.lineno <= line <= max(getattr(each, "lineno", 0) for each in ast.walk(node))


def _names_in(node: Any) -> set[str]:
    return {x.id for x in ast.walk(node) if isinstance(x, ast.Name)} - {"self"}


def _leaves(node: Any) -> bool:
    return isinstance(node, (ast.Break, ast.Continue, ast.Return))


def _may_be_a_call(node: Any) -> bool:
    if not isinstance(node, ast.Call):
        return False
    return bool(_LEADS_TO_A_CALL.search(getattr(node.func, "attr", getattr(node.func, "id", ""))))
