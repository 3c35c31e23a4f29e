"""Puts a function with 1.15's answers in the place of one of Keras's functions or methods.

Keras itself changes, as its layers and its `fit` were built on the old answers too.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from estimator_kit.compat import patches
from estimator_kit.compat.legacy.old_answers import signatures
from estimator_kit.compat.patches import Patch, Scope

Function = Callable[..., Any]
_Declared = TypeVar("_Declared", bound=Function)

_waiting: list[tuple[Patch, Function, str | None]] = []


class Fallback:
    """An attribute for the layers that have not set one of its name.

    Their class seems to lack it, as Keras would otherwise not track what they set.
    """

    def __init__(self, get: Function) -> None:
        self._get = get

    def __get__(self, instance: Any, _: type) -> Any:
        if instance is None:
            raise AttributeError
        return self._get(instance)


def patch(target: str, reason: str, adds: bool = False) -> Patch:
    """Declares a patch to a target in Keras's source, such as `backend:dot`."""
    return Patch(f"keras.{target}", Scope.TF1, reason, adds)


def restores(target: str, reason: str, name: str | None = None) -> Callable[[_Declared], _Declared]:
    """Declares that a function stands for a target in Keras's source, with an old `name` if given.

    It is called with today's function first. Its other parameters are the old signature, unless
    they have `*args`.
    """
    declared = patch(target, reason)

    def declare(function: _Declared) -> _Declared:
        _waiting.append((declared, function, name))
        return function

    return declare


def install() -> None:
    """Puts each declared function in place, under all the names that Keras has for today's."""
    by_identity: dict[int, tuple[Function, Function]] = {}
    while _waiting:
        declared, function, old_name = _waiting.pop(0)
        with declared.applying() as owners:
            for owner in owners:
                for name in declared.names:
                    today = getattr(owner, name)
                    stand_in = signatures.stand_in(function, today)
                    stand_in.__name__ = old_name or stand_in.__name__
                    setattr(owner, name, stand_in)
                    if isinstance(owner, ModuleType):
                        by_identity[id(today)] = today, stand_in
    for module in modules():
        for name, member in list(vars(module).items()):
            if id(member) in by_identity:
                setattr(module, name, by_identity[id(member)][1])


def modules() -> list[ModuleType]:
    """Returns the loaded modules of Keras's source and of its API."""
    packages = patches.keras_packages()
    loaded = list(sys.modules.items())
    return [module for name, module in loaded if name.partition(".")[0] in packages]
