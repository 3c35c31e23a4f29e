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
    r"|^(hasattr|getattr|TYPE_CHECKING)$"
)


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


def _words(node: ast.AST) -> set[str]:
    named = (x for x in ast.walk(node) if isinstance(x, ast.Name | ast.Attribute))
    return {x.id if isinstance(x, ast.Name) else x.attr for x in named}
