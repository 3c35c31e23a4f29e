"""Lists the imported names that a file uses, following its aliases and scopes."""

import ast
import collections
import contextlib
import sys
from collections.abc import Iterable, Iterator

from estimator_kit.scanning import guards, python2
from estimator_kit.scanning.names import Meanings, Name, Use, Uses
from estimator_kit.scanning.sources import ParsedFile

_MOST_FRAMES = 50_000  # A long sum or chain of `elif` is a deep tree.
_IMPORT_MODULE = ["importlib", "import_module"]


_Scope = collections.ChainMap[str, Meanings]
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def collect(source: ParsedFile, inherited: dict[str, Meanings]) -> Uses:
    """Returns a file's uses. `inherited` holds what its `import *` of other files gives it."""
    reader = _Reader(source, inherited)
    usual_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual_limit, _MOST_FRAMES))
    try:
        for cell, module in source.cells.items():
            reader.cell = cell
            reader.block(module.body)
        reader.read_functions()
    finally:
        sys.setrecursionlimit(usual_limit)
    return reader.found


class _Reader(ast.NodeVisitor):
    """Reads statements in order, and each function after the scope around it."""

    def __init__(self, source: ParsedFile, inherited: dict[str, Meanings]) -> None:
        self.found = Uses(exports=dict(inherited))
        self.cell = 0
        self._source = source
        self._is_guarded = False
        self._scope = _Scope(self.found.exports)
        self._outside_classes = self._scope  # What a function that is defined here can see.
        self._version_flags: set[str] = set()
        self._functions: list[tuple[_Function, _Scope, int, bool]] = []

    def read_functions(self) -> None:
        """Reads the bodies of the functions met so far, and of those that it meets in them."""
        for node, outer, cell, is_guarded in self._functions:
            self.cell, self._is_guarded = cell, is_guarded
            self._scope = self._outside_classes = outer.new_child()
            self._bind_all(x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg))
            self.block(_as_list(node.body))

    def block(self, statements: Iterable[ast.AST]) -> None:
        """Visits statements. A version test that returns or continues guards those after it."""
        with self._guarded(False):
            for statement in statements:
                self.visit(statement)
                if isinstance(statement, ast.If) and self._tests_a_version(statement.test):
                    self._is_guarded |= isinstance(statement.body[-1], ast.Return | ast.Continue)

    @contextlib.contextmanager
    def _guarded(self, adds_a_guard: bool) -> Iterator[None]:
        """Keeps an outer guard in force, and ends any that is added here or within the block."""
        before = self._is_guarded
        self._is_guarded = before or adds_a_guard
        yield
        self._is_guarded = before

    def _tests_a_version(self, test: ast.expr) -> bool:
        return guards.tests_a_version(test, self._version_flags)

    def _use(self, node: ast.expr | ast.stmt | ast.alias, *meanings: Name) -> Use:
        return Use(self._source.place(self.cell, node.lineno), meanings, self._is_guarded)

    def _bind_all(self, names: Iterable[str | None]) -> None:
        """Records that these variables now hold values that come from no import."""
        self._scope.update(dict.fromkeys(filter(None, names), ()))

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.found.names.append(self._use(alias, Name(alias.name)))
            bound = alias.name if alias.asname else alias.name.partition(".")[0]
            self._scope[alias.asname or bound] = (Name(bound),)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            name = Name(module, alias.name.strip("*"))
            self.found.names.append(self._use(alias, name))
            if name.member:
                self._scope[alias.asname or alias.name] = (name,)
            else:
                self.found.stars.append(module)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.visit(node.value)
        self._assign(node.targets, node.value)

    def visit_AnnAssign(self, node: ast.AnnAssign | ast.NamedExpr) -> None:
        self.block(filter(None, [getattr(node, "annotation", None), node.value]))
        if node.value:
            self._assign([node.target], node.value)

    visit_NamedExpr = visit_AnnAssign

    def _assign(self, targets: Iterable[ast.expr], whole_value: ast.expr) -> None:
        pairs = [pair for each in targets for pair in _paired(each, whole_value)]
        # All values are read before any is bound, as in `a, b = b, a`.
        all_meanings = [self._meanings(value) for _, value in pairs]
        for (target, value), meanings in zip(pairs, all_meanings, strict=True):
            if self._tests_a_version(value):
                self._version_flags.update(guards.variables_in(target))
            if not isinstance(target, ast.Name):
                self.visit(target)
                continue
            # After `except ImportError: module = None`, the variable still means the module.
            is_none = isinstance(value, ast.Constant) and value.value is None
            if not (is_none and self._is_guarded and target.id in self._scope):
                self._scope[target.id] = meanings

    def _meanings(self, node: ast.expr) -> Meanings:
        if isinstance(node, ast.Attribute):
            return tuple(each.plus([node.attr]) for each in self._meanings(node.value))
        if isinstance(node, ast.IfExp):
            if_true, if_false = self._meanings(node.body), self._meanings(node.orelse)
            return (*if_true, *if_false) if if_true and if_false else ()
        if isinstance(node, ast.Call):
            return self._imported_by(node)
        return self._scope.get(node.id, ()) if isinstance(node, ast.Name) else ()

    def _imported_by(self, call: ast.Call) -> Meanings:
        """Returns the module that a call of `importlib.import_module` names by a constant."""
        match call.args:
            case [ast.Constant(str(name))] if all(map(str.isidentifier, name.split("."))):
                if any(x.parts == _IMPORT_MODULE for x in self._meanings(call.func)):
                    return (Name(name),)
        return ()

    def visit_Name(self, node: ast.Name) -> None:
        if not isinstance(node.ctx, ast.Load):
            self._bind_all([node.id])
        elif node.id in python2.BUILTINS and node.id not in self._scope:
            self.found.unbound.append(self._use(node, Name("", node.id)))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.ctx, ast.Load):
            self._read(node, ())
        else:
            self.found.assigned.update(self._meanings(node))
            self.visit(node.value)

    def visit_Call(self, node: ast.Call) -> None:
        self._read(node.func, tuple(each.arg for each in node.keywords if each.arg))
        self.found.names += [self._use(node, each) for each in self._imported_by(node)]
        self.block([*node.args, *(each.value for each in node.keywords)])

    def _read(self, node: ast.expr, keywords: tuple[str, ...]) -> None:
        """Records the use of a chain of attributes, such as `tf.nn.relu`, or of a called name."""
        base, written = node, 0
        while isinstance(base, ast.Attribute):
            base, written = base.value, written + 1
        if meanings := self._meanings(node):
            use = self._use(node, *meanings)
            self.found.names.append(use._replace(own_parts=written, keywords=keywords))
        elif isinstance(node, ast.Attribute):
            place = self._source.place(self.cell, node.end_lineno)
            self.found.on_values.append(Use(place, (Name("", node.attr),), self._is_guarded))
        self.visit(base)

    def visit_FunctionDef(self, node: _Function) -> None:
        self.block([*getattr(node, "decorator_list", ()), *node.args.defaults])
        self.block(filter(None, node.args.kw_defaults))
        self._bind_all([getattr(node, "name", None)])
        if not isinstance(node, ast.Lambda) and guards.returns_a_version_test(
            node, self._version_flags
        ):
            self._version_flags.add(node.name)
        self._functions.append((node, self._outside_classes, self.cell, self._is_guarded))

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        self.block([*node.decorator_list, *node.bases, *node.keywords])
        outer, self._scope = self._scope, self._scope.new_child()
        self.block(node.body)
        self._scope = outer
        self._bind_all([node.name])

    def visit_ListComp(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> None:
        outer, self._scope = self._scope, self._scope.new_child()
        for each in node.generators:
            self.block([each.iter, each.target, *each.ifs])
        self.block([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._scope = outer

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp

    def visit_For(self, node: ast.For) -> None:
        self.block([node.iter, node.target, *node.body, *node.orelse])

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self.visit(node.test)
        if any(isinstance(x, ast.Name) and x.id == "__name__" for x in ast.walk(node.test)):
            self.found.is_script = True
        with self._guarded(self._tests_a_version(node.test)):
            self._visit_branches(_as_list(node.body), _as_list(node.orelse))

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        with self._guarded(False):
            for value in node.values:
                self.visit(value)
                self._is_guarded |= self._tests_a_version(value)

    def visit_Try(self, node: ast.Try) -> None:
        with self._guarded(any(guards.catches(each.type) for each in node.handlers)):
            self._visit_branches([*node.body, *node.orelse], *([each] for each in node.handlers))
        self.block(node.finalbody)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self._bind_all([node.name])
        self.block([*filter(None, [node.type]), *node.body])

    def visit_With(self, node: ast.With) -> None:
        self.block(node.items)
        with self._guarded(any(map(guards.suppresses, node.items))):
            self.block(node.body)

    def _visit_branches(self, *branches: Iterable[ast.AST]) -> None:
        """Visits alternatives, of which only one runs.

        Afterwards a variable has the meanings from all of them, or none if one gave it no import.
        """
        variables = self._scope.maps[0]
        before = dict(variables)
        rebound = collections.defaultdict(list)
        for branch in branches:
            self.block(branch)
            for name, meanings in variables.items():
                if before.get(name) != meanings:
                    rebound[name].append(meanings)
            variables.update(before)
        for name, alternatives in rebound.items():
            if len(alternatives) < len(branches) and before.get(name):
                alternatives.append(before[name])
            if all(alternatives):
                variables[name] = tuple(dict.fromkeys(x for each in alternatives for x in each))
            else:
                variables[name] = ()


def _as_list(body: list[ast.stmt] | ast.expr) -> Iterable[ast.AST]:
    """Returns a statement's body as it is, and an expression's as a list of one."""
    return body if isinstance(body, list) else [body]


def _paired(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Takes `a, b = x, y` apart."""
    match target, value:
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            return list(zip(names, values, strict=True))
    return [(target, value)]
