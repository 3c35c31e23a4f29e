"""What the stages of a conversion know about the file, and how they call a helper."""

import ast
from collections.abc import Callable, ItemsView, Iterator
from typing import Any, TypeVar

_Node = TypeVar("_Node", bound=ast.AST)

SCOPES = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.Lambda)


class FileFacts:
    """The facts of one file. `path_in_a_package` is None for a script or a top-level module.

    Code that `has_prelude` finds its helpers as globals. Other code imports one at each call.
    """

    def __init__(
        self, tree: ast.AST, path_in_a_package: str | None, has_prelude: bool = True
    ) -> None:
        self.futures = futures_in(tree)
        self.path_in_a_package = path_in_a_package
        self.imported_modules = {
            alias.asname or alias.name: alias.name
            for node in ast.walk(tree)
            if isinstance(node, ast.Import)
            for alias in node.names
        }
        """The module that each name was imported for."""
        self._has_prelude = has_prelude
        self._helpers: dict[str, tuple[str, str]] = {}

    @property
    def helpers(self) -> ItemsView[str, tuple[str, str]]:
        """The global name of each helper that is called, with its module and its own name."""
        return self._helpers.items()

    def call(self, helper: Callable[..., Any], *arguments: Any, at: ast.AST) -> ast.Call:
        """Returns a call of a function of `runtime`. An argument that is no node is a constant."""
        nodes = [x if isinstance(x, ast.expr) else ast.Constant(x) for x in arguments]
        return placed(ast.Call(self.name_of(helper), nodes, []), at)

    def name_of(self, helper: Callable[..., Any]) -> ast.expr:
        """Returns an expression that gives a function of `runtime`."""
        module, name = helper.__module__, helper.__name__
        if not self._has_prelude:
            return ast.parse(f"__import__({module!r}, fromlist='_').{name}", mode="eval").body
        alias = f"__python2_{name}__"
        self._helpers[alias] = (module, name)
        return ast.Name(alias, ast.Load())


def futures_in(tree: ast.AST) -> set[str]:
    """Returns the names that a module imports from `__future__`."""
    statements = tree.body if isinstance(tree, ast.Module) else []
    imports = [x for x in statements if isinstance(x, ast.ImportFrom) and x.module == "__future__"]
    return {alias.name for each in imports for alias in each.names}


def placed(node: _Node, at: ast.AST) -> _Node:
    """Gives a new node the place in the file of an old one, and returns it."""
    return ast.fix_missing_locations(ast.copy_location(node, at))


def assignment(target: str | ast.expr, value: ast.expr, at: ast.AST) -> ast.stmt:
    """Returns the statement `target = value`. A target that was parsed as a value is accepted."""
    if isinstance(target, str):
        target = ast.Name(target, ast.Store())
    pending = [target]
    while pending:
        part = pending.pop()
        vars(part)["ctx"] = ast.Store()
        pending += getattr(part, "elts", [])
    return placed(ast.Assign([target], value), at)


def is_name(node: ast.AST, *names: str) -> bool:
    """Returns whether the node is a variable with one of these names."""
    return isinstance(node, ast.Name) and node.id in names


def within_scope(scope: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes of a function, class or module, without those of the scopes inside it."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, SCOPES):
            yield from within_scope(child)
