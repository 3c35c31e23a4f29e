"""Sends the names that Python 2.7 lacks, or that mean something else there, to their backports."""

import ast

from estimator_kit.comparison.lowering.templates import LANGUAGE, LIBRARY, expression
from estimator_kit.compat.legacy.python2.file_facts import is_name

_MODULES = {"builtins": "__builtin__", "queue": "Queue"}
_OF_THE_LIBRARY = {
    "abc.ABC": "ABC",
    "contextlib.ExitStack": "ExitStack",
    "contextlib.suppress": "suppress",
    "functools.update_wrapper": "update_wrapper",
    "functools.wraps": "wraps",
    "inspect.signature": "Signature",
    "json.dump": "dump",
    "json.load": "load",
    "json.loads": "loads",
    "math.inf": "INFINITY",
    "os.PathLike": "PathLike",
    "os.fsdecode": "path_as_str",
    "os.fsencode": "path_as_str",
    "os.fspath": "same",
    "os.makedirs": "makedirs",
    "os.replace": "replace",
    "os.supports_dir_fd": "NO_FUNCTIONS",
    "os.supports_fd": "NO_FUNCTIONS",
    "os.supports_follow_symlinks": "NO_FUNCTIONS",
    "sysconfig.get_path": "standard_library",
    "threading.Barrier": "Barrier",
    "threading.main_thread": "main_thread",
    "time.monotonic": "monotonic",
    "traceback.walk_stack": "walk_stack",
    "zlib.crc32": "crc32",
}
_AS_VALUES = {
    "FileExistsError": f"{LANGUAGE}.FileExists",
    "ModuleNotFoundError": "ImportError",
    "OSError": "EnvironmentError",  # `open` raises IOError.
    "PermissionError": f"{LANGUAGE}.NoPermission",
    "dict": f"{LANGUAGE}.Dict",
    "max": f"{LANGUAGE}.largest",
    "min": f"{LANGUAGE}.smallest",
    "str": f"{LANGUAGE}.as_str",
}
_IN_ISINSTANCE = {"dict": "dict", "int": f"{LANGUAGE}.Integer", "str": f"{LANGUAGE}.Text"}
# Each method is called without arguments. Keys are only ever asked for to be used as a set.
_METHODS = {"decode": f"{LANGUAGE}.decoded", "encode": f"{LANGUAGE}.encoded", "keys": "set"}


class Names(ast.NodeTransformer):
    """Replaces modules, their attributes, built-in names and a few methods."""

    def __init__(self) -> None:
        self._built_in = _AS_VALUES

    def visit_Import(self, node: ast.Import) -> ast.AST:
        """Imports a renamed module by its old name."""
        node.names = [
            ast.alias(_MODULES[each.name], each.name) if each.name in _MODULES else each
            for each in node.names
        ]
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        """Replaces a built-in name."""
        return expression(self._built_in[node.id]) if node.id in self._built_in else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """Replaces a name of the standard library."""
        if backport := _OF_THE_LIBRARY.get(ast.unparse(node)):
            return expression(f"{LIBRARY}.{backport}")
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Replaces a method's call, and the types that `isinstance` asks for."""
        function = node.func
        if isinstance(function, ast.Attribute) and function.attr in _METHODS and not node.args:
            return expression(f"{_METHODS[function.attr]}(OWNER)", OWNER=self.visit(function.value))
        if is_name(function, "OSError"):  # It is raised, and so must be the narrow class.
            node.args = list(map(self.visit, node.args))
            return node
        if not is_name(function, "isinstance"):
            return self.generic_visit(node)
        value = self.visit(node.args[0])
        self._built_in = _AS_VALUES | _IN_ISINSTANCE
        node.args = [value, self.visit(node.args[1])]
        self._built_in = _AS_VALUES
        return node
