"""Builds syntax trees from a line of source, in which names in capitals stand for given nodes."""

import ast
from typing import Any

LANGUAGE = "_language"
LIBRARY = "_library"
"""The names by which a lowered module knows the two modules of `compat.python27`."""


class _Filling(ast.NodeTransformer):
    def __init__(self, parts: dict[str, ast.AST]) -> None:
        self._parts = parts

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._parts.get(node.id, node)


def statements(source: str, **parts: ast.AST) -> list[ast.stmt]:
    """Returns the statements of the source, with each of `parts` in place of its name."""
    return _Filling(parts).visit(ast.parse(source)).body


def expression(source: str, **parts: ast.AST) -> Any:
    """Returns the expression in the same way."""
    return _Filling(parts).visit(ast.parse(source, mode="eval")).body
