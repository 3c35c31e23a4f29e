"""Lists the imported names that a source uses, through its aliases and scopes."""

import ast
import collections
import contextlib
import dataclasses
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from estimator_kit.scanning import guards, python2
from estimator_kit.scanning.findings import Place
from estimator_kit.scanning.sources import Source

_MOST_FRAMES = 50_000  # A long sum or chain of `elif` is a deep tree.
_IMPORT_MODULE = ["importlib", "import_module"]


class Name(NamedTuple):
    """What `import module` gives, or `from module import member`, and then its attributes."""

    module: str
    member: str = ""
    attributes: tuple[str, ...] = ()

    @property
    def parts(self) -> list[str]:
        return [*self.module.split("."), *filter(None, [self.member]), *self.attributes]

    def plus(self, attributes: Iterable[str]) -> "Name":
        return self._replace(attributes=(*self.attributes, *attributes))


Meanings = tuple[Name, ...]
"""Several where branches bind a variable differently, and none where it is no import."""
Scope = collections.ChainMap[str, Meanings]


class Use(NamedTuple):
    place: Place
    meanings: Meanings
    is_guarded: bool
    own_parts: int | None = None
    """How many of the last parts are written here rather than in an alias. None in an import."""
    keywords: tuple[str, ...] = ()


@dataclasses.dataclass
class Uses:
    names: list[Use] = dataclasses.field(default_factory=list)
    on_values: list[Use] = dataclasses.field(default_factory=list)
    """Methods of what is no import, each as the member of a module without a name."""
    unbound: list[Use] = dataclasses.field(default_factory=list)
    """Python 2's built-in functions, in the same form."""
    assigned: set[Name] = dataclasses.field(default_factory=set)
    """What the code puts into modules itself."""
    exports: dict[str, Meanings] = dataclasses.field(default_factory=dict)
    stars: list[str] = dataclasses.field(default_factory=list)
    is_script: bool = False


def collect(source: Source, inherited: dict[str, Meanings]) -> Uses:
    """`inherited` holds what its `import *` of other sources gives it."""
    reader, usual = _Reader(source, inherited), sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _MOST_FRAMES))
    try:
        for reader.cell, module in source.cells.items():
            reader.block(module.body)
        reader.finish()
    finally:
        sys.setrecursionlimit(usual)
    return reader.found


class _Reader(ast.NodeVisitor):
    """Reads statements in order, and each function after the scope around it."""

    def __init__(self, source: Source, inherited: dict[str, Meanings]) -> None:
        self.found, self.cell = Uses(exports=dict(inherited)), 0
        self._source, self._is_guarded = source, False
        self._scope = self._outside_classes = Scope(self.found.exports)
        self._outcomes: set[str] = set()
        self._functions: list[tuple[ast.AST, Scope, int, bool]] = []

    def finish(self) -> None:
        for node, outer, cell, is_guarded in self._functions:
            self.cell, self._is_guarded = cell, is_guarded
            self._scope = self._outside_classes = outer.new_child()
            self._bind_all(x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg))  # type: ignore[attr-defined]
            self.block(node.body if isinstance(node.body, list) else [node.body])  # type: ignore[attr-defined]

    def block(self, statements: Iterable[ast.AST]) -> None:
        with self._guarded(False):
            for statement in statements:
                self.visit(statement)
                if isinstance(statement, ast.If) and self._tests_a_version(statement.test):
                    self._is_guarded |= isinstance(statement.body[-1], ast.Return | ast.Continue)

    @contextlib.contextmanager
    def _guarded(self, is_so: bool) -> Iterator[None]:
        before, self._is_guarded = self._is_guarded, self._is_guarded or is_so
        yield
        self._is_guarded = before

    def _tests_a_version(self, test: ast.expr) -> bool:
        return guards.tests_a_version(test, self._outcomes)

    def _use(self, node: ast.expr | ast.stmt | ast.alias, *meanings: Name) -> Use:
        return Use(self._source.place(self.cell, node.lineno), meanings, self._is_guarded)

    def _bind_all(self, names: Iterable[str | None]) -> None:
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

    def _assign(self, targets: Iterable[ast.expr], value: ast.expr) -> None:
        pairs = [pair for each in targets for pair in _paired(each, value)]
        for target, own, meanings in [(*x, self._meanings(x[1])) for x in pairs]:
            if self._tests_a_version(own):
                self._outcomes.update(guards.variables_in(target))
            is_none = isinstance(own, ast.Constant) and own.value is None
            if not isinstance(target, ast.Name):
                self.visit(target)
            elif not (is_none and self._is_guarded and target.id in self._scope):
                self._scope[target.id] = meanings

    def _meanings(self, node: ast.expr) -> Meanings:
        if isinstance(node, ast.Attribute):
            return tuple(each.plus([node.attr]) for each in self._meanings(node.value))
        if isinstance(node, ast.IfExp):
            both = self._meanings(node.body), self._meanings(node.orelse)
            return (*both[0], *both[1]) if all(both) else ()
        if isinstance(node, ast.Call):
            return self._imported_by(node)
        return self._scope.get(node.id, ()) if isinstance(node, ast.Name) else ()

    def _imported_by(self, call: ast.Call) -> Meanings:
        match call.args:
            case [ast.Constant(str(name))] if all(map(str.isidentifier, name.split("."))):
                imports = any(x.parts == _IMPORT_MODULE for x in self._meanings(call.func))
                return (Name(name),) * imports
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

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> None:
        self.block([*getattr(node, "decorator_list", ()), *node.args.defaults])
        self.block(filter(None, node.args.kw_defaults))
        self._bind_all([getattr(node, "name", None)])
        if not isinstance(node, ast.Lambda) and guards.answers_a_test(node, self._outcomes):
            self._outcomes.add(node.name)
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
        self.found.is_script |= "__name__" in (getattr(x, "id", 0) for x in ast.walk(node.test))
        with self._guarded(self._tests_a_version(node.test)):
            self._either(*(x if isinstance(x, list) else [x] for x in (node.body, node.orelse)))

    visit_IfExp = visit_If

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        with self._guarded(False):
            for value in node.values:
                self.visit(value)
                self._is_guarded |= self._tests_a_version(value)

    def visit_Try(self, node: ast.Try) -> None:
        with self._guarded(any(guards.catches(each.type) for each in node.handlers)):
            self._either([*node.body, *node.orelse], *([each] for each in node.handlers))
        self.block(node.finalbody)

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self._bind_all([node.name])
        self.block([*filter(None, [node.type]), *node.body])

    def visit_With(self, node: ast.With) -> None:
        self.block(node.items)
        with self._guarded(any(map(guards.suppresses, node.items))):
            self.block(node.body)

    def _either(self, *branches: Iterable[ast.AST]) -> None:
        """Afterwards a variable has each branch's meaning, unless one of those is no import."""
        own, given = self._scope.maps[0], collections.defaultdict(list)
        before = dict(own)
        for branch in branches:
            self.block(branch)
            for name in [name for name, meanings in own.items() if before.get(name) != meanings]:
                given[name].append(own[name])
            own.update(before)
        for name, each in given.items():
            every = [*each, *filter(None, [before.get(name)] * (len(each) < len(branches)))]
            own[name] = tuple(dict.fromkeys(x for one in every for x in one)) if all(every) else ()


def _paired(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Takes `a, b = x, y` apart."""
    match target, value:
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            return list(zip(names, values, strict=True))
    return [(target, value)]
