"""Modules that show other modules under an old name."""

import importlib.machinery
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

Reduced = tuple[Callable[..., ModuleType], tuple[Any, ...]]
"""A function and its arguments, with which another process gets a module."""

_reducers: list[Callable[[str], Reduced]] = []


class PickledByName(ModuleType):
    """A module that another process imports for itself.

    cloudpickle sends the modules that a function mentions, and knows that only of plain ones.
    """

    def __reduce__(self) -> Reduced:
        return _reducers[-1](self.__name__)


def pickle_with(reducer: Callable[[str], Reduced]) -> None:
    """Has `reducer` say how another process gets a module of a given name."""
    _reducers.append(reducer)


class View(PickledByName):
    """A module that has the names in `own`, and looks all others up in its sources, in order."""

    def __init__(self, name: str, *sources: Any, **own: Any) -> None:
        super().__init__(name, sources[0].__doc__)
        self.__sources = sources
        self.__file__ = getattr(sources[0], "__file__", None)
        self.__path__ = list(getattr(sources[0], "__path__", []))
        vars(self).update(own)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [each for each in dir(self) if not each.startswith("_")]
        for source in self.__sources:
            if hasattr(source, name):
                return getattr(source, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")

    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *(name for source in self.__sources for name in dir(source))})


def walk(root: ModuleType, full_name: str, path: Sequence[str]) -> ModuleType:
    """Follows attributes from `root` to a module, and fails as an import of `full_name` would."""
    module = root
    for part in path:
        child = getattr(module, part, None)
        if not isinstance(child, ModuleType):
            raise ModuleNotFoundError(f"No module named {full_name!r}", name=full_name)
        module = child
    return module


def is_on_disk(name: str) -> bool:
    """Returns whether an installed package has a file or folder for a module. Imports nothing."""
    package, *path = name.split(".")
    spec = importlib.machinery.PathFinder.find_spec(package)
    if spec is None or spec.origin is None:
        return False
    stem = os.path.join(os.path.dirname(spec.origin), *path)
    return any(os.path.exists(stem + suffix) for suffix in ("", ".py", ".so"))
