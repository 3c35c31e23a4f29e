"""Finds the code that Python 3 parses, and that then fails or means something else than in 2."""

import ast
import re
from collections.abc import Collection, Iterator

from estimator_kit.scanning.flow import values
from estimator_kit.scanning.flow.values import Scope
from estimator_kit.scanning.names import Idiom

NODES = (
    ast.AugAssign, ast.BinOp, ast.Call, ast.ClassDef, ast.Dict, ast.Expr, ast.For, ast.ListComp,
    ast.Name, ast.Subscript,
)  # fmt: skip
"""The nodes at which there may be an idiom."""

BUILTINS = {
    "apply": "function(*arguments)", "basestring": "str", "buffer": "memoryview",
    "cmp": "(a > b) - (a < b)", "execfile": "runpy.run_path", "file": "open",
    "intern": "sys.intern", "long": "int", "raw_input": "input", "reduce": "functools.reduce",
    "reload": "importlib.reload", "StandardError": "Exception", "unichr": "chr", "unicode": "str",
    "xrange": "range",
}  # fmt: skip
METHODS = {
    "has_key": "`in`", "iteritems": "items", "iterkeys": "keys", "itervalues": "values",
    "viewitems": "items", "viewkeys": "keys", "viewvalues": "values", "xreadlines": "the file",
}  # fmt: skip
_SPECIAL_METHODS = {
    "__cmp__": "__lt__", "__div__": "__truediv__", "__nonzero__": "__bool__", "next": "__next__",
}  # fmt: skip
_ITERATORS = ("filter", "map", "zip")
_VIEWS = ("items", "keys", "values")
ALWAYS_NOTED = {*BUILTINS, *METHODS, *_ITERATORS}
"""The doubtful idioms that are worth a note even if nothing else shows Python 2."""
_METHODS_OF_A_LIST = ("append", "extend", "insert", "pop", "remove", "reverse", "sort")
# For each function that wants a sequence, the lazy results that it does not take for one.
_NOT_TAKEN = {
    "len": _ITERATORS, "reversed": _ITERATORS, "array": _ITERATORS + _VIEWS,
    "asarray": _ITERATORS + _VIEWS, "choice": _ITERATORS + _VIEWS, "sample": _ITERATORS,
    "mean": _ITERATORS + _VIEWS, "concatenate": _ITERATORS + _VIEWS,
    "constant": _ITERATORS + _VIEWS, "convert_to_tensor": _ITERATORS + _VIEWS,
    "shuffle": (*_ITERATORS, *_VIEWS, "range"), "dump": ("items", "keys", "range"),
    "dumps": ("items", "keys", "range"),
}  # fmt: skip
# An Operation's `values()` and a DataFrame's `keys()` are sequences to this day.
_NO_DICT = re.compile(
    r"(?i)((\b|_)ops?(\[.*\])?|operation.*)\.values\(\)$|(df|frame)\w*\.keys\(\)$"
)
_TAKERS_OF_SEQUENCES = ("numpy", "random", "tensorflow")
_CONSUMERS = ("list", "tuple", "set", "dict", "sum", "min", "max", "sorted")
_DIVISION = "`/` of two integers gave an integer in Python 2, and gives a float now."


def origin_of(node: ast.expr, scope: Scope) -> ast.expr:
    """Returns the expression that a variable was last given, or else the node itself."""
    match node:
        case ast.Name(variable):
            binding = scope.get(variable)
        case ast.Attribute(ast.Name("self"), attribute):
            binding = scope.get(f"self.{attribute}")
        case _:
            return node
    return binding.origin if binding and binding.origin else node


