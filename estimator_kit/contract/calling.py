"""Calls a user's function with the arguments that it names, as Estimator does."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from estimator_kit.contract.errors import UsageError

ModelFn = Callable[..., Any]

InputFn = Callable[..., Any]


def call_with_accepted(function: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Calls `function` with those of the offered arguments that it names, as Estimator does."""
    named = inspect.signature(function).parameters.keys() - getattr(function, "keywords", {}).keys()
    return function(*args, **{name: value for name, value in offered.items() if name in named})


def check_signature(
    function: Any, role: str, positional: int, offered: Sequence[str], takes: str = ""
) -> None:
    """Refuses a function that `call_with_accepted` could not call."""
    try:
        signature = inspect.signature(function)
        named = dict.fromkeys(name for name in offered if name in signature.parameters)
        signature.bind(*[None] * positional, **named)
    except TypeError as error:
        first = ("", "the features, then ", "the features and labels, then ")[positional]
        takes = takes or (f"{first}any of {', '.join(offered)}" if offered else "no arguments")
        raise UsageError(
            f"Cannot call {name_of(function)} as {role}: {error}. It should take {takes}."
        ) from None


def name_of(function: Callable[..., Any]) -> str:
    function = getattr(function, "func", function)  # A partial has no name of its own.
    return getattr(function, "__name__", type(function).__name__)
