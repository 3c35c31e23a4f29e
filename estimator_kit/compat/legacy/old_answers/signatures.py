"""Gives a function the order, the keywords and the defaults that its arguments once had."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]
_Parameter = inspect.Parameter


@dataclasses.dataclass(frozen=True, eq=False)
class OldArguments:
    """Says how old arguments differ from today's. A patch calls it with today's function first.

    An argument that has been added since is still taken as a keyword.
    """

    without: str = ""
    """Those that have been inserted since, with spaces between them."""
    after: str = ""
    """One that is still there, and then those that came right after it."""
    keywords: dict[str, str] = dataclasses.field(default_factory=dict)
    """Today's keyword for each old one."""
    defaults: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def reason(self) -> str:
        """The difference, as a sentence about the old function."""
        clauses = [f"`{new}` was `{old}`" for old, new in self.keywords.items()]
        clauses += [f"the default was `{name}={x!r}`" for name, x in self.defaults.items()]
        if self.without:
            clauses.append(f"no place among its arguments went to {_quoted(self.without)}")
        if self.after:
            first, _, others = self.after.partition(" ")
            clauses.append(f"after `{first}` came {_quoted(others)}")
        return ", and ".join(clauses)

    def __call__(self, today: Function, /, *args: Any, **kwargs: Any) -> Any:
        """Calls today's function with arguments that were meant for the old one."""
        order, unmoved = self._order(today)
        if len(args) > len(order):  # TensorFlow's own call, or a mistake.
            return today(*args, **kwargs)
        moved = dict(zip(order[unmoved:], args[unmoved:], strict=False))
        named = {self.keywords.get(name, name): value for name, value in kwargs.items()}
        given = {*order[: len(args)], *named}
        left_out = {name: value for name, value in self.defaults.items() if name not in given}
        return today(*args[:unmoved], **moved, **named, **left_out)

    def signature_for(self, today: Function) -> inspect.Signature:
        """Returns the old signature, which Keras and users' libraries inspect."""
        others = dict(inspect.signature(today).parameters)
        old_names = {new: old for old, new in self.keywords.items()}
        parameters = []
        for name in self._order(today)[0]:
            default = others.pop(name).default if name in others else None
            default = self.defaults.get(name, default)
            kind = _Parameter.POSITIONAL_OR_KEYWORD
            parameters.append(_Parameter(old_names.get(name, name), kind, default=default))
        for each in others.values():
            is_new = each.kind == each.POSITIONAL_OR_KEYWORD
            parameters.append(each.replace(kind=each.KEYWORD_ONLY) if is_new else each)
        return inspect.Signature(sorted(parameters, key=lambda each: each.kind))

    @functools.cache  # noqa: B019  (Both last as long as the process.)
    def _order(self, today: Function) -> tuple[list[str], int]:
        """Returns today's names in the old order, and how many at the start have not moved."""
        parameters = inspect.signature(today).parameters.values()
        now = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
        first, *following = self.after.split() or [""]
        order = [name for name in now if name not in (*self.without.split(), *following)]
        if following:
            place = order.index(first) + 1
            order[place:place] = following
        unmoved = [old == new for old, new in zip(order, now, strict=False)]
        return order, [*unmoved, False].index(False)


def _quoted(names: str) -> str:
    return ", ".join(f"`{name}`" for name in names.split())


def stand_in(function: Function, today: Function) -> Function:
    """Returns `function` with `today` filled in as its first argument.

    Its signature is that of the other parameters, or today's if they have `*args`.
    """

    @functools.wraps(today)
    def call(*args: Any, **kwargs: Any) -> Any:
        return function(today, *args, **kwargs)

    vars(call).pop("_tf_decorator", None)  # TensorFlow would look through it, at today's.
    vars(call)["__signature__"] = _signature(function, today)
    return call


def takes_any_arguments(function: Function) -> bool:
    """Returns whether a function has `*args`."""
    parameters = inspect.signature(function).parameters.values()
    return any(each.kind == each.VAR_POSITIONAL for each in parameters)


def _signature(function: Function, today: Function) -> inspect.Signature:
    if isinstance(function, OldArguments):
        return function.signature_for(today)
    signature = inspect.signature(today)
    if takes_any_arguments(function):
        return signature
    parameters = list(inspect.signature(function).parameters.values())[1:]
    if next(iter(signature.parameters), None) == "self":
        parameters[0] = parameters[0].replace(name="self")
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def by_name(function: Function, args: Any, kwargs: Any) -> dict[str, Any]:
    """Returns a call's arguments by name, which are the same in the 1.x and the 2.x function."""
    return dict(_cached_signature(function).bind(*args, **kwargs).arguments)


@functools.cache
def _cached_signature(function: Function) -> inspect.Signature:
    return inspect.signature(function)
