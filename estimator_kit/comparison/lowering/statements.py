"""Turns the statements that Python 2.7 lacks into its own."""

import ast
from typing import Any

from estimator_kit.comparison.lowering.templates import LANGUAGE, expression, statements
from estimator_kit.compat.legacy.python2.file_facts import is_name, within_scope

_DELEGATION = f"""_delegation = {LANGUAGE}.Delegation(ITERABLE)
for _item in _delegation:
    _delegation.sent = yield _item"""


class Statements(ast.NodeTransformer):
    """Lowers annotations, classes, functions, generators and assignments with a star."""

    def __init__(self, has_backports: bool) -> None:
        self._has_backports = has_backports
        self._classes: list[str] = []

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        """Drops the imports that serve annotations."""
        if node.module == "typing" and self._has_backports:
            names = " = ".join(alias.name for alias in node.names)
            return statements(f"{names} = {LANGUAGE}.Annotation()")
        return None if node.module in ("__future__", "typing") else node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """Gives a class `object` for a base, and a NamedTuple its fields."""
        if any(is_name(base, "NamedTuple") for base in node.bases):
            fields = [each for each in node.body if isinstance(each, ast.AnnAssign)]
            assert not any(field.value for field in fields), f"{node.name} has defaults."
            names = [ast.unparse(field.target) for field in fields]
            base = f"__import__('collections').namedtuple({node.name!r}, {names})"
            node.bases = [expression(base)]
        node.bases = node.bases or [expression("object")]
        self._classes.append(node.name)
        self.generic_visit(node)
        self._classes.pop()
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Lowers a function's signature, `super()`, `nonlocal`, and a generator's result."""
        node.returns = None
        _take_keywords_by_hand(node)
        _share_through_lists(node)
        nodes = list(within_scope(node))
        for each in nodes:
            if isinstance(each, ast.Call) and is_name(each.func, "super") and not each.args:
                each.args = [expression(self._classes[-1]), expression(node.args.args[0].arg)]
        if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes):
            _ResultByError().generic_visit(node)
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        """Drops a parameter's annotation."""
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        """Drops a variable's annotation."""
        return self.visit(ast.Assign([node.target], node.value)) if node.value else ast.Pass()

    def visit_Assign(self, node: ast.Assign) -> Any:
        """Lowers `a, *b = c` and `a = yield from b`."""
        targets = getattr(node.targets[0], "elts", [])
        before: list[ast.stmt] = []
        if isinstance(node.value, ast.YieldFrom):
            before = statements(_DELEGATION, ITERABLE=node.value.value)
            node.value = expression("_delegation.result")
        for index, target in enumerate(targets):
            if isinstance(target, ast.Starred):
                targets[index] = target.value
                call = f"{LANGUAGE}.unpacked(VALUES, {index}, {len(targets) - index - 1})"
                node.value = expression(call, VALUES=node.value)
        return [*before, self.generic_visit(node)]

    def visit_Expr(self, node: ast.Expr) -> Any:
        """Lowers `yield from` as a statement of its own."""
        if isinstance(node.value, ast.YieldFrom):
            return statements(_DELEGATION, ITERABLE=node.value.value)
        return self.generic_visit(node)

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        """Drops the cause."""
        node.cause = None
        return self.generic_visit(node)


class _ResultByError(ast.NodeTransformer):
    """Has a generator give its result in a StopIteration, where `Delegation` finds it."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node

    def visit_Return(self, node: ast.Return) -> Any:
        return statements("raise StopIteration(RESULT)", RESULT=node.value) if node.value else node


def _take_keywords_by_hand(node: ast.FunctionDef) -> None:
    """Has a function take its keyword-only parameters out of `**kwargs`."""
    signature = node.args
    if not signature.kwonlyargs:
        return
    signature.kwarg = signature.kwarg or ast.arg("_keywords")
    for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
        assert default, f"{node.name} requires the keyword {parameter.arg}."
        taking = f"{parameter.arg} = {signature.kwarg.arg}.pop({parameter.arg!r}, DEFAULT)"
        node.body[:0] = statements(taking, DEFAULT=default)
    signature.kwonlyargs, signature.kw_defaults = [], []


def _share_through_lists(node: ast.FunctionDef) -> None:
    """Keeps each variable that an inner function declares `nonlocal` in a list of one item."""
    declarations = (each for each in ast.walk(node) if isinstance(each, ast.Nonlocal))
    names = sorted({name for each in declarations for name in each.names})

    class IntoLists(ast.NodeTransformer):
        def visit_Nonlocal(self, _: ast.Nonlocal) -> None:
            return None

        def visit_Name(self, variable: ast.Name) -> ast.AST:
            return expression(f"{variable.id}[0]") if variable.id in names else variable

    IntoLists().generic_visit(node)
    node.body[:0] = statements("\n".join(f"{name} = [None]" for name in names))
