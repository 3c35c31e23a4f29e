"""Replaces the functions of a library, as soon as something imports it."""

from __future__ import annotations

import abc
import functools
import importlib
import inspect
import sys
import types
from typing import Any, Callable, NamedTuple, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Hook(NamedTuple):
    """A replacement for the functions that `target` names, as `Patch` spells it."""

    target: str
    reason: str | None
    """None if the target is only in old releases, for which the registry does not answer."""
    function: Callable[..., Any]
    """Is called in their place, with the original first."""

    @property
    def module(self) -> str:
        """The full name of the module that holds the target."""
        name = self.target.partition(":")[0]
        return f"tensorflow.{name}" if name.startswith("python.") else name


IS_PYTHON_2 = sys.version_info.major == 2
HOOKS: list[Hook] = []
# These have taken the real functions on purpose.
_SPARED = (f"{__package__}.overlay",)


def replaces(target: str, reason: str | None) -> Callable[[_Function], _Function]:
    """Declares the decorated function as a hook."""

    def declare(function: _Function) -> _Function:
        HOOKS.append(Hook(target, reason, function))
        return function

    return declare


def changes_argument(
    target: str, reason: str | None, position: int, change: Callable[[Any], Any]
) -> None:
    """Declares a hook that passes one argument through `change`. A method's `self` is 0."""

    @replaces(target, reason)
    def call(real: Any, *args: Any, **kwargs: Any) -> Any:
        if position < len(args):
            args = (*args[:position], change(args[position]), *args[position + 1 :])
        else:
            name = list(inspect.signature(real).parameters)[position]
            if name in kwargs:
                kwargs[name] = change(kwargs[name])
        return real(*args, **kwargs)


def install() -> None:
    """Applies the hooks to the modules that are loaded, and later to those that follow."""
    replacements: dict[int, Any] = {}
    for hook in HOOKS:
        if hook.module in sys.modules:
            replacements.update(_apply(hook, sys.modules[hook.module]))
    for name, module in list(sys.modules.items()):
        if name not in _SPARED and isinstance(module, types.ModuleType):
            _replace_aliases(module, replacements)
    sys.meta_path.insert(0, _Finder())


def _apply(hook: Hook, module: Any) -> dict[int, Any]:
    """Returns each replacement by the id of its original. Releases differ in their names."""
    *path, names = hook.target.partition(":")[2].split(".")
    owner = functools.reduce(lambda outer, name: getattr(outer, name, None), path, module)
    replacements = {}
    for name in names.split(","):
        real = getattr(owner, name, None)
        if real is not None:
            replacements[id(real)] = _replacement(real, hook.function)
            setattr(owner, name, replacements[id(real)])
    return replacements


def _replace_aliases(owner: Any, replacements: dict[int, Any]) -> None:
    """Reaches what `from os import remove` has taken, and what pathlib's classes have."""
    for name, value in list(vars(owner).items()):
        if type(value) is staticmethod and id(value.__func__) in replacements:
            setattr(owner, name, staticmethod(replacements[id(value.__func__)]))
        elif id(value) in replacements:
            setattr(owner, name, replacements[id(value)])
        elif type(value) is type and value.__module__ == owner.__name__ in ("pathlib", "glob"):
            _replace_aliases(value, replacements)


def _replacement(real: Any, function: Callable[..., Any]) -> Any:
    replacement: Any
    if inspect.isclass(real):
        replacement = _class_replacement(real, function)
    elif inspect.isbuiltin(real):
        replacement = _NativeReplacement(real, function)
    else:
        replacement = functools.wraps(real)(lambda *a, **k: function(real, *a, **k))
    replacement.autograph_info__ = None  # AutoGraph calls such a function as it is.
    return replacement


class _NativeReplacement:
    """Like the built-in function that it replaces, it is not bound when a class holds it."""

    def __init__(self, real: Any, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, real, updated=())
        self._call = functools.partial(function, real)
        self._real = real

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __reduce__(self) -> str:
        return self._real.__name__


def _class_replacement(real: type, function: Callable[..., Any]) -> type:
    """Returns a subclass of a class that C defines, whose call goes to `function`.

    It stands for the real class in `isinstance` and `issubclass`. Its own subclasses are ordinary.
    """

    class StandsForTheReal(abc.ABCMeta):
        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            if cls is replacement:
                return function(real, *args, **kwargs)
            return super().__call__(*args, **kwargs)

        def __instancecheck__(cls, value: object) -> bool:
            return issubclass(type(value), cls)

        def __subclasscheck__(cls, kind: type) -> bool:
            return issubclass(kind, real) if cls is replacement else super().__subclasscheck__(kind)

    replacement = StandsForTheReal(real.__name__, (real,), {"__module__": real.__module__})
    return replacement


class _Finder:
    """Lets the other finders find a module that has hooks, and applies them once it has run."""

    def __init__(self) -> None:
        self._watched = {hook.module for hook in HOOKS} - sys.modules.keys()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._watched:
            return None
        spec: Any
        self._watched.remove(name)  # Another finder may ask all the others too.
        try:
            finders = [each for each in sys.meta_path if hasattr(each, "find_spec")]
            spec = next(filter(None, (x.find_spec(name, path, target) for x in finders)), None)
        finally:
            self._watched.add(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, name)
        return spec

    def find_module(self, name: str, path: Any = None) -> _Finder | None:
        """Is what Python 2.7 asks in place of `find_spec`."""
        return self if name in self._watched else None

    def load_module(self, name: str) -> Any:
        self._watched.remove(name)
        try:
            module = importlib.import_module(name)
        finally:
            self._watched.add(name)
        _apply_all(name, module)
        return module


class _Loader:
    def __init__(self, loader: Any, name: str) -> None:
        self._loader, self._name = loader, name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _apply_all(self._name, module)


def _apply_all(name: str, module: Any) -> None:
    for hook in HOOKS:
        if hook.module == name:
            _apply(hook, module)
