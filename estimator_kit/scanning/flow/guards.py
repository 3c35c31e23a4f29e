"""Recognizes the guards by which code prepares for a missing name: `try`, or a version test.

They have nothing to do with `compat.guard`, which protects a script's files.
"""

import ast
import re
from collections.abc import Collection

IMPORT_ERROR, ATTRIBUTE_ERROR = "ImportError", "AttributeError"
NAME_ERROR, TYPE_ERROR = "NameError", "TypeError"
_ALL_ERRORS = frozenset({IMPORT_ERROR, ATTRIBUTE_ERROR, NAME_ERROR, TYPE_ERROR})
_LONGEST_TRIAL = 3
_VERSION_WORD = re.compile(
    r"(?i)^(__)?version(__|_info)$|(^|_)(tf|tensorflow|keras|np|numpy|python|py)_?v(er(sion)?)?(_|$)"
    r"|^(Loose|Strict)Version$|parse_version|(^|_)(py|tf|python)_?[123]x?(_|$)|^(dir\(\)|VERSION)$"
)
_ALIAS = re.compile("(?i)tf_?v?[12]?")


def errors_in(types: ast.expr | None) -> frozenset[str]:
    """Returns which of a missing name's errors an `except` clause with these types catches."""
    words = {"Exception"} if types is None else _words(types)
    if words & {"Exception", "BaseException"}:
        return _ALL_ERRORS
    if "ModuleNotFoundError" in words:
        words.add(IMPORT_ERROR)
    return _ALL_ERRORS & words


def survived_by(statement: ast.Try) -> frozenset[str]:
    """Returns the errors of a missing name after which a `try` statement carries on.

    A handler of every error around a long block only reports that the work has failed, so it
    counts for imports alone.
    """
    size = sum(isinstance(x, ast.stmt) for each in statement.body for x in ast.walk(each))
    survived: set[str] = set()
    for handler in reversed(statement.handlers):  # The first that fits is the one that runs.
        errors = errors_in(handler.type)
        if ends_the_program(handler.body[-1]):
            survived -= errors
        elif errors == _ALL_ERRORS and size > _LONGEST_TRIAL:
            survived.add(IMPORT_ERROR)
        else:
            survived |= errors
    return frozenset(survived)


def suppressed_by(item: ast.withitem) -> frozenset[str]:
    """Returns the errors that a `with` item, such as `suppress(ImportError)`, catches."""
    if any(re.match("suppress|raises|assertRaises", word) for word in _words(item.context_expr)):
        return errors_in(item.context_expr)
    return frozenset()


def ends_the_program(statement: ast.AST) -> bool:
    """Returns whether a statement is a `raise`, or a call such as `sys.exit(1)`."""
    match statement:
        case ast.Raise():
            return True
        case ast.Expr(ast.Call(ast.Name(word) | ast.Attribute(ast.Name("sys" | "os"), word))):
            return word in ("exit", "_exit", "quit")
    return False


def only_names_things(statement: ast.stmt) -> bool:
    """Returns whether a statement can fail only for want of a name, as an import can."""
    if isinstance(statement, ast.Assign | ast.Expr):
        value = statement.value
        while isinstance(value, ast.Attribute):
            value = value.value
        return isinstance(value, ast.Name | ast.Constant)
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.Pass)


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