class Finder:
    """Finds the idioms in one file, as its nodes are shown in the order in which they run."""

    def __init__(self, futures: Collection[str]) -> None:
        self._has_old_division = "division" not in futures
        self._consumed: set[ast.expr] = set()
        self._scope = Scope()

    def at(self, node: ast.AST, scope: Scope) -> Iterator[Idiom]:
        """Yields the idioms at one node."""
        self._scope = scope
        match node:
            case ast.Name(name, ast.Load()):
                yield from self._builtin(name)
            case ast.Call(ast.Name(name)):
                yield from self._builtin(name)
                yield from self._call_of_a_function(node)
            case ast.Call(ast.Attribute(owner, method)):
                yield from self._call_of_a_method(node, owner, method)
                yield from self._call_of_a_function(node)
            case ast.Subscript(whole, index, context):
                harmless = ["range"] if isinstance(context, ast.Load) else []
                if not _is_a_position(index):
                    harmless.append("values")  # That of HParams gives a dict.
                yield from self._as_a_list(whole, harmless)
                if isinstance(index, ast.Slice):
                    yield from self._as_integers([index.lower, index.upper, index.step])
                elif any(map(_is_len, ast.walk(origin_of(index, scope)))):
                    yield from self._as_integers([index])
            case ast.BinOp(left, op, right) | ast.AugAssign(left, op, right):
                yield from self._arithmetic(left, op, right)
            case ast.Expr(ast.Call() as call) if self._lazy_kind(call) == "map":
                problem = "map(...) ran at once in Python 2. Now it does nothing until it is read."
                yield Idiom("map", problem, "Write a loop.")
            case ast.For(iter=items) | ast.ListComp(generators=[ast.comprehension(iter=items), *_]):
                yield from self._consume(items)
            case ast.Dict(values=items):
                for kind in set(map(self._lazy_kind, items)) & {"filter", "map"}:
                    yield _read_once(kind)
            case ast.ClassDef():
                yield from _in_class(node)

    def _builtin(self, name: str) -> Iterator[Idiom]:
        if name in BUILTINS and name not in self._scope:
            yield Idiom(name, f"{name} is Python 2's.", f"Use {BUILTINS[name]}.")

    def _lazy_kind(self, node: ast.expr) -> str:
        """Returns the name of the call that made a value, if Python 2 made a list there."""
        match origin_of(node, self._scope):
            case ast.Call(ast.Name(name)) if name in (*_ITERATORS, "range"):
                return "" if name in self._scope else name
            case ast.Call(ast.Attribute(_, name), [], []) if name in _VIEWS:
                return name
        return ""

    def _as_a_list(self, node: ast.expr, harmless: Collection[str] = ()) -> Iterator[Idiom]:
        kind, origin = self._lazy_kind(node), origin_of(node, self._scope)
        if kind and kind not in harmless and not _NO_DICT.search(ast.unparse(origin)):
            problem = f"{kind}(...) gave a list in Python 2, and the code uses its result as one."
            yield Idiom(kind, problem, "Put list(...) around it.", line=origin.lineno)

    def _as_integers(self, nodes: list[ast.expr | None]) -> Iterator[Idiom]:
        if self._has_old_division and any(x and self._is_a_quotient(x) for x in nodes):
            yield Idiom("/", f"{_DIVISION} This needs an integer.", "Write `//`.")

    def _is_a_quotient(self, node: ast.expr, may_look_up: bool = True) -> bool:
        origin = origin_of(node, self._scope) if may_look_up else node
        match origin:
            case ast.BinOp(op=ast.Div()):
                return True
            case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
                return any(
                    self._is_a_quotient(x, origin is node and may_look_up) for x in (left, right)
                )
        return False

    def _arithmetic(self, left: ast.expr, op: ast.operator, right: ast.expr) -> Iterator[Idiom]:
        for one, other in ((left, right), (right, left)):
            is_list = isinstance(origin_of(other, self._scope), ast.List | ast.ListComp)
            if isinstance(op, ast.Add) and (is_list or self._lazy_kind(other)):
                is_extending = one is right and not isinstance(
                    getattr(left, "ctx", ast.Load()), ast.Load
                )
                if not is_extending:
                    yield from self._as_a_list(one)
            elif isinstance(op, ast.Mult) and isinstance(other, ast.List):
                yield from self._as_integers([one] if isinstance(one, ast.BinOp) else [])
        if isinstance(op, ast.Div) and self._has_old_division:
            kinds = {self._number_kind(left), self._number_kind(right)}
            if int in kinds and float not in kinds:
                yield Idiom("/", _DIVISION, "Write `//` if both are integers.", is_proof=False)

    def _number_kind(self, node: ast.expr) -> type | None:
        match origin_of(node, self._scope):
            case ast.Constant(int() | float() as number):
                return type(number)
            case ast.Call(ast.Name("len" | "int")):
                return int
            case ast.Call(ast.Name("float")):
                return float
            case ast.BinOp() as whole:
                numbers = (x.value for x in ast.walk(whole) if isinstance(x, ast.Constant))
                return float if any(isinstance(x, float) for x in numbers) else None
        return None

    def _call_of_a_function(self, call: ast.Call) -> Iterator[Idiom]:
        library, name = self._called_name(call)
        first = call.args[0] if call.args else None
        if name == "sorted" and (len(call.args) > 1 or "cmp" in _keywords(call)):
            yield _COMPARISON
        if name == "range" and not library:
            yield from self._as_integers([*call.args])
        match library, name, call.args:
            case ("pickle" | "cPickle", "load", [file]) | (
                "pickle" | "cPickle",
                "dump",
                [_, file, *_],
            ):
                yield from self._as_binary(file)
        if library == "tensorflow" and name not in (*_NOT_TAKEN, "control_dependencies"):
            for each in (*call.args, *(keyword.value for keyword in call.keywords)):
                yield from self._as_a_list(each, (*_VIEWS, "range", "zip"))
        if first is None:
            return
        is_known = library in _TAKERS_OF_SEQUENCES or name in ("len", "reversed")
        is_checked = library == "json" or (is_known and not name.startswith("dump"))
        if is_checked and self._lazy_kind(first) in _NOT_TAKEN.get(name, ()):
            yield from self._as_a_list(first)
        if name in _CONSUMERS and not library:
            yield from self._consume(first)

    def _called_name(self, call: ast.Call) -> tuple[str, str]:
        """Returns a call's library, which is "" for a built-in function, and its last name."""
        if meanings := values.meanings_of(call.func, self._scope):
            return meanings[0].parts[0], meanings[0].parts[-1]
        is_builtin = isinstance(call.func, ast.Name) and call.func.id not in self._scope
        return "", ast.unparse(call.func) if is_builtin else ""

    def _consume(self, node: ast.expr) -> Iterator[Idiom]:
        kind, origin = self._lazy_kind(node), origin_of(node, self._scope)
        if kind in _ITERATORS and origin is not node:
            if origin in self._consumed:
                yield _read_once(kind)
            self._consumed.add(origin)

    def _as_binary(self, file: ast.expr) -> Iterator[Idiom]:
        match origin_of(file, self._scope):
            case ast.Call(ast.Name("open"), [_] | [_, ast.Constant("r" | "w")], []):
                problem = "A pickle's file is opened as text, which only Python 2 took."
                yield Idiom("pickle", problem, "Add b to the mode.")

    def _call_of_a_method(self, call: ast.Call, owner: ast.expr, method: str) -> Iterator[Idiom]:
        origin = origin_of(owner, self._scope)
        if method in _METHODS_OF_A_LIST:
            yield from self._as_a_list(owner)
        if method == "sort" and "cmp" in _keywords(call):
            yield _COMPARISON
        elif method in METHODS and not values.meanings_of(owner, self._scope):
            is_dict = isinstance(origin, ast.Dict | ast.DictComp) or _calls(origin, "dict")
            problem = f"{'A dict has' if is_dict else 'If this is a dict, it has'} no {method} now."
            yield Idiom(method, problem, f"Use {METHODS[method]}.", is_proof=is_dict)
        elif method == "next" and not call.args:
            is_iterator = isinstance(origin, ast.GeneratorExp) or _calls(origin, "iter", "open")
            problem = "Python's own iterators have no method next now."
            yield Idiom("next", problem, "Call next(...).", is_proof=is_iterator)
        elif method == "decode" and not values.meanings_of(owner, self._scope):
            is_text = isinstance(origin, ast.Constant) and isinstance(origin.value, str)
            if is_text or any(isinstance(x, ast.Constant) for x in call.args):
                problem = "Python 2's str had the method decode, and Python 3's has not."
                yield Idiom("decode", problem, "Leave it out if this is a str.", is_proof=is_text)


