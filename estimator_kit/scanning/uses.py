"""Lists the imported names that a file uses, following its aliases and scopes."""

# ruff: noqa: D102  (Each `visit_` method is named for the node that it reads.)

import ast
import collections
import contextlib
import re
import sys
from collections.abc import Iterable, Iterator

from estimator_kit.scanning.flow import guards, values
from estimator_kit.scanning.flow.branches import BranchReader, Context
from estimator_kit.scanning.flow.values import UNKNOWN, Binding, Evaluation, Scope, Surroundings
from estimator_kit.scanning.names import (
    MAIN,
    TOP_LEVEL,
    Arguments,
    Definition,
    Meanings,
    Name,
    Reach,
    Use,
    Uses,
)
from estimator_kit.scanning.python2 import idioms
from estimator_kit.scanning.sources import ParsedFile

_MOST_FRAMES = 50_000  # A long sum or chain of `elif` is a deep tree.
# These decorators wrap a function. Any other may also enter it in a registry.
_PASSIVE = re.compile(
    r"(^|\.)((static|class|abstract)method|property|setter|function|\w*contextmanager|\w*cache"
    r"|add_arg_scope|deprecated\w*|\w+_export|custom_gradient|dataclass|\w+_method)(\(.*)?$"
)

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@contextlib.contextmanager
def _deep_recursion() -> Iterator[None]:
    usual_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual_limit, _MOST_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual_limit)


