"""Recognizes the guards by which code prepares for a missing name: `try`, or a version test.

They have nothing to do with `compat.guard`, which protects a script's files.
"""

import ast
import re
from collections.abc import Collection

_CATCHING = {
    "BaseException", "Exception", "AttributeError", "ImportError", "ModuleNotFoundError",
    "NameError", "TypeError",
}  # fmt: skip
_VERSION_WORD = re.compile(
    r"(?i)^(__)?version(__|_info)?$|(^|_)(tf|tensorflow|keras|np|numpy|python|py)_?v(er(sion)?)?(_|$)"
    r"|^(Loose|Strict)Version$|parse_version|(^|_)(py|tf|python)_?[123]x?(_|$)"
    r"|^(dir\(\)|hasattr|getattr|TYPE_CHECKING)$"
)
_ALIAS = re.compile("(?i)tf_?v?[12]?")


def catches(types: ast.expr | None) -> bool:
    """Returns whether an `except` clause with these types would catch a missing name."""
    return types is None or not _CATCHING.isdisjoint(_words(types))


def suppresses(item: ast.withitem) -> bool:
    """Returns whether a `with` item, such as `suppress(ImportError)`, catches a missing name."""
    words = _words(item.context_expr)
    is_lenient = any(re.match("suppress|raises|assertRaises", word) for word in words)
    return is_lenient and not _CATCHING.isdisjoint(words)


def tests_a_version(test: ast.expr, version_flags: Collection[str]) -> bool:
    """Returns whether an expression seems to test a version, or whether a name exists.

    `version_flags` are the variables and functions that give the result of an earlier such test.
    """
    return any(word in version_flags or _VERSION_WORD.search(word) for word in _words(test))


def returns_a_version_test(
    function: ast.FunctionDef | ast.AsyncFunctionDef, version_flags: Collection[str]
) -> bool:
    """Returns whether a function does nothing but return the result of a version test."""
    body = function.body
    if ast.get_docstring(function, clean=False):
        body = body[1:]
    match body:
        case [ast.Return(ast.expr() as value)]:
            return tests_a_version(value, version_flags)
    return False


def variables_in(target: ast.expr) -> set[str]:
    """Returns the names of the variables that an assignment's target binds, but for `_`."""
    named = (x for x in ast.walk(target) if isinstance(x, ast.Name))
    return {x.id for x in named if isinstance(x.ctx, ast.Store) and x.id != "_"}


def _words(node: ast.AST) -> set[str]:
    """Returns the names and attributes in an expression.

    It leaves out the `tf1` of `tf1.layers`, which is an alias and tests nothing, but keeps the
    `tf2` of `tf2.enabled`.
    """
    words, aliases = set(), set()
    for each in ast.walk(node):
        match each:
            case ast.Attribute(ast.Name(base), attr) if _ALIAS.fullmatch(base):
                words.add(base if attr == "enabled" else attr)
                aliases.add(each.value)
            case ast.Call(ast.Name("dir")):
                words.add("dir()")
            case ast.Attribute(attr=word) | ast.Name(word) if each not in aliases:
                words.add(word)
    return words
