"""Rewrites imports: the implicit relative ones, and those of renamed modules and moved names."""

import ast
import functools
import importlib.machinery
import importlib.util
import os

from estimator_kit.compat.legacy.python2 import syntax
from estimator_kit.compat.legacy.python2.file_facts import FileFacts, assignment, placed
from estimator_kit.compat.legacy.python2.runtime import built_in, files, library

# These are missing from fissix's table, or need more than a new name.
_MORE_RENAMED = {
    "StringIO": files.__name__,
    "cStringIO": files.__name__,
    "UserDict": "collections",
    "exceptions": "builtins",
    "md5": "hashlib",
    "sets": "builtins",
    "urllib2": "urllib.request",
}


def name_today(module: str) -> str:
    """Returns the name that a module of Python 2's library has now, or else the name as it is."""
    return _renamed().get(module, module)


@functools.cache
def _renamed() -> dict[str, str]:
    return {**syntax.fissix("fixes.fix_imports").MAPPING, **_MORE_RENAMED}


class Imports(ast.NodeTransformer):
    """Makes each name of an import a statement of its own, and rewrites those that need it."""

    def __init__(self, facts: FileFacts) -> None:
        self._facts = facts

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        """Rewrites `import a.b as c`."""
        return [self._import(alias, node) for alias in node.names]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | list[ast.stmt]:
        """Rewrites `from a import b as c`."""
        module = node.module or ""
        if not node.level and self._is_a_sibling(module):
            node.level = 1
        elif not node.level:
            node.module = _unless_the_project_has_it(module)
        if node.names[0].name == "*":
            return self._import_all(node)
        differs = functools.partial(library.may_differ, node.module or "")
        if node.level or not any(differs(alias.name) for alias in node.names):
            return node
        statements: list[ast.stmt] = []
        for alias in node.names:
            if differs(alias.name):
                statements.append(self._import_old(alias, node))
            else:
                statements.append(placed(ast.ImportFrom(node.module, [alias], 0), node))
        return statements

    def _import_all(self, node: ast.ImportFrom) -> list[ast.stmt]:
        own_globals = ast.Call(ast.Name("globals", ast.Load()), [], [])
        keeping = self._facts.call(built_in.kept_from_star, own_globals, at=node)
        names = [] if node.level else library.names_that_differ(node.module or "")
        old_names = [self._import_old(ast.alias(name), node) for name in names]
        return [placed(ast.With([ast.withitem(keeping)], [node]), node), *old_names]

    def _import_old(self, alias: ast.alias, node: ast.ImportFrom) -> ast.stmt:
        value = self._facts.call(library.imported, node.module, alias.name, at=node)
        return assignment(alias.asname or alias.name, value, node)

    def _import(self, alias: ast.alias, node: ast.Import) -> ast.stmt:
        top = alias.name.partition(".")[0]
        if self._is_a_sibling(alias.name):
            package = ast.Name("__package__", ast.Load())
            bound = alias.name if alias.asname else top
            value = self._facts.call(library.sibling, package, alias.name, bound, at=node)
            return assignment(alias.asname or top, value, node)
        if (today := _unless_the_project_has_it(alias.name)) != alias.name:
            alias = ast.alias(today, alias.asname or alias.name)
        return placed(ast.Import([alias]), node)

    def _is_a_sibling(self, module: str) -> bool:
        """Returns whether Python 2 would have found the module in this file's own package."""
        path = self._facts.path_in_a_package
        if path is None or "absolute_import" in self._facts.futures:
            return False
        stem = os.path.join(os.path.dirname(path), module.partition(".")[0])
        endings = ("/__init__.py", ".py", *importlib.machinery.EXTENSION_SUFFIXES)
        return any(os.path.isfile(stem + ending) for ending in endings)


def _unless_the_project_has_it(module: str) -> str:
    """Returns the module's name today. A project may have a `commands` of its own, though."""
    today = name_today(module)
    return module if today == module or importlib.util.find_spec(module) else today
