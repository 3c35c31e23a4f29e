"""Turns the expressions that Python 2.7 lacks, or that mean something else there, into its own."""

import ast
import functools
from collections.abc import Sequence

from estimator_kit.comparison.lowering.templates import LANGUAGE, expression


class Expressions(ast.NodeTransformer):
    """Lowers f-strings, stars, comprehensions and `@`, and keeps the order of dicts."""

    def __init__(self, has_backports: bool) -> None:
        self._has_backports = has_backports

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        """Turns an f-string into a call of `format`."""
        template, values = "", []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                conversion = f"!{chr(part.conversion)}" if part.conversion > 0 else ""
                spec = f":{ast.unparse(part.format_spec)[2:-1]}" if part.format_spec else ""
                template += f"{{{conversion}{spec}}}"
                value = self.visit(part.value)
                if self._has_backports:
                    value = expression(f"{LANGUAGE}.encoded(VALUE)", VALUE=value)
                values.append(value)
            elif isinstance(part, ast.Constant):
                template += str(part.value).replace("{", "{{").replace("}", "}}")
        return ast.Call(expression(f"{template!r}.format"), values, [])

    def visit_List(self, node: ast.List) -> ast.AST:
        """Lowers `[*a, b]`."""
        return self._display(node, "list")

    def visit_Set(self, node: ast.Set) -> ast.AST:
        """Lowers `{*a, b}`."""
        return self._display(node, "set")

    def visit_Tuple(self, node: ast.Tuple) -> ast.AST:
        """Lowers `(*a, b)`."""
        return self._display(node, "tuple")

    def visit_Call(self, node: ast.Call) -> ast.AST:
        """Leaves a call with at most one `*` and one `**`, each after its plain arguments."""
        self.generic_visit(node)
        if _has_a_star(node.args[:-1]):
            node.args = [ast.Starred(_joined(node.args), ast.Load())]
        mappings = [each.value for each in node.keywords if each.arg is None]
        node.keywords = [each for each in node.keywords if each.arg]
        if len(mappings) > 1:
            mappings = [self._dict([(None, each) for each in mappings])]
        node.keywords += [ast.keyword(None, each) for each in mappings]
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        """Keeps a dict's order, and lowers `{**a}`."""
        self.generic_visit(node)
        if not self._has_backports:
            return node
        return self._dict(list(zip(node.keys, node.values, strict=True)))

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        """Keeps a comprehension's order."""
        self.generic_visit(node)
        pairs = ast.GeneratorExp(ast.Tuple([node.key, node.value], ast.Load()), node.generators)
        return expression(f"{LANGUAGE}.Dict(PAIRS)", PAIRS=pairs)

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        """Keeps a comprehension's variables from replacing the function's."""
        self.generic_visit(node)
        return expression("list(ITEMS)", ITEMS=ast.GeneratorExp(node.elt, node.generators))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        """Lowers `@`, which is only used on NumPy's vectors and matrices."""
        self.generic_visit(node)
        if isinstance(node.op, ast.MatMult):
            return expression("LEFT.dot(RIGHT)", LEFT=node.left, RIGHT=node.right)
        return node

    def _display(self, node: ast.List | ast.Set | ast.Tuple, kind: str) -> ast.AST:
        self.generic_visit(node)
        if not _has_a_star(node.elts):
            return node
        return expression(f"{kind}(ITEMS)", ITEMS=_joined(node.elts))

    def _dict(self, entries: Sequence[tuple[ast.expr | None, ast.expr]]) -> ast.expr:
        """Returns an ordered dict. An entry without a key is a mapping to take all items from."""
        items = [
            expression("(KEY, VALUE)", KEY=key, VALUE=value)
            if key
            else ast.Starred(expression("MAPPING.items()", MAPPING=value), ast.Load())
            for key, value in entries
        ]
        return expression(f"{LANGUAGE}.Dict(ITEMS)", ITEMS=_joined(items))


def _has_a_star(items: Sequence[ast.expr]) -> bool:
    return any(isinstance(item, ast.Starred) for item in items)


def _joined(items: Sequence[ast.expr]) -> ast.expr:
    """Returns a sum of lists that has these items, with those of each starred one."""
    if not _has_a_star(items):
        return ast.List(list(items), ast.Load())
    lists: list[ast.expr] = [
        expression("list(ITEMS)", ITEMS=item.value)
        if isinstance(item, ast.Starred)
        else ast.List([item], ast.Load())
        for item in items
    ]
    return functools.reduce(lambda left, right: ast.BinOp(left, ast.Add(), right), lists)
