"""Loads a single function or class from one of 1.15's modules that today's TensorFlow also has.

The whole module cannot run, as it would register its gradients and exports a second time. So only
the statements that the function needs are run, without the decorators that register.
"""

import ast
import contextlib
import functools
import re
import threading
import warnings
from typing import Any

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.originals import loader

_REGISTERS = re.compile(r"(\w+\.)?\w+_export\b|dispatch\.|deprecat|\w+\.Register")
_lock = threading.RLock()


def load(module: str, name: str) -> Any:
    """Returns what a module of 1.15, such as `tensorflow.python.ops.math_ops`, had by this name."""
    if loader.path_of(module) is None:
        raise ImportError(loader.needs_download(f"The old answer of `{name}`"), name=module)
    with _lock:
        return _module(module).get(name)


class _Module:
    """The statements of a module, of which those that have been needed so far have run."""

    def __init__(self, name: str) -> None:
        self._path = loader.path_of(name)
        assert self._path
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of escapes in docstrings.
            self._not_run = ast.parse(self._path.read_bytes()).body
        self._globals: dict[str, Any] = {"__name__": name, redirect.ORIGINAL: True}

    def get(self, name: str) -> Any:
        if name not in self._globals:
            for statement in sorted(self._take({name}), key=lambda each: each.lineno):
                code = compile(ast.Module([statement], []), str(self._path), "exec")
                # A module that is gone matters only on the path that uses it.
                with contextlib.suppress(ImportError):
                    exec(code, self._globals)
        return self._globals[name]

    def _take(self, names: set[str]) -> list[ast.stmt]:
        """Removes and returns the statements that define these names, and all that those use."""
        taken = [each for each in self._not_run if not names.isdisjoint(_defined_by(each))]
        self._not_run = [each for each in self._not_run if each not in taken]
        for each in taken:
            if isinstance(each, ast.FunctionDef | ast.ClassDef):
                decorators = each.decorator_list
                each.decorator_list = [
                    x for x in decorators if not _REGISTERS.match(ast.unparse(x))
                ]
        used = {x.id for each in taken for x in ast.walk(each) if isinstance(x, ast.Name)}
        return [*taken, *self._take(used)] if taken else []


_module = functools.cache(_Module)


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [each.asname or each.name.partition(".")[0] for each in statement.names]
    if isinstance(statement, ast.Assign):
        return [each.id for each in statement.targets if isinstance(each, ast.Name)]
    return []
