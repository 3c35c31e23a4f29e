"""Works out the arguments that a `setup.py` gives to `setup()`, without running it.

It follows variables, sums, `append` and the script's own functions. A value that only running the
script could tell is None, and such a part of a text is UNKNOWN.
"""

import ast
import re
import warnings
from collections.abc import Iterable
from typing import Any

UNKNOWN = "\0"

_MOST_CALLS = 200


def parse(text: str) -> ast.Module:
    """Parses a script, even with Python 2's `print`, `exec` and `except`. Raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except SyntaxError:
            text = re.sub(r"(?m)^([ \t]*)(?:print|exec)[ \t]+(?:>>)?(?=[^(\s])", r"\1", text)
            return ast.parse(re.sub(r"(?m)^([ \t]*except .*),[ \t]*\w+:", r"\1:", text))


def arguments(script: ast.Module) -> dict[str, Any]:
    """Returns the keywords of the script's call of `setup`, as lists, dicts and texts."""
    reader = _Reader()
    reader.block(script.body, {})
    return reader.arguments


class _Reader:
    """Goes through statements in order, taking every branch. The last assignment stands."""

    def __init__(self) -> None:
        self.arguments: dict[str, Any] = {}
        self._calls = 0

    def block(self, statements: Iterable[ast.stmt], variables: dict[str, Any]) -> None:
        """Applies statements to `variables`. What a function returns is put under `return`."""
        for statement in statements:
            match statement:
                case ast.Assign([target, *_], value) | ast.AnnAssign(
                    target, _, ast.expr() as value
                ):
                    self._assign(target, self._value(value, variables), variables)
                case ast.AugAssign(target, ast.Add(), value):
                    total = _sum(self._value(target, variables), self._value(value, variables))
                    self._assign(target, total, variables)
                case ast.Expr(value):
                    self._value(value, variables)
                case ast.Return(ast.expr() as value):
                    variables["return"] = self._value(value, variables)
                case ast.FunctionDef(name):
                    variables[name] = statement
                case ast.If(_, body, otherwise):
                    self.block([*body, *otherwise], variables)
                case ast.Try(body) | ast.With(_, body):
                    self.block(body, variables)
                case ast.For(_, _, body):
                    self.block(body, variables)

    def _assign(self, target: ast.expr, value: Any, variables: dict[str, Any]) -> None:
        if isinstance(target, ast.Name):
            variables[target.id] = value
        elif isinstance(target, ast.Subscript):
            owner, key = self._value(target.value, variables), self._value(target.slice, variables)
            if isinstance(owner, dict) and isinstance(key, str):
                owner[key] = value

    def _value(self, node: ast.expr, variables: dict[str, Any]) -> Any:
        def value_of(part: ast.expr) -> Any:
            return self._value(part, variables)

        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name):
                return variables.get(name)
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return _flat([value_of(each) for each in items])
            case ast.Starred(inner) | ast.FormattedValue(inner) | ast.IfExp(_, _, inner):
                return value_of(inner)
            case ast.Dict(keys, values):
                pairs = [(value_of(k), value_of(v)) for k, v in zip(keys, values, strict=True) if k]
                return {key: value for key, value in pairs if isinstance(key, str)}
            case ast.Subscript(owner, key):
                table, name = value_of(owner), value_of(key)
                return (
                    table.get(name) if isinstance(table, dict) and isinstance(name, str) else None
                )
            case ast.BinOp(left, ast.Add(), right):
                return _sum(value_of(left), value_of(right))
            case ast.BinOp(ast.Constant(str(pattern)), ast.Mod()):
                return pattern.partition("%")[0] + UNKNOWN
            case ast.JoinedStr(parts):
                return "".join(_as_text(value_of(each)) for each in parts)
            case ast.ListComp(ast.Name(), [ast.comprehension(ast.Name(), source)]):
                return value_of(source)
            case ast.Call():
                return self._call(node, variables)
        return None

    def _call(self, call: ast.Call, variables: dict[str, Any]) -> Any:
        given = [self._value(each, variables) for each in call.args]
        keywords = {}
        for keyword in call.keywords:
            value = self._value(keyword.value, variables)
            if keyword.arg:
                keywords[keyword.arg] = value
            elif isinstance(value, dict):
                keywords.update(value)
        match call.func:
            case ast.Name(name) if isinstance(variables.get(name), ast.FunctionDef):
                return self._call_own(variables[name], given, keywords, variables)
            case ast.Name("setup") | ast.Attribute(_, "setup"):
                self.arguments.update(keywords)
            case ast.Name("dict"):
                return keywords
            case ast.Name("list" | "tuple" | "set" | "sorted") if given:
                return given[0]
            case ast.Attribute(owner, method):
                return _call_method(self._value(owner, variables), method, given, keywords)
        return None

    def _call_own(
        self,
        function: ast.FunctionDef,
        given: list[Any],
        keywords: dict[str, Any],
        variables: dict[str, Any],
    ) -> Any:
        self._calls += 1
        if self._calls > _MOST_CALLS:  # As every branch is taken, a recursion would never end.
            return None
        names = [each.arg for each in function.args.args]
        inner = variables | dict.fromkeys([*names, "return", function.name])
        inner |= dict(zip(names, given, strict=False)) | keywords
        self.block(function.body, inner)
        return inner["return"]


def _call_method(owner: Any, method: str, given: list[Any], keywords: dict[str, Any]) -> Any:
    if isinstance(owner, list) and method in ("append", "extend", "insert"):
        owner.extend(_flat(given[-1:]))
    elif isinstance(owner, dict) and method == "update":
        owner.update(given[0] if given and isinstance(given[0], dict) else keywords)
    elif isinstance(owner, str) and method == "format":
        return owner.partition("{")[0] + UNKNOWN
    elif isinstance(owner, str) and method == "split" and not given:
        return owner.split()
    elif isinstance(owner, str) and method in ("split", "splitlines", "strip"):
        return owner  # A text of several lines is as good as a list of them.
    return None


def _sum(left: Any, right: Any) -> Any:
    if isinstance(left, list) or isinstance(right, list):
        return _flat([left, right])
    if isinstance(left, str) or isinstance(right, str):
        return _as_text(left) + _as_text(right)
    return None


def _flat(values: list[Any]) -> list[Any]:
    return [x for value in values for x in (value if isinstance(value, list) else [value])]


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else UNKNOWN
