"""Turns Python 2's syntax into Python 3's with fissix, and keeps each statement on its lines.

Only those fixers run that mend syntax. The others guess from names what `runtime` can see for sure.
"""

import contextlib
import functools
import importlib
import pathlib
import re
import tempfile
from collections.abc import Iterator
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

UNPACKED = "_python2_tuple"
"""Starts the name of a variable that stands for a tuple of names, which `statements` unpacks."""

_CACHE = Patch(
    "fissix:CACHE_DIR",
    Scope.PYTHON2,
    "Lets fissix load where the home folder cannot be written",
    on_demand=True,
)
_FIXERS = ("except", "exec", "ne", "numliterals", "paren", "print", "raise", "repr")
_NEW_KEYWORDS = ("async", "await")
_UNICODE_ESCAPE = re.compile(r"(\\\\)|(\\[uUN])")


@functools.cache
def fissix(name: str) -> Any:
    """Returns a module of fissix, which insists on a cache folder when it first loads."""
    try:
        importlib.import_module("fissix.refactor")
    except OSError:
        with tempfile.TemporaryDirectory() as folder, _CACHE.replaced(pathlib.Path(folder)):
            importlib.import_module("fissix.refactor")
    return importlib.import_module(f"fissix.{name}")


def to_python_3(text: str, path: str, has_print_function: bool = False) -> str:
    """Returns the text in Python 3's syntax. Raises SyntaxError if it is not Python 2."""
    futures = fissix("refactor")._detect_future_features
    with _as_syntax_error(text, path):
        features = futures(text)
        tool = _tool(has_print_function or "print_function" in features)
        tree = tool.driver.parse_string(text)
    tree.future_features = features
    for node in list(tree.post_order()):
        _mend_what_no_fixer_does(node, "unicode_literals" in features)
    tool.refactor_tree(tree, path)
    return "".join(_line_for_line(tree))


@functools.cache
def _tool(has_print_function: bool) -> Any:
    fixers = [f"fissix.fixes.fix_{name}" for name in _FIXERS]
    if has_print_function:
        fixers.remove("fissix.fixes.fix_print")
    return fissix("refactor").RefactoringTool(fixers, {"print_function": has_print_function})


@contextlib.contextmanager
def _as_syntax_error(text: str, path: str) -> Iterator[None]:
    try:
        yield
    except fissix("pgen2.parse").ParseError as error:
        line, column = error.context[1]
    except fissix("pgen2.tokenize").TokenError as error:
        line, column = error.args[1]
    except IndentationError as error:
        line, column = error.lineno, 0
    else:
        return
    shown = "".join(text.split("\n")[line - 1 : line])
    raise SyntaxError("invalid syntax for Python 2", (path, line, column + 1, shown))


def _mend_what_no_fixer_does(node: Any, has_unicode_literals: bool) -> None:
    """Changes one node, where fissix has no fixer or one that would add a line."""
    token, symbols = fissix("pgen2.token"), fissix("pygram").python_symbols
    if node.type == token.STRING:
        node.value = _string(node.value, has_unicode_literals)
    elif node.type == token.NUMBER:
        node.value = node.value.rstrip("lL")  # The fixer would leave `0777L` as `0777`.
    elif node.type == token.NAME and node.value in _NEW_KEYWORDS:
        node.value += "_"
    elif node.type == symbols.typedargslist or node.type == symbols.parameters:
        for index, parameter in enumerate(node.children):
            if parameter.type == symbols.tfpdef:
                _surround(parameter, f"{UNPACKED}_{index}: ", "")
    elif node.type == symbols.lambdef:
        _unpack_in_lambda(node, symbols)
    elif node.type == symbols.except_clause and len(node.children) == 4:
        _, kinds, comma, target = node.children
        if target.type != token.NAME:
            comma.value = ","
            _surround(kinds, "[", "")
            _surround(target, "", f"] as {UNPACKED}")
            node.type = symbols.testlist  # No fixer is to touch it.


def _string(literal: str, has_unicode_literals: bool) -> str:
    """Drops the u of `ur""`, and keeps "C:\\users" from being taken for an escape."""
    prefix = literal[: len(literal) - len(literal.lstrip("uUbBrR"))].lower()
    if prefix == "ur":
        escape = r"(?<!\\)\\u([0-9a-fA-F]{4})"
        return re.sub(escape, lambda match: chr(int(match[1], 16)), literal[1:])
    if not prefix and not has_unicode_literals:
        return _UNICODE_ESCAPE.sub(lambda match: match[1] or f"\\{match[2]}", literal)
    return literal


def _unpack_in_lambda(node: Any, symbols: Any) -> None:
    """Turns `lambda (a, b): a` into `lambda t: [a for (a, b) in [t]][0]`."""
    parameters, body = node.children[1], node.children[-1]
    each_one = parameters.children if parameters.type == symbols.varargslist else [parameters]
    loops = ""
    for index, parameter in enumerate(list(each_one)):
        if parameter.type == symbols.vfpdef:
            name = f"{UNPACKED}_{index}"
            pattern = " ".join(leaf.value for leaf in parameter.leaves())
            loops += f" for {pattern} in [{name}]"
            parameter.replace(fissix("fixer_util").Name(name, parameter.prefix or " "))
    if loops:
        _surround(body, "[", f"{loops}][0]")


def _surround(node: Any, before: str, after: str) -> None:
    """Puts text on both sides of a node, where the fixers can still find the node itself."""
    pytree, name = fissix("pytree"), fissix("fixer_util").Name
    opening = name(before, node.prefix)
    group = pytree.Node(fissix("pygram").python_symbols.testlist, [opening])
    node.prefix = ""
    node.replace(group)
    group.append_child(node)
    group.append_child(name(after))


def _line_for_line(tree: Any) -> Iterator[str]:
    """Yields the tree's text, with the line breaks that a fixer has dropped, and without tabs.

    Python 2 took a tab for up to eight spaces, and Python 3 refuses a mix of the two.
    """
    token = fissix("pgen2.token")
    line, indentation = 1, ""
    is_at_a_start = True
    for leaf in tree.leaves():
        if is_at_a_start and leaf.type in (token.INDENT, token.DEDENT):
            indentation += leaf.prefix + leaf.value
            continue
        prefix = indentation + leaf.prefix
        piece = (prefix.expandtabs(8) if is_at_a_start else prefix) + leaf.value
        indentation, is_at_a_start = "", leaf.type == token.NEWLINE
        if is_at_a_start:
            dropped_breaks = leaf.lineno - line - prefix.count("\n")
            piece += "\n" * dropped_breaks
        line += piece.count("\n")
        yield piece
