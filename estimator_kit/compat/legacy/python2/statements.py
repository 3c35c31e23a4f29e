"""Rewrites the classes, functions, handlers and comprehensions whose meaning has changed."""

import ast
from typing import Any

from estimator_kit.compat.legacy.python2.file_facts import (
    SCOPES,
    assignment,
    is_name,
    placed,
    within_scope,
)
from estimator_kit.compat.legacy.python2.syntax import UNPACKED

_RENAMED_METHODS = {"next": "__next__", "__nonzero__": "__bool__"}
_EQUALS_BY_CMP = "lambda self, other: self.__cmp__(other) == 0"
_INHERITED_HASH = "lambda self: super(__class__, self).__hash__()"
_CAUGHT = "_python2_error"


class Statements(ast.NodeTransformer):
    """Rewrites what depends on a whole scope or block."""

    def visit_Module(self, node: ast.Module) -> ast.AST:
        """Keeps the variables of the module's list comprehensions."""
        _leak_variables(node)
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """Keeps `__metaclass__`, the renamed methods, and the hash of a class with `__eq__`."""
        self.generic_visit(node)
        node.body = list(map(_SeeingTheClass().visit, node.body))
        methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
        assigned = {
            target.id: each.value
            for each in node.body
            if isinstance(each, ast.Assign)
            for target in each.targets
            if isinstance(target, ast.Name)
        }
        defined = {*methods, *assigned}
        if "__metaclass__" in assigned:
            node.keywords.append(placed(ast.keyword("metaclass", assigned["__metaclass__"]), node))
        for old, new in _RENAMED_METHODS.items():
            if old in methods and new not in defined:
                node.body.append(assignment(new, ast.Name(old, ast.Load()), node))
        if "__cmp__" in defined and "__eq__" not in defined:
            node.body.append(assignment("__eq__", _parsed(_EQUALS_BY_CMP, node), node))
        if {"__eq__", "__cmp__"} & defined and "__hash__" not in defined:
            node.body.append(assignment("__hash__", _parsed(_INHERITED_HASH, node), node))
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        """Unpacks tuple parameters, and lets StopIteration end a generator."""
        _leak_variables(node)
        self.generic_visit(node)
        start = 0 if ast.get_docstring(node) is None else 1
        for parameter in node.args.args:
            if parameter.arg.startswith(UNPACKED) and parameter.annotation:
                value = ast.Name(parameter.arg, ast.Load())
                node.body.insert(start, assignment(parameter.annotation, value, node.body[0]))
                parameter.annotation = None
        if any(isinstance(each, ast.Yield) for each in within_scope(node)):
            stop = ast.ExceptHandler(ast.Name("StopIteration", ast.Load()), None, [ast.Return()])
            node.body[start:] = [placed(ast.Try(node.body[start:], [stop], [], []), node.body[-1])]
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        """Keeps the error's variable after the block, or unpacks the error into several."""
        self.generic_visit(node)
        error = ast.Name(_CAUGHT, ast.Load())
        if node.name == UNPACKED and isinstance(node.type, ast.List):
            node.type, target = node.type.elts
            is_unpacked = isinstance(target, ast.Tuple | ast.List)
            value = ast.Attribute(error, "args", ast.Load()) if is_unpacked else error
            node.body.insert(0, assignment(target, value, node))
        elif node.name:
            node.body.insert(0, assignment(node.name, error, node))
        node.name = node.name and _CAUGHT
        return node


class _SeeingTheClass(ast.NodeTransformer):
    """Lets a list comprehension in a class's body read the variables that are set above it."""

    def __init__(self) -> None:
        self._variables: set[str] = set()

    def visit(self, node: ast.AST) -> Any:
        """Turns `[a * x for x in b]` into `(lambda a: [a * x for x in b])(a)`."""
        if isinstance(node, SCOPES):
            return node
        if isinstance(node, ast.ListComp):
            read = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            names = ", ".join(sorted(read & self._variables))
            call: Any = _parsed(f"(lambda {names}: None)({names})", node)
            call.func.body = node
            return call
        self.generic_visit(node)
        if isinstance(node, ast.Assign):
            self._variables.update(x.id for x in node.targets if isinstance(x, ast.Name))
        return node


def _leak_variables(scope: ast.AST) -> None:
    """Has a list comprehension set its variable in the scope, where a later line reads it there."""
    nodes = list(within_scope(scope))
    loops = [each for each in nodes if isinstance(each, ast.comprehension)]
    # Python 3 allows no assignment within what a comprehension runs over.
    closed = {id(part) for loop in loops for part in ast.walk(loop.iter)}
    bound: set[int] = set()
    for each in nodes:
        if isinstance(each, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
            bound.update(map(id, _own_variables(each, each.generators)))
            if not isinstance(each, ast.ListComp):
                closed.update(map(id, ast.walk(each)))
    free = [x for x in nodes if isinstance(x, ast.Name) and id(x) not in bound]
    for each in nodes:
        if isinstance(each, ast.ListComp) and id(each) not in closed:
            closed.update(map(id, ast.walk(each)))
            for name in _names_set_by(each.generators):
                if _is_read_next(name, each, free):
                    _leak(name, each)


def _is_read_next(name: str, after: ast.expr, variables: list[ast.Name]) -> bool:
    end = (after.end_lineno or 0, after.end_col_offset or 0)
    later = [x for x in variables if x.id == name and (x.lineno, x.col_offset) > end]
    first = min(later, key=lambda x: (x.lineno, x.col_offset), default=None)
    return first is not None and isinstance(first.ctx, ast.Load)


def _leak(name: str, node: ast.ListComp) -> None:
    """Turns `[x for x in a]` into `[x for t in a if [x := t]]`."""
    loops = [each for each in ast.walk(node) if isinstance(each, ast.comprehension)]
    if name in _names_set_by([each for each in loops if each not in node.generators]):
        return  # A comprehension within it has the same variable, and Python 3 would refuse.
    for loop in node.generators:
        for variable in ast.walk(loop.target):
            if isinstance(variable, ast.Name) and variable.id == name:
                variable.id = f"_python2_{name}"
                setting = ast.NamedExpr(
                    ast.Name(name, ast.Store()), ast.Name(variable.id, ast.Load())
                )
                loop.ifs.insert(0, placed(ast.List([setting], ast.Load()), variable))


def _names_set_by(loops: list[ast.comprehension]) -> set[str]:
    targets = (part for loop in loops for part in ast.walk(loop.target))
    return {x.id for x in targets if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}


def _own_variables(node: ast.AST, loops: list[ast.comprehension]) -> list[ast.AST]:
    names = _names_set_by(loops)
    return [each for each in ast.walk(node) if is_name(each, *names)]


def _parsed(expression: str, at: ast.AST) -> ast.expr:
    node = ast.parse(expression, mode="eval").body
    for part in ast.walk(node):
        ast.copy_location(part, at)
    return node