_COMPARISON = Idiom(
    "cmp=", "Python 3 sorts by no function of two arguments.", "Pass key=functools.cmp_to_key(...)."
)


def _read_once(kind: str) -> Idiom:
    problem = f"{kind}(...) gave a list in Python 2. Now a second reading finds it empty."
    return Idiom(kind, problem, "Put list(...) around it.", is_proof=False)


def _is_a_position(index: ast.expr) -> bool:
    """Returns whether an index is a slice or a number, and so no key of a dict."""
    number = index.operand if isinstance(index, ast.UnaryOp) else index
    return isinstance(index, ast.Slice) or isinstance(getattr(number, "value", None), int)


def _in_class(node: ast.ClassDef) -> Iterator[Idiom]:
    """Yields the special names that Python 3 passes over in silence."""
    names = {x.name for x in node.body if isinstance(x, ast.FunctionDef)}
    targets = (x for each in node.body if isinstance(each, ast.Assign) for x in each.targets)
    names |= {x.id for x in targets if isinstance(x, ast.Name)}
    for old, new in _SPECIAL_METHODS.items():
        if old in names and new not in names and (old != "next" or "__iter__" in names):
            yield Idiom(old, f"Python 3 does not call {old}.", f"Define {new}.", is_proof=False)
    if "__metaclass__" in names:
        edit = "Write class Name(metaclass=...)."
        yield Idiom("__metaclass__", "Python 3 ignores __metaclass__.", edit, is_proof=False)


def _keywords(call: ast.Call) -> list[str | None]:
    return [each.arg for each in call.keywords]


def _calls(node: ast.AST, *names: str) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names


def _is_len(node: ast.AST) -> bool:
    return _calls(node, "len")
