"""Stand-ins for what is gone, so that code which only mentions it runs."""

import functools
import inspect
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.views import PickledByName

_MOST_CALLS_DEEP = 3


class Removed(Exception):
    """Something was used that is gone from TensorFlow.

    It is of no built-in kind, as the originals catch those and carry on: `dynamic_decode` takes a
    NotImplementedError to mean that its beams need no tracing back.
    """


def refusal(what: str, advice: str = "") -> type:
    """Returns a stand-in that can be imported and subclassed, but not called."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        if advice:
            raise Removed(f"{what} is gone from TensorFlow. {advice}")
        raise Removed(
            f"{what} is gone from TensorFlow, and estimator-kit has nothing in its place. "
            "Code that uses it needs TensorFlow 1.15."
        )

    return type("Removed", (), {"__new__": refuse, "__doc__": f"{what}, which is gone."})


class GoneModule(PickledByName):
    """A module that is gone. It can be imported, and each of its names is a `refusal`."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return refusal(f"{self.__name__}.{name}")


def reason(value: Any) -> str:
    """Returns what a stand-in says when it is called, and "" for any other value."""
    function = vars(value).get("__new__") if isinstance(value, type) else value
    if isinstance(function, staticmethod):
        function = function.__func__
    elif isinstance(function, functools.partial):
        function = function.func
    is_ours = isinstance(function, FunctionType) and "estimator_kit" in str(function.__module__)
    if is_ours and function.__annotations__.get("return") is NoReturn:
        try:
            value()
        except (Removed, NotImplementedError) as error:
            return str(error)
    return ""


def reason_within(value: Any) -> str:
    """Returns the `reason` of a stand-in that one of 1.15's originals may call, or ""."""
    reached = [value]
    for _ in range(_MOST_CALLS_DEEP):
        by_id = {id(named): named for each in reached for named in _named_by(each)}
        reached = list(by_id.values())
        for each in reached:
            if found := reason(each):
                return found
    return ""


def _named_by(value: Any) -> Iterator[Any]:
    """Yields the globals that an original's function, or the methods of its class, mention."""
    members = vars(value).values() if isinstance(value, type) else [value]
    functions = [inspect.unwrap(each) for each in members if isinstance(each, FunctionType)]
    for function in functions:
        scope = getattr(function, "__globals__", {})
        if redirect.ORIGINAL not in scope:
            continue
        names = set(_names_in(function.__code__))
        for name in sorted(names & scope.keys()):
            found = scope[name]
            yield found
            if isinstance(found, ModuleType) and redirect.ORIGINAL in vars(found):
                # The code may say `module.function`.
                yield from (vars(found)[each] for each in sorted(names & vars(found).keys()))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
