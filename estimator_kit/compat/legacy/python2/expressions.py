"""Rewrites the expressions whose meaning has changed into calls of `runtime`."""

import ast
import copy
from collections.abc import Callable
from typing import Any

from estimator_kit.compat.legacy.python2 import imports
from estimator_kit.compat.legacy.python2.file_facts import FileFacts, assignment, is_name, placed
from estimator_kit.compat.legacy.python2.runtime import (
    built_in,
    hashing,
    library,
    meeting,
    methods,
    operators,
    text,
)

_ORDERINGS: dict[type, Callable[..., Any]] = {
    ast.Lt: operators.is_less,
    ast.LtE: operators.is_at_most,
    ast.Gt: operators.is_greater,
    ast.GtE: operators.is_at_least,
}


class Expressions(ast.NodeTransformer):
    """Rewrites operators, attributes, a few calls, and dicts."""

    def __init__(self, facts: FileFacts) -> None:
        self._facts = facts
        self._divides_classically = "division" not in facts.futures

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """Keeps classic division, how `%s` shows bytes and floats, and `+` of text and bytes."""
        self.generic_visit(node)
        if isinstance(node.op, ast.Div) and self._divides_classically:
            return self._facts.call(operators.divide, node.left, node.right, at=node)
        if isinstance(node.op, ast.Mod) and not isinstance(node.right, ast.Constant):
            return self._facts.call(text.percent, node.left, node.right, at=node)
        if isinstance(node.op, ast.Add) and _is_plain_text(node.left):
            node.right = self._decoded(node.right)
        elif isinstance(node.op, ast.Add) and _is_plain_text(node.right):
            node.left = self._decoded(node.left)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.stmt]:
        """Keeps classic `/=`. A call within its target is still made only once."""
        self.generic_visit(node)
        if not (isinstance(node.op, ast.Div) and self._divides_classically):
            return node
        calls = _CallsIntoVariables()
        target = calls.visit(node.target)
        current = copy.deepcopy(target)
        current.ctx = ast.Load()
        quotient = self._facts.call(operators.divide_in_place, current, node.value, at=node)
        return [*calls.assignments, assignment(target, quotient, node)]

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        """Lets any two values be ordered, and lets bytes equal a text that is spelled out."""
        self.generic_visit(node)
        if len(node.ops) > 1:
            return node
        kind, left, right = type(node.ops[0]), node.left, node.comparators[0]
        if kind in _ORDERINGS:
            return self._facts.call(_ORDERINGS[kind], left, right, at=node)
        equals_a_text = kind in (ast.Eq, ast.NotEq) and _is_text(right)
        is_among_texts = kind in (ast.In, ast.NotIn) and _is_a_collection_of_texts(right)
        if equals_a_text or is_among_texts:
            node.left = self._decoded(left)
        elif kind not in (ast.Is, ast.IsNot) and _is_plain_text(left):
            node.comparators = [self._decoded(right)]
        return node

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        """Lets a demand such as `"1.4" <= tf.__version__` pass, which held up to 1.9."""
        by_numbers = self._by_version_numbers(node.test)
        self.generic_visit(node)
        if by_numbers:
            node.test = placed(ast.BoolOp(ast.Or(), [node.test, by_numbers]), node.test)
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        """Does the same for a test that only leads to an error."""
        by_numbers = isinstance(node.body[0], ast.Raise) and self._by_version_numbers(node.test)
        self.generic_visit(node)
        if by_numbers:
            node.test = placed(ast.BoolOp(ast.And(), [node.test, by_numbers]), node.test)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        """Looks up the attributes of objects and modules that have gone or changed."""
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            return node
        if isinstance(node.value, ast.Name):
            module = self._facts.imported_modules.get(node.value.id, node.value.id)
            if library.may_differ(imports.name_today(module), node.attr):
                return self._facts.call(library.member, node.value, node.attr, at=node)
        if node.attr in methods.NAMES:
            return self._facts.call(methods.attribute, node.value, node.attr, at=node)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Rewrites the calls of those built-in names that must otherwise stay what they are."""
        self.generic_visit(node)
        first = node.args[0] if node.args and not isinstance(node.args[0], ast.Starred) else None
        if is_name(node.func, "print") and "print_function" not in self._facts.futures:
            node.func = placed(self._facts.name_of(text.print_statement), node.func)
        elif is_name(node.func, "print"):
            node.args = [self._for_str(argument) for argument in node.args]
        elif first and is_name(node.func, "str") and len(node.args) == 1 and not node.keywords:
            node.args = [self._for_str(first)]
        elif first and is_name(node.func, "bytes") and len(node.args) == 1 and not node.keywords:
            node.args = [self._facts.call(text.for_bytes, first, at=first)]
        elif first and is_name(node.func, "eval", "exec"):
            futures = tuple(sorted(self._facts.futures))
            node.args[0] = self._facts.call(built_in.code_for, node.func, first, futures, at=first)
        elif first and is_name(node.func, "dict") and _gives_pairs(first) and not node.keywords:
            return self._facts.call(hashing.in_order, node, at=node)
        elif is_name(node.func, "dict") and _has_only_keywords(node):
            return self._facts.call(hashing.of_keywords, node, at=node)
        else:
            self._let_a_bytes_list_take_text(node)
        return node

    def visit_For(self, node: ast.For) -> ast.AST:
        """Spares a loop over `range` the list, which may be huge."""
        self.generic_visit(node)
        if isinstance(node.iter, ast.Call) and is_name(node.iter.func, "range"):
            node.iter.func = self._facts.call(built_in.lazily, node.iter.func, at=node.iter.func)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        """Puts a dict's keys in Python 2's order."""
        self.generic_visit(node)
        if len(node.keys) < 2:
            return node
        return self._facts.call(hashing.in_order, node, len(node.keys), at=node)

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        """Does the same for a comprehension."""
        return self._facts.call(hashing.in_order, self.generic_visit(node), at=node)

    def _by_version_numbers(self, test: ast.expr) -> ast.expr | None:
        """Returns a comparison of a `__version__` with a text as one of numbers, or else None."""
        if not isinstance(test, ast.Compare) or type(test.ops[0]) not in _ORDERINGS:
            return None
        sides = [test.left, *test.comparators]
        versions = [side for side in sides if getattr(side, "attr", "") == "__version__"]
        if len(versions) != 1 or sum(map(_is_text, sides)) != len(sides) - 1:
            return None
        left, *others = (self._facts.call(operators.version_numbers, x, at=x) for x in sides)
        return placed(ast.Compare(left, test.ops, list(others)), test)

    def _let_a_bytes_list_take_text(self, node: ast.Call) -> None:
        """Serves the usual ways to put a string in an Example."""
        if not isinstance(node.func, ast.Attribute):
            return
        if node.func.attr == "BytesList":
            for each in node.keywords:
                each.value = self._facts.call(text.all_encoded, each.value, at=each.value)
        elif node.func.attr in ("append", "extend") and "'bytes_list'" in ast.dump(node.func):
            node.args = [self._facts.call(text.all_encoded, x, at=x) for x in node.args]

    def _decoded(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Constant) and not isinstance(node.value, bytes):
            return node
        return self._facts.call(text.decoded, node, at=node)

    def _for_str(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Starred) or _is_text(node):
            return node
        return self._facts.call(text.for_str, node, at=node)


class _CallsIntoVariables(ast.NodeTransformer):
    """Replaces each call with a variable, and collects the statements that set those."""

    def __init__(self) -> None:
        self.assignments: list[ast.stmt] = []

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = f"_python2_value_{len(self.assignments)}"
        self.assignments.append(assignment(name, node, node))
        return placed(ast.Name(name, ast.Load()), node)


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_plain_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and meeting.is_plain_text(node.value)


def _is_a_collection_of_texts(node: ast.AST) -> bool:
    return isinstance(node, ast.List | ast.Tuple | ast.Set) and all(map(_is_text, node.elts))


def _has_only_keywords(node: ast.Call) -> bool:
    return bool(node.keywords) and not node.args and all(each.arg for each in node.keywords)


def _gives_pairs(node: ast.AST) -> bool:
    """Returns whether this is plainly a sequence, from which a dict grows key by key."""
    if isinstance(node, ast.Call):
        return is_name(node.func, "zip", "enumerate", "map")
    return isinstance(node, ast.List | ast.ListComp | ast.GeneratorExp)
