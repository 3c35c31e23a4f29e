"""Writes the lowered copy of a side's code, and gives the command that starts it."""

import ast
import pathlib
import subprocess

from estimator_kit import compat
from estimator_kit.comparison.lowering.expressions import Expressions
from estimator_kit.comparison.lowering.names import Names
from estimator_kit.comparison.lowering.statements import Statements
from estimator_kit.comparison.lowering.templates import LANGUAGE, LIBRARY
from estimator_kit.compat.compare.side import PACKAGE

_BACKPORTS = "python27"
_HEAD = """# coding: utf-8
from __future__ import absolute_import, division, print_function
__package__ = {package!r}
"""
_IMPORTS = f"""from future_builtins import filter, map, zip
from {PACKAGE}.{_BACKPORTS} import language as {LANGUAGE}, library as {LIBRARY}
"""
_START = f"""import sys
sys.path.insert(0, sys.argv.pop(1))
from {PACKAGE}.compare import side
del sys.path[0]
side.main()"""


def is_python_2(python: str) -> bool:
    """Returns whether a program is Python 2. One that cannot start fails later."""
    try:
        done = subprocess.run(
            [python, "-V"], stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
    except OSError:
        return False
    return "Python 2." in done.stderr


def command(python: str, folder: pathlib.Path) -> list[str]:
    """Returns what stands for `python side.py`, having written the copy to `folder` if need be."""
    if not folder.exists():
        write(folder)
    return [python, "-c", _START, str(folder)]


def write(folder: pathlib.Path) -> None:
    """Writes the package that a side knows as `side.PACKAGE`."""
    root = pathlib.Path(compat.__file__).parent
    for part in ("compare", "guard", _BACKPORTS):
        for path in (root / part).rglob("*.py"):
            if path.name == "declared.py":  # It is for the registry of patches.
                continue
            place = pathlib.Path(PACKAGE, path.relative_to(root))
            head = _HEAD.format(package=".".join(place.parent.parts))
            source = lowered(path.read_text("utf-8"), has_backports=part != _BACKPORTS)
            (folder / place.parent).mkdir(parents=True, exist_ok=True)
            (folder / place).write_text(f"{head}{source}\n", "utf-8")
    (folder / PACKAGE / "__init__.py").touch()


def lowered(source: str, has_backports: bool) -> str:
    """Returns a module's source in 2.7's syntax. The backports themselves get none."""
    tree = Statements(has_backports).visit(ast.parse(source))
    tree = Expressions(has_backports).visit(tree)
    if has_backports:
        tree = Names().visit(tree)
    return (_IMPORTS if has_backports else "") + ast.unparse(ast.fix_missing_locations(tree))
