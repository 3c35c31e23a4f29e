"""Tells whether code is prepared for a name to be missing."""

import ast
import re
from collections.abc import Collection

_CATCHING = {
    "BaseException", "Exception", "AttributeError", "ImportError", "ModuleNotFoundError",
    "NameError", "TypeError",
}  # fmt: skip
_OF_A_VERSION = re.compile(
    r"(?i)^(__)?version(__|_info)?$|(^|_)(tf|tensorflow|keras|np|numpy|python|py)_?v(er(sion)?)?(_|$)"
    r"|^(Loose|Strict)Version$|parse_version|(^|_)(py|tf|python)_?[123]x?(_|$)"
    r"|^(dir\(\)|hasattr|getattr|TYPE_CHECKING)$"
)
_ALIAS = re.compile("(?i)tf_?v?[12]?")


def catches(types: ast.expr | None) -> bool:
    """Takes what follows `except`."""
    return types is None or not _CATCHING.isdisjoint(_words(types))


def suppresses(item: ast.withitem) -> bool:
    words = _words(item.context_expr)
    is_lenient = any(re.match("suppress|raises|assertRaises", word) for word in words)
    return is_lenient and not _CATCHING.isdisjoint(words)


def tests_a_version(test: ast.expr, outcomes: Collection[str]) -> bool:
    """`outcomes` are the variables that hold what an earlier such test found."""
    return any(word in outcomes or _OF_A_VERSION.search(word) for word in _words(test))


def answers_a_test(
    function: ast.FunctionDef | ast.AsyncFunctionDef, outcomes: Collection[str]
) -> bool:
    """Whether it does nothing but return what a version test finds."""
    match function.body[bool(ast.get_docstring(function, clean=False)) :]:
        case [ast.Return(ast.expr() as value)]:
            return tests_a_version(value, outcomes)
    return False


def variables_in(target: ast.expr) -> set[str]:
    named = (x for x in ast.walk(target) if isinstance(x, ast.Name))
    return {x.id for x in named if isinstance(x.ctx, ast.Store) and x.id != "_"}


def _words(node: ast.AST) -> set[str]:
    """Leaves out the `tf1` of `tf1.layers`, which is an alias and tests nothing."""
    words, idle = set(), set()
    for each in ast.walk(node):
        match each:
            case ast.Attribute(ast.Name(base), attr) if _ALIAS.fullmatch(base):
                words.add(base if attr == "enabled" else attr)
                idle.add(each.value)
            case ast.Call(ast.Name("dir")):
                words.add("dir()")
            case ast.Attribute(attr=word) | ast.Name(word) if each not in idle:
                words.add(word)
    return words