class Reader(BranchReader):
    """Reads statements in order, and each function after the scope around it."""

    def __init__(self, source: ParsedFile, surroundings: Surroundings) -> None:
        super().__init__(source, surroundings)
        self.globals = self.scope
        """The global variables that are bound so far."""
        self._outside_classes = self.scope  # What a function that is defined here can see.
        self._class = ""
        self._functions: collections.deque[tuple[_Function, Scope, Context]] = collections.deque()
        self._idioms = idioms.Finder(source.futures)

    @_deep_recursion()
    def read_top_level(self) -> None:
        """Reads what an import of the file runs, and so finds its global variables."""
        for cell, module in self._source.cells.items():
            self.context = Context(cell)
            self.block(module.body)

    @_deep_recursion()
    def read_functions(self) -> Uses:
        """Reads the bodies of the functions that are still unread, and returns all it has found."""
        while self._functions:
            node, outer, self.context = self._functions.popleft()
            self.scope = self._outside_classes = outer.new_child()
            parameters = (x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg))
            self.scope.update(dict.fromkeys(parameters, Binding()))
            self.block(node.body if isinstance(node.body, list) else [node.body])
        return self.found

    def visit(self, node: ast.AST) -> None:
        if isinstance(node, idioms.NODES):
            for idiom in self._idioms.at(node, self.scope):
                error = guards.NAME_ERROR if isinstance(node, ast.Name) else guards.TYPE_ERROR
                use = self._use(node, error, Name("", idiom.name))
                if idiom.line and not self.context.cell:  # It may be in another cell.
                    use = use._replace(place=use.place._replace(line=idiom.line))
                self.found.idioms.append((use, idiom))
                if isinstance(node, ast.Name):
                    self._trials.append((use, error))
        elif isinstance(node, ast.JoinedStr | ast.AnnAssign | ast.Nonlocal | ast.YieldFrom):
            self.found.is_python3 = True
        super().visit(node)

    def _record(self, use: Use, error: str) -> None:
        self.found.names.append(use)
        self._trials.append((use, error))

    def _record_import(self, node: ast.AST, name: Name) -> None:
        self._record(self._use(node, guards.IMPORT_ERROR, name), guards.IMPORT_ERROR)

    def _mention(self, word: str, is_called: bool = False) -> None:
        reach = self.context.reach if is_called else min(self.context.reach, Reach.POSSIBLE)
        words = self.found.mentions.setdefault(self.context.part, {})
        words[word] = max(reach, words.get(word, reach))

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self._record_import(alias, Name(alias.name))
            bound = alias.name if alias.asname else alias.name.partition(".")[0]
            self.scope[alias.asname or bound] = Binding((Name(bound),))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        module = "." * node.level + (node.module or "")
        for alias in node.names:
            name = Name(module, alias.name.strip("*"))
            self._record_import(alias, name)
            if name.member:
                self.scope[alias.asname or alias.name] = Binding((name,))
                continue
            self.found.stars.append(module)
            for member in self._surroundings.public_names(module):
                self.scope[member] = Binding((Name(module, member),))

    def visit_Assign(self, node: ast.Assign) -> None:
        if getattr(node.targets[0], "id", "") != "__all__":  # Its strings call nothing.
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
        bindings = [self._binding(value) for _, value in pairs]
        for (target, value), binding in zip(pairs, bindings, strict=True):
            if not binding.is_fact and self._tests_a_version(value):
                self._version_flags.update(guards.variables_in(target))
            self._bind(target, binding)

    def _binding(self, node: ast.expr) -> Binding:
        evaluation = Evaluation(self.scope, self._surroundings)
        value = evaluation.of(node)
        is_fact = value is not UNKNOWN and evaluation.used_a_fact
        return Binding(self._meanings(node), value, is_fact, node)

    def _bind(self, target: ast.expr, binding: Binding) -> None:
        self.visit(target)
        match target, binding.value:
            case ast.Name(name), value:
                is_constant = name.isupper() and isinstance(value, str | tuple)
                if name in self._source.changing_globals or not (binding.is_fact or is_constant):
                    binding = Binding(binding.meanings, origin=binding.origin)
                self.scope[name] = binding
            case ast.Attribute(ast.Name("self"), name), _:
                self.scope[f"self.{name}"] = Binding(origin=binding.origin)
            case ast.Tuple(items), tuple(parts) if binding.is_fact and len(items) == len(parts):
                for item, part in zip(items, parts, strict=True):
                    self._bind(item, Binding(value=part, is_fact=True))

    def _meanings(self, node: ast.expr) -> Meanings:
        if not isinstance(node, ast.IfExp):
            return values.meanings_of(node, self.scope)
        sides = zip((node.body, node.orelse), self._odds(node.test), strict=False)
        found = [self._meanings(side) for side, reach in sides if reach != Reach.NEVER]
        return tuple(name for each in found for name in each) if all(found) else ()

    def visit_Constant(self, node: ast.Constant) -> None:
        if isinstance(node.value, str) and node.value.isidentifier():
            self._mention(f".{node.value}")
            self._mention(f"'{node.value}'")

    def visit_Name(self, node: ast.Name) -> None:
        if isinstance(node.ctx, ast.Load):
            self._read(node, None)
        else:
            self.scope[node.id] = Binding()

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.ctx, ast.Load):
            self._read(node, None)
        else:
            self.found.assigned.update(self._meanings(node))
            self.visit(node.value)

    def visit_Call(self, node: ast.Call) -> None:
        plain = [each for each in node.args if not isinstance(each, ast.Starred)]
        keywords = tuple(each.arg for each in node.keywords if each.arg)
        are_all_known = len(plain) + len(keywords) == len(node.args) + len(node.keywords)
        self._read(node.func, Arguments(len(plain), keywords, are_all_known))
        match node:
            case ast.Call(ast.Name("getattr" | "hasattr"), [_, ast.Constant(), *_]):
                self.block(node.args[1:])  # The string names what it wants of its first argument.
                if not isinstance(node.args[0], ast.Name):
                    self.visit(node.args[0])
                return
            case ast.Call(ast.Name("getattr"), [_, _, *_]):
                self._mention("getattr()")
            case ast.Call(ast.Name("__import__") | ast.Attribute(attr="import_module"), [name, *_]):
                if isinstance(name, ast.Constant) and values.is_a_module_name(str(name.value)):
                    self._record_import(node, Name(str(name.value)))
                else:
                    self.found.computed_imports.append(self._use(node, guards.IMPORT_ERROR))
        self.block([*node.args, *(each.value for each in node.keywords)])

    def _read(self, node: ast.expr, arguments: Arguments | None) -> None:
        """Records the use of a variable, or of a chain of attributes such as `tf.nn.relu`."""
        base, written = node, 0
        while isinstance(base, ast.Attribute):
            self._mention(f".{base.attr}")
            base, written = base.value, written + 1
        if meanings := self._meanings(node):
            use = self._use(node, guards.ATTRIBUTE_ERROR, *meanings)
            is_caught = use.is_caught or (
                bool(arguments) and guards.TYPE_ERROR in self.context.caught
            )
            use = use._replace(own_parts=written, arguments=arguments, is_caught=is_caught)
            self._record(use, guards.ATTRIBUTE_ERROR)
        elif isinstance(node, ast.Attribute):
            self._read_on_a_value(node, arguments)
        if not isinstance(base, ast.Name):
            self.visit(base)
        elif not meanings:
            self._mention(base.id, is_called=arguments is not None)

    def _read_on_a_value(self, node: ast.Attribute, arguments: Arguments | None) -> None:
        use = self._use(node, guards.ATTRIBUTE_ERROR, Name("", node.attr))
        use = use._replace(place=use.place._replace(line=node.end_lineno or node.lineno))
        self.found.on_values.append(use)
        maker = idioms.origin_of(node.value, self.scope)
        if arguments and isinstance(maker, ast.Call):
            classes = [x for x in self._meanings(maker.func) if x.parts[-1][:1].isupper()]
            with_self = arguments._replace(positional=arguments.positional + 1)
            if classes:
                methods = tuple(each.plus([node.attr]) for each in classes)
                call = use._replace(meanings=methods, own_parts=1, arguments=with_self)
                self.found.on_instances.append(call)

    def visit_FunctionDef(self, node: _Function) -> None:
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        defaults = [x for x in defaults if not isinstance(x, ast.Constant)]  # As `name="Adam"`.
        self.block([*getattr(node, "decorator_list", ()), *defaults])
        # An inner function counts with the one around it. No `try` here covers its calls.
        reach = min(self.context.reach, Reach.POSSIBLE)
        context = Context(self.context.cell, self.context.part, reach)
        if not isinstance(node, ast.Lambda):
            function = values.Function(node, self._outside_classes, self._surroundings)
            self.scope[node.name] = Binding(value=function)
            self.found.is_python3 |= any(x.annotation for x in node.args.args) or bool(node.returns)
            if guards.returns_a_version_test(node, self._version_flags):
                self._version_flags.add(node.name)
            if part := self._define(node, Definition(_is_registered(node))):
                context = context._replace(part=part, reach=self.context.reach)
        self._functions.append((node, self._outside_classes, context))

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, definition: Definition
    ) -> str:
        """Makes a definition a part of the file, and returns its name. An inner one has none."""
        if self.context.part not in (TOP_LEVEL, MAIN):
            return ""
        part = f"{self._class}.{node.name}" if self._class else node.name
        self.found.definitions[part] = definition
        return part

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        has_bases = any(ast.unparse(each) != "object" for each in node.bases)
        part = self._define(
            node, Definition(_is_registered(node) or bool(node.keywords), has_bases)
        )
        self.block([*node.decorator_list, *node.keywords])
        # The bases must exist at once, but their methods run only if this class is used.
        mentions, self.found.mentions = self.found.mentions, {}
        start = len(self.found.names)
        self.block(node.bases)
        of_bases, self.found.mentions = self.found.mentions, mentions
        owner = part or self.context.part
        mentions.setdefault(owner, {}).update(*of_bases.values())
        for index, use in enumerate(self.found.names[start:], start):
            self.found.names[index] = use._replace(base_of=owner)
        outer, outer_class = self.scope, self._class
        self.scope, self._class = outer.new_child(), part
        self.block(node.body)
        self.scope, self._class = outer, outer_class
        self.scope[node.name] = Binding()

    def visit_ListComp(
        self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
    ) -> None:
        outer, self.scope = self.scope, self.scope.new_child()
        for each in node.generators:
            self.block([each.iter, each.target, *each.ifs])
        self.block([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self.scope = outer

    visit_SetComp = visit_GeneratorExp = visit_DictComp = visit_ListComp


def _is_registered(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    return not all(_PASSIVE.search(ast.unparse(each)) for each in node.decorator_list)


def _paired(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Takes `a, b = x, y` apart."""
    match target, value:
        case ast.Tuple(names), ast.Tuple(items) if len(names) == len(items):
            return list(zip(names, items, strict=True))
    return [(target, value)]
