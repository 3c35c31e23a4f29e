"""Evaluates tests of versions and of what is installed, without running any of the user's code.

It knows a few operators, built-in functions and methods of strings. Anything else is unknown.
"""

import ast
import collections
import operator
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol

from packaging.version import Version

from estimator_kit.scanning.names import Meanings, Name

UNKNOWN: Any = object()
_DEEPEST_CALL = 4

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge, ast.Is: operator.is_, ast.IsNot: operator.is_not,
    ast.In: lambda one, many: one in many, ast.NotIn: lambda one, many: one not in many,
    ast.Not: operator.not_, ast.USub: operator.neg, ast.Add: operator.add,
    ast.Mult: lambda one, other: float(one) * float(other),
}  # fmt: skip
_BUILTINS: dict[str, Callable[..., Any]] = {
    "bool": bool, "float": float, "int": int, "len": len, "list": tuple, "str": str, "tuple": tuple,
    "map": lambda function, items: tuple(map(function, items)),
}  # fmt: skip
_METHODS_OF_TEXT = {
    "endswith", "find", "isdigit", "join", "lower", "partition", "replace", "rsplit", "split",
    "startswith", "strip",
}  # fmt: skip
_FIELDS = {"major", "minor", "micro", "release"}


class _Version(Version):
    """A version that can also be compared with a text, as distutils' could."""

    def __lt__(self, other: Any) -> bool:
        return super().__lt__(Version(str(other)))

    def __le__(self, other: Any) -> bool:
        return super().__le__(Version(str(other)))

    def __gt__(self, other: Any) -> bool:
        return not self <= other

    def __ge__(self, other: Any) -> bool:
        return not self < other


# The code would run on this Python and this machine.
_OF_THIS_PYTHON = {
    "sys.version": sys.version, "sys.version_info": sys.version_info, "sys.platform": sys.platform,
    "sys.hexversion": sys.hexversion, "os.name": os.name, "platform.system": platform.system,
    "platform.python_version": platform.python_version, "six.PY2": False, "six.PY3": True,
    "platform.python_version_tuple": platform.python_version_tuple, "typing.TYPE_CHECKING": False,
}  # fmt: skip
_VERSION_PARSER = re.compile(
    r"(distutils|packaging|pkg_resources)\.(.*\.)?(\w*Version|parse(_version)?)"
)
_ENVIRONMENT = {"os.environ": os.environ, "os.environ.get": os.getenv, "os.getenv": os.getenv}


class Surroundings(Protocol):
    """What a file's imports would find."""

    def public_names(self, module: str) -> Iterable[str]:
        """Returns what `from module import *` gives, if the module is the project's."""

    def value(self, name: Name) -> Any:
        """Returns a name's value, or UNKNOWN."""

    def exists(self, name: Name) -> bool | None:
        """Returns whether a name resolves, or None if that is not known."""


class Binding(NamedTuple):
    """What is known of a variable."""

    meanings: Meanings = ()
    value: Any = UNKNOWN
    is_fact: bool = False
    """Whether the value follows from the installation. A mere constant may be changed later."""
    origin: ast.expr | None = None
    """The expression that was assigned to it."""


Scope = collections.ChainMap[str, Binding]


class Function(NamedTuple):
    """The value of a variable that holds one of the project's functions."""

    node: ast.FunctionDef | ast.AsyncFunctionDef
    scope: Scope
    surroundings: Surroundings


class _UnknownError(Exception):
    """The value cannot be told."""


def meanings_of(node: ast.expr, scope: Scope) -> Meanings:
    """Returns the imported names that an expression may stand for."""
    match node:
        case ast.Name(variable) if variable in scope:
            return scope[variable].meanings
        case ast.Attribute(owner, attribute):
            return tuple(each.plus([attribute]) for each in meanings_of(owner, scope))
        case ast.Call(function, [ast.Constant(str(name))]) if is_a_module_name(name):
            is_import = "importlib.import_module" in dotted(meanings_of(function, scope))
            return (Name(name),) if is_import else ()
    return ()


def dotted(meanings: Meanings) -> list[str]:
    """Returns each name in full."""
    return [".".join(each.parts) for each in meanings]


def is_a_module_name(text: str) -> bool:
    """Returns whether a text could follow the word `import`."""
    return all(part.isidentifier() for part in text.split("."))


