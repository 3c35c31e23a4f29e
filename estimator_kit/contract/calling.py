"""Calls a user's function with the arguments that it names, as Estimator does."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from estimator_kit.contract.errors import UsageError

ModelFn = Callable[..., Any]

InputFn = Callable[..., Any]


def call_with_accepted(function: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Calls `function` with those of the offered arguments that it names, as Estimator does."""
    already_bound = getattr(function, "keywords", {})  # By functools.partial.
    named = inspect.signature(function).parameters.keys() - already_bound.keys()
    return function(*args, **{name: value for name, value in offered.items() if name in named})


def check_signature(
    function: Any, role: str, positional: int, offered: Sequence[str], takes: str = ""
) -> None:
    """Refuses a function that `call_with_accepted` could not call.

    Args:
        role: what the message calls the function, such as "a network".
        positional: how many arguments it gets by position: the features, and then the labels.
        offered: the names of the arguments that it may ask for.
        takes: replaces the message's description of the arguments.
    """
    try:
        signature = inspect.signature(function)
        named = dict.fromkeys(name for name in offered if name in signature.parameters)
        placeholders = [None] * positional
        signature.bind(*placeholders, **named)
    except TypeError as error:
        takes = takes or _describe_arguments(positional, offered)
        raise UsageError(
            f"Cannot call {name_of(function)} as {role}: {error}. It should take {takes}."
        ) from None


def _describe_arguments(positional: int, offered: Sequence[str]) -> str:
    if not offered:
        return "no arguments"
    first = {0: "", 1: "the features, then ", 2: "the features and labels, then "}[positional]
    return f"{first}any of {', '.join(offered)}"


def name_of(function: Callable[..., Any]) -> str:
    """Returns what a message calls a function, a partial or another callable."""
    function = getattr(function, "func", function)  # A partial has no name of its own.
    return getattr(function, "__name__", type(function).__name__)
