"""Shows converted code to `inspect` and AutoGraph, which parse a function's source again.

A traceback reads the file itself, and so shows the lines as the user wrote them.
"""

import ast
import dataclasses
import linecache
from collections.abc import Callable
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

_PARSEABLE = "Finds a converted file's source in Python 3's syntax"
_INSPECT = Patch("inspect:linecache", Scope.PYTHON2, _PARSEABLE)
_LAMBDAS = Patch("python.autograph.pyct.parser:linecache", Scope.PYTHON2, _PARSEABLE)
_FUNCTIONS = Patch(
    "python.autograph.pyct.parser:parse_entity",
    Scope.PYTHON2,
    "Keeps Python 2's meaning in a function that AutoGraph compiles again",
)
_RULES = Patch(
    "python.autograph.core.config:CONVERSION_RULES",
    Scope.PYTHON2,
    "Has AutoGraph call the helpers of converted code as they are",
)


@dataclasses.dataclass(frozen=True)
class ConvertedFile:
    """What it takes to get a function of a converted file from its source again."""

    lines: list[str]
    """The file in Python 3's syntax."""
    rewrite: Callable[[ast.AST], ast.AST]
    """Gives Python 2's meaning to a tree that was parsed from those lines."""


converted_files: dict[str, ConvertedFile] = {}


class _ConvertedLines:
    """Stands for the module `linecache`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(linecache, name)

    def getlines(self, filename: str, module_globals: Any = None) -> list[str]:
        if filename in converted_files:
            return converted_files[filename].lines
        return linecache.getlines(filename, module_globals)


def show_converted_code() -> None:
    """Applies the patches, and those to AutoGraph once TensorFlow loads."""
    _INSPECT.set(_ConvertedLines())
    _LAMBDAS.on_import(lambda: _LAMBDAS.set(_ConvertedLines()))
    _FUNCTIONS.on_import(lambda: _FUNCTIONS.wrap(_parse_function))
    _RULES.on_import(_spare_the_helpers)


def _spare_the_helpers() -> None:
    (config,) = _RULES.owners()
    _RULES.set((config.DoNotConvert(f"{__package__}.runtime"), *config.CONVERSION_RULES))


def _parse_function(real: Any, entity: Any, *args: Any, **kwargs: Any) -> tuple[Any, str]:
    import gast

    node, source = real(entity, *args, **kwargs)
    code = getattr(entity, "__code__", None)
    if code and code.co_filename in converted_files:
        node = gast.ast_to_gast(converted_files[code.co_filename].rewrite(gast.gast_to_ast(node)))
    return node, source