class Evaluation:
    """Evaluates an expression, and notes what its value rests on."""

    def __init__(
        self, scope: Scope, surroundings: Surroundings, with_environment: bool = False
    ) -> None:
        self.used_a_fact = False
        """Whether a version or the like went into the value."""
        self.met_the_environment = False
        self.looked_for_a_name = False
        """Whether it asks if a module has a name, as by `hasattr`."""
        self._scope, self._surroundings = scope, surroundings
        self._with_environment = with_environment
        self._depth = 0

    def of(self, node: ast.expr) -> Any:
        """Returns an expression's value, or UNKNOWN."""
        try:
            return self._value(node)
        except (_UnknownError, TypeError, ValueError, LookupError, AttributeError, OverflowError):
            return UNKNOWN

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case None:
                return None
            case ast.Constant(value):
                return value
            case ast.Name() | ast.Attribute():
                return self._named(node)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return tuple(map(self._value, items))
            case ast.Subscript(whole, index):
                return self._value(whole)[self._value(index)]
            case ast.Slice(lower, upper, step):
                return slice(*map(self._value, (lower, upper, step)))
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self._value(operand))
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._value(left), self._value(right))
            case ast.Compare():
                return self._compared(node)
            case ast.BoolOp():
                return self._combined(node)
            case ast.IfExp(test, if_true, if_false):
                return self._value(if_true if self._value(test) else if_false)
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return tuple(self._looped(item, loop))
            case ast.Call(keywords=[]):
                return self._called(node)
        raise _UnknownError

    def _named(self, node: ast.Name | ast.Attribute) -> Any:
        if isinstance(node, ast.Name):
            if node.id not in self._scope:
                return _BUILTINS[node.id]
            binding = self._scope[node.id]
            if binding.value is not UNKNOWN:
                self.used_a_fact |= binding.is_fact
                return binding.value
        found = [self._imported(each) for each in meanings_of(node, self._scope)]
        if found and found[0] is not UNKNOWN and found.count(found[0]) == len(found):
            return found[0]
        if isinstance(node, ast.Attribute) and node.attr in _FIELDS:
            return getattr(self._value(node.value), node.attr)
        if isinstance(node, ast.Attribute) and node.attr in _METHODS_OF_TEXT:
            text = self._value(node.value)
            if isinstance(text, str):
                return getattr(text, node.attr)
        raise _UnknownError

    def _imported(self, name: Name) -> Any:
        (full,) = dotted((name,))
        if full in _ENVIRONMENT:
            self.met_the_environment = True
            return _ENVIRONMENT[full] if self._with_environment else UNKNOWN
        if _VERSION_PARSER.fullmatch(full):
            return _Version
        value = _OF_THIS_PYTHON[full] if full in _OF_THIS_PYTHON else self._surroundings.value(name)
        self.used_a_fact |= value is not UNKNOWN and not isinstance(value, Function)
        return value

    def _compared(self, node: ast.Compare) -> bool:
        match node:
            case ast.Compare(
                word, [ast.In() | ast.NotIn() as op], [ast.Call(ast.Name("dir"), [x])]
            ):
                return self._has(x, self._value(word)) == isinstance(op, ast.In)
        sides = [self._value(each) for each in (node.left, *node.comparators)]
        pairs = zip(node.ops, sides, sides[1:], strict=False)
        return all(_OPERATORS[type(op)](left, right) for op, left, right in pairs)

    def _combined(self, node: ast.BoolOp) -> Any:
        """Evaluates `and` or `or`. One operand that settles it is enough."""
        settling = isinstance(node.op, ast.Or)
        found = []
        for operand in node.values:
            found.append(self.of(operand))
            if found[-1] is not UNKNOWN and bool(found[-1]) == settling:
                return settling if UNKNOWN in found else found[-1]
        if UNKNOWN in found:
            raise _UnknownError
        return found[-1]

    def _looped(self, item: ast.expr, loop: ast.comprehension) -> Iterator[Any]:
        outer = self._scope
        try:
            for each in self._value(loop.iter):
                self._scope = outer.new_child()
                self._bind(loop.target, each)
                if all(map(self._value, loop.ifs)):
                    yield self._value(item)
        finally:
            self._scope = outer

    def _called(self, call: ast.Call) -> Any:
        match call:
            case ast.Call(ast.Name("hasattr"), [owner, word]):
                return self._has(owner, self._value(word))
            case ast.Call(ast.Name("getattr"), [owner, word, default]):
                if self._has(owner, self._value(word)):
                    return self._value(ast.Attribute(owner, self._value(word), ast.Load()))
                return self._value(default)
        function = self._value(call.func)
        arguments = [self._value(each) for each in call.args]
        if isinstance(function, Function):
            return self._run(function, arguments)
        result = function(*arguments)
        return tuple(result) if isinstance(result, list) else result

    def _has(self, owner: ast.expr, word: str) -> bool:
        names = [each.plus([word]) for each in meanings_of(owner, self._scope)]
        self.looked_for_a_name |= bool(names)
        answers = {self._surroundings.exists(name) for name in names}
        if answers not in ({True}, {False}):
            raise _UnknownError
        self.used_a_fact = True
        return True in answers

    def _run(self, function: Function, arguments: list[Any]) -> Any:
        """Evaluates a call of a function that only assigns, tests and returns."""
        if function.node.decorator_list or self._depth == _DEEPEST_CALL:
            raise _UnknownError
        outer = self._scope, self._surroundings, self._depth
        self._scope, self._surroundings = function.scope.new_child(), function.surroundings
        self._depth += 1
        try:
            for parameter, value in zip(function.node.args.args, arguments, strict=True):
                self._scope[parameter.arg] = Binding(value=value)
            return self._returned_by(function.node.body)
        finally:
            self._scope, self._surroundings, self._depth = outer

    def _returned_by(self, statements: list[ast.stmt]) -> Any:
        for index, statement in enumerate(statements):
            match statement:
                case ast.Return(value):
                    return self._value(value)
                case ast.If(test, if_true, if_false):
                    taken = if_true if self._value(test) else if_false
                    return self._returned_by([*taken, *statements[index + 1 :]])
                case ast.Assign([target], value):
                    self._bind(target, self._value(value))
                case ast.Import([alias]):
                    self._scope[alias.asname or alias.name] = Binding((Name(alias.name),))
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    raise _UnknownError
        return None

    def _bind(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._scope[target.id] = Binding(value=value)
        elif isinstance(target, ast.Tuple):
            for each, item in zip(target.elts, value, strict=True):
                self._bind(each, item)
        else:
            raise _UnknownError
