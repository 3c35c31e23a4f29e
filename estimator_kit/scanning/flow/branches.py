"""Walks the statements of a file that can run, and knows how sure each is to do so."""

import ast
import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from estimator_kit.scanning.flow import guards
from estimator_kit.scanning.flow.values import UNKNOWN, Binding, Evaluation, Scope, Surroundings
from estimator_kit.scanning.names import MAIN, TOP_LEVEL, Name, Reach, Use, Uses
from estimator_kit.scanning.sources import ParsedFile, main_test

_LEAVING = ast.Return | ast.Continue | ast.Break


class Context(NamedTuple):
    """What holds for the statement that is being read."""

    cell: int = 0
    part: str = TOP_LEVEL
    reach: Reach = Reach.CERTAIN
    caught: frozenset[str] = frozenset()
    """The errors after which the code would carry on."""
    is_chosen: bool = False
    """Whether the innermost branch is taken because of a version, or of what is installed."""


class Odds(NamedTuple):
    """How sure each side of a test is to be taken."""

    if_true: Reach
    if_false: Reach
    rests_on_a_fact: bool = False


class _Branch(NamedTuple):
    nodes: Sequence[ast.AST]
    reach: Reach
    is_chosen: bool = False


class BranchReader(ast.NodeVisitor):
    """Reads `if`, `try` and loops. Its subclass reads the names within them."""

    def __init__(self, source: ParsedFile, surroundings: Surroundings) -> None:
        self.found = Uses()
        self.context = Context()
        self.scope = Scope()
        self._source, self._surroundings = source, surroundings
        self._version_flags: set[str] = set()
        self._trials: list[tuple[Use, str]] = []  # Each use so far, and the error if it fails.
        self._rest = Reach.CERTAIN  # How sure it is that what follows in this block runs.

    def block(self, nodes: Iterable[ast.AST]) -> Reach:
        """Visits statements until one leaves the block. Returns how sure its end is to be met."""
        outer, outer_rest = self.context, self._rest
        self._rest = Reach.CERTAIN
        for node in nodes:
            self.visit(node)
            if guards.ends_the_program(node) and self.context.is_chosen:
                self._stop(node)
            if isinstance(node, _LEAVING) or guards.ends_the_program(node):
                self._rest = Reach.NEVER
            if self._rest == Reach.NEVER:
                break
            if self._rest < self.context.reach:
                self.context = self.context._replace(reach=self._rest)
        rest, self.context, self._rest = self._rest, outer, outer_rest
        return rest

    @contextlib.contextmanager
    def _within(
        self, reach: Reach, caught: frozenset[str] = frozenset(), is_chosen: bool = False
    ) -> Iterator[None]:
        outer = self.context
        self.context = outer._replace(
            reach=min(outer.reach, reach), caught=outer.caught | caught, is_chosen=is_chosen
        )
        yield
        self.context = outer

    def _use(self, node: ast.AST, error: str, *meanings: Name) -> Use:
        """Returns a use in the present context. `error` is what it raises if it fails."""
        cell, part, reach, caught, _ = self.context
        place = self._source.place(cell, getattr(node, "lineno", None))
        return Use(place, meanings, part, reach, error in caught)

    def _stop(self, node: ast.AST) -> None:
        if not self.context.caught:
            self.found.stops.append(self._use(node, ""))

    def _odds(self, test: ast.expr) -> Odds:
        evaluation = Evaluation(self.scope, self._surroundings)
        value = evaluation.of(test)
        if value is not UNKNOWN and (evaluation.used_a_fact or isinstance(test, ast.Constant)):
            return _favouring(value, Reach.NEVER, evaluation.used_a_fact)
        if evaluation.met_the_environment:  # It may be another when the code runs.
            again = Evaluation(self.scope, self._surroundings, with_environment=True)
            if (value := again.of(test)) is not UNKNOWN:
                return _favouring(value, Reach.POSSIBLE, again.used_a_fact)
        is_guard = evaluation.looked_for_a_name and not evaluation.used_a_fact
        if is_guard or (self._tests_a_version(test) and not self._is_partly_known(test)):
            return Odds(Reach.GUARDED, Reach.GUARDED)
        return Odds(Reach.POSSIBLE, Reach.POSSIBLE)

    def _is_partly_known(self, test: ast.expr) -> bool:
        """Returns whether the version tests are settled in one like `is_old and flags.fast`."""
        if not isinstance(test, ast.BoolOp):
            return False
        return all(Reach.GUARDED not in self._odds(each)[:2] for each in test.values)

    def _tests_a_version(self, test: ast.expr) -> bool:
        return guards.tests_a_version(test, self._version_flags)

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        """Reads the sides of a test that can be taken. The main block is a part of its own."""
        if_true, if_false = (x if isinstance(x, list) else [x] for x in (node.body, node.orelse))
        if main_test(node.test) and self.context.part == TOP_LEVEL:
            self.found.is_script = True
            outer, self.context = self.context, self.context._replace(part=MAIN)
            self.block(if_true)
            self.context = outer
            self._alternatives(_Branch([], Reach.POSSIBLE), _Branch(if_false, Reach.POSSIBLE))
            return
        self.visit(node.test)
        odds = self._odds(node.test)
        self._alternatives(
            _Branch(if_true, odds.if_true, odds.rests_on_a_fact and odds.if_true == Reach.CERTAIN),
            _Branch(
                if_false, odds.if_false, odds.rests_on_a_fact and odds.if_false == Reach.CERTAIN
            ),
        )

    visit_IfExp = visit_If

    def visit_Assert(self, node: ast.Assert) -> None:
        """Notes a version test that is known to fail."""
        self.visit(node.test)
        odds = self._odds(node.test)
        if odds.rests_on_a_fact and odds.if_true == Reach.NEVER:
            self._stop(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> None:
        """Reads operands until one is known to settle the result."""
        reach = Reach.CERTAIN
        for value in node.values:
            with self._within(reach):
                self.visit(value)
            odds = self._odds(value)
            reach = min(reach, odds.if_true if isinstance(node.op, ast.And) else odds.if_false)
            if reach == Reach.NEVER:
                return

    def visit_For(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        """Reads a loop, and forgets the values that it assigns."""
        head = [node.test] if isinstance(node, ast.While) else [node.iter, node.target]
        self.block(head)
        before = dict(self.scope.maps[0])
        with self._within(Reach.POSSIBLE):
            self.block(node.body)
            self.block(node.orelse)
        for name, binding in self.scope.maps[0].items():
            if before.get(name) is not binding:  # The loop may have run any number of times.
                self.scope[name] = Binding(binding.meanings)

    visit_AsyncFor = visit_While = visit_For

    def visit_match_case(self, node: ast.match_case) -> None:
        """Reads one case, which may or may not be taken."""
        with self._within(Reach.POSSIBLE):
            self.generic_visit(node)

    def visit_With(self, node: ast.With) -> None:
        """Reads a block, with the errors that its items suppress."""
        self.block(node.items)
        for item in node.items:
            if isinstance(item.optional_vars, ast.Name):
                self.scope[item.optional_vars.id] = Binding(origin=item.context_expr)
        caught = frozenset().union(*map(guards.suppressed_by, node.items))
        with self._within(Reach.CERTAIN, caught):
            rest = self.block(node.body)
        self._rest = min(self._rest, max(rest, Reach.POSSIBLE))  # It may swallow an error.

    def visit_Try(self, node: ast.Try) -> None:
        """Reads the handler that is sure to run, or none if none can, or else all of them."""
        before = dict(self.scope.maps[0])
        failure, is_sure = self._attempt(node)
        handlers = [x for x in node.handlers if failure in guards.errors_in(x.type)]
        if handlers:
            with self._within(Reach.CERTAIN):
                self._handle(handlers[0])
        elif is_sure:
            self.block(node.orelse)
            self._settle_flags(before)
        else:
            self.block(node.orelse)
            self._maybe_handle(node.handlers)
        self.block(node.finalbody)

    def _attempt(self, node: ast.Try) -> tuple[str, bool]:
        """Reads the body of a `try` up to the statement that is known to fail, if any.

        Returns that one's error, and whether the body is known to succeed.
        """
        survived = guards.survived_by(node)
        is_sure = True
        with self._within(Reach.CERTAIN, survived):
            for statement in node.body:
                before, start = dict(self.scope.maps[0]), len(self._trials)
                rest = self.block([statement])
                is_sure &= guards.only_names_things(statement)
                is_simple = not hasattr(statement, "body")
                for use, error in self._trials[start:]:
                    answers = {self._exists(name) for name in use.meanings}
                    is_sure &= answers == {True}
                    is_met = is_simple and use.reach == self.context.reach
                    if answers == {False} and error in survived and is_met:
                        self.scope.maps[0].clear()
                        self.scope.update(before)
                        return error, False
                if rest == Reach.NEVER:
                    break
        return "", is_sure

    def _exists(self, name: Name) -> bool | None:
        """Asks the surroundings. A name without a module is a built-in function of Python 2."""
        return self._surroundings.exists(name) if name.module else False

    def _handle(self, handler: ast.ExceptHandler) -> None:
        """Reads a handler that is sure to run."""
        before = dict(self.scope.maps[0])
        self.visit(handler)
        self._settle_flags(before)

    def _maybe_handle(self, handlers: list[ast.ExceptHandler]) -> None:
        branches = [
            _Branch([x], Reach.GUARDED if guards.errors_in(x.type) else Reach.POSSIBLE)
            for x in handlers
        ]
        outer_rest = self._rest
        self._alternatives(_Branch([], Reach.POSSIBLE), *branches)
        self._rest = outer_rest

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        """Reads one handler."""
        if node.name:
            self.scope[node.name] = Binding()
        self.block([*filter(None, [node.type]), *node.body])

    def _settle_flags(self, before: dict[str, Binding]) -> None:
        """Takes an assignment such as `HAS_HUB = True`, in a branch that was chosen, as a fact."""
        for name, binding in self.scope.maps[0].items():
            match binding.origin:
                case ast.Constant(bool() | None as flag) if before.get(name) is not binding:
                    if name not in self._source.changing_globals:
                        self.scope[name] = Binding(value=flag, is_fact=True)

    def _alternatives(self, *branches: _Branch) -> None:
        """Visits branches of which only one runs, and merges what they bind."""
        variables = self.scope.maps[0]
        before = dict(variables)
        outcomes = []
        rests = []
        live = [each for each in branches if each.reach != Reach.NEVER]
        for branch in live:
            with self._within(branch.reach, is_chosen=branch.is_chosen):
                rest = self.block(branch.nodes)
            if len(live) == 1 and branch.is_chosen:
                self._settle_flags(before)
            if rest != Reach.NEVER:
                outcomes.append(dict(variables))
            rests.append(_after(branch, rest, is_alone=len(live) == 1))
            variables.clear()
            variables.update(before)
        if outcomes:
            variables.update(_merged(outcomes, self.scope.parents.get))
        is_dead_end = not outcomes and len(live) == 1
        self._rest = Reach.NEVER if is_dead_end else min(self._rest, *rests)


def _favouring(value: object, other_side: Reach, rests_on_a_fact: bool) -> Odds:
    if value:
        return Odds(Reach.CERTAIN, other_side, rests_on_a_fact)
    return Odds(other_side, Reach.CERTAIN, rests_on_a_fact)


def _after(branch: _Branch, rest: Reach, is_alone: bool) -> Reach:
    """Returns how sure it is that the code after a branch runs, as far as this branch goes."""
    if is_alone or rest != Reach.NEVER:
        return rest
    if guards.ends_the_program(branch.nodes[-1]):  # A check of the input, which a good run passes.
        return Reach.CERTAIN
    return min(branch.reach, Reach.POSSIBLE)


def _merged(
    outcomes: list[dict[str, Binding]], outer: Callable[[str], Binding | None]
) -> dict[str, Binding]:
    """Returns the variables after a choice among branches.

    A variable has the meanings from all of them, or none if one gave it a value of its own. After
    `except ImportError: module = None`, though, it still means the module.
    """
    if len(outcomes) == 1:
        return outcomes[0]
    alternatives = collections.defaultdict(list)
    for outcome in outcomes:
        for name, binding in outcome.items():
            alternatives[name].append(binding)
    merged = {}
    for name, bindings in alternatives.items():
        if len(bindings) == len(outcomes) and all(x is bindings[0] for x in bindings):
            merged[name] = bindings[0]
            continue
        if len(bindings) < len(outcomes) and (inherited := outer(name)):
            bindings.append(inherited)
        meanings = [x.meanings for x in bindings if not _is_none(x)]
        names = (name for each in meanings for name in each) if all(meanings) else ()
        merged[name] = Binding(tuple(dict.fromkeys(names)))
    return merged


def _is_none(binding: Binding) -> bool:
    return isinstance(binding.origin, ast.Constant) and binding.origin.value is None
