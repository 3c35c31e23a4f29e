"""Compiles a file, or the text of an `eval`, with Python 2's syntax and meaning."""

import ast
import functools
import io
import re
import sys
import tokenize
import warnings
from types import CodeType
from typing import Any

from estimator_kit.compat.legacy.python2 import introspection, syntax
from estimator_kit.compat.legacy.python2.expressions import Expressions
from estimator_kit.compat.legacy.python2.file_facts import FileFacts, futures_in
from estimator_kit.compat.legacy.python2.imports import Imports
from estimator_kit.compat.legacy.python2.runtime import built_in
from estimator_kit.compat.legacy.python2.statements import Statements

_ONLY_IN_PYTHON_3 = (
    ast.AnnAssign, ast.AsyncFunctionDef, ast.JoinedStr, ast.MatMult, ast.Match, ast.NamedExpr,
    ast.Nonlocal, ast.YieldFrom,
)  # fmt: skip


def compile_file(source: bytes, path: str, is_in_a_package: bool) -> CodeType:
    """Returns a file's code. One that Python 2 could not have run is compiled as it is."""
    text = _decoded(source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of escapes such as "\\d", which Python 2 took in silence.
        parsed = _parse(text, path, "exec")
        if parsed is None:
            return compile(source, path, "exec", dont_inherit=True)
        new_text, tree = parsed
        facts = FileFacts(tree, path if is_in_a_package else None)
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        _rewrite(facts, tree)
        _add_prelude(tree, facts, sorted(names & built_in.BY_NAME.keys()))
        _drop_columns_of_changed_lines(tree, text, new_text)
        code = compile(tree, path, "exec", dont_inherit=True)
    introspection.converted_files[path] = introspection.ConvertedFile(
        io.StringIO(new_text).readlines(), functools.partial(_rewrite, facts)
    )
    return code


def compile_text(text: str, mode: str, futures: tuple[str, ...]) -> CodeType:
    """Returns the code for `eval` or `exec`, under the `__future__` imports of their caller."""
    text = text.strip() if mode == "eval" else text
    parsed = _parse(f"{text}\n", "<string>", mode, futures)
    if parsed is None:
        return compile(text, "<string>", mode, dont_inherit=True)
    tree = parsed[1]
    facts = FileFacts(tree, None, has_prelude=False)
    facts.futures.update(futures)
    _rewrite(facts, tree)
    return compile(tree, "<string>", mode, dont_inherit=True)


def _decoded(source: bytes) -> str:
    """Returns a file's text. Python 2 let a comment hold bytes that are not of its encoding."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    except SyntaxError:
        encoding = "utf-8"
    text = re.sub(r"\r\n?", "\n", source.decode(encoding, "replace"))
    return text if text.endswith("\n") else f"{text}\n"


def _parse(
    text: str, path: str, mode: str, futures: tuple[str, ...] = ()
) -> tuple[str, Any] | None:
    """Returns the text in Python 3's syntax and its tree, or None if it is Python 3's alone."""
    try:
        tree = ast.parse(text, path, mode)
    except SyntaxError:
        tree = None
    if tree and any(map(is_only_in_python_3, ast.walk(tree))):
        return None
    if tree and ("print_function" in {*futures, *futures_in(tree)} or not _prints(tree)):
        return text, tree
    try:
        new_text = syntax.to_python_3(text, path, "print_function" in futures)
    except SyntaxError:
        if tree:  # As for `print(x, end="")`.
            return None
        raise
    return new_text, ast.parse(new_text, path, mode)


def is_only_in_python_3(node: ast.AST) -> bool:
    """Returns whether a node is of a syntax that Python 2 did not have."""
    has_annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
    return bool(
        isinstance(node, _ONLY_IN_PYTHON_3)
        or has_annotation
        or (isinstance(node, ast.arguments) and (node.kwonlyargs or node.posonlyargs))
        or (isinstance(node, ast.Raise) and node.cause)
        or (isinstance(node, ast.ClassDef) and node.keywords)
    )


def _prints(tree: ast.AST) -> bool:
    return any(isinstance(node, ast.Name) and node.id == "print" for node in ast.walk(tree))


def _rewrite(facts: FileFacts, tree: ast.AST) -> ast.AST:
    for stage in (Statements(), Expressions(facts), Imports(facts)):
        tree = stage.visit(tree)
    return ast.fix_missing_locations(tree)


def _add_prelude(tree: ast.AST, facts: FileFacts, built_in_names: list[str]) -> None:
    """Imports the helpers and Python 2's built-in functions, below the `__future__` imports."""
    assert isinstance(tree, ast.Module)
    lines = [f"from {module} import {name} as {alias}" for alias, (module, name) in facts.helpers]
    for name in built_in_names:
        lines.append(f"from {built_in.__name__} import BY_NAME as __python2_built_in__")
        lines.append(f"{name} = __python2_built_in__[{name!r}]")
    prelude = ast.parse("; ".join(dict.fromkeys(lines))).body
    start = 0 if ast.get_docstring(tree) is None else 1
    for index, statement in enumerate(tree.body):
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            start = index + 1
    tree.body[start:start] = prelude


def _drop_columns_of_changed_lines(tree: ast.AST, text: str, new_text: str) -> None:
    """Keeps a traceback from underlining the wrong part of a line."""
    if sys.version_info < (3, 11) or text == new_text:
        return
    pairs = zip(text.split("\n"), new_text.split("\n"), strict=False)
    changed = {number for number, (old, new) in enumerate(pairs, 1) if old != new}
    for node in ast.walk(tree):
        if {getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)} & changed:
            vars(node).update(col_offset=-1, end_col_offset=-1)
