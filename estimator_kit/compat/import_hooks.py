"""Acts when a module is imported, without importing it.

Every process with ESTIMATOR_KIT set loads this file, so it imports next to nothing.
"""

from __future__ import annotations

import importlib
import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

MISSING = object()
"""What a `look_up` of `add_names` returns for a name that it does not have."""

_actions: dict[str, list[Callable[[ModuleType], object]]] = {}
# Actions that were asked for while their module was in the middle of loading.
_late: list[tuple[ModuleType, Callable[[ModuleType], object]]] = []
# Modules whose actions are running. They are whole, though Python has yet to say so.
_acting: list[ModuleType] = []
_loaders: dict[str, Callable[[Any], Any]] = {}
_aliases: dict[str, str] = {}


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    """Calls `action` with the module as soon as it has loaded, which may be now."""
    module = sys.modules.get(name)
    if module is None:
        _actions.setdefault(name, []).append(action)
        _add_finder()
    elif _is_loading(module):
        _late.append((module, action))
    else:
        action(module)


def catch_up() -> None:
    """Runs the actions for modules that were in the middle of loading. Call it after an import."""
    while True:
        # Sought anew each time, as an action may import, and so come back here.
        ready = [(module, action) for module, action in _late if not _is_loading(module)]
        if not ready:
            return
        module, action = ready[0]
        _late.remove((module, action))
        action(module)


def _is_loading(module: ModuleType) -> bool:
    return module not in _acting and getattr(module.__spec__, "_initializing", False)


def add_names(name: str, look_up: Callable[[str], Any]) -> None:
    """Has a module ask `look_up` for each name that it lacks. MISSING means that there is none."""

    def extend(module: ModuleType) -> None:
        its_own = vars(module).get("__getattr__")

        def __getattr__(attribute: str) -> Any:
            value = MISSING if attribute.startswith("__") else look_up(attribute)
            if value is not MISSING:
                return vars(module).setdefault(attribute, value)
            if its_own:
                return its_own(attribute)
            raise AttributeError(f"module {name!r} has no attribute {attribute!r}")

        vars(module)["__getattr__"] = __getattr__

    if module := sys.modules.get(name):
        extend(module)
    else:
        after_import(name, extend)


def choose_loader(suffix: str, choose: Callable[[Any], Any]) -> None:
    """Has `choose` turn the usual loader into the one to use, for modules whose name ends so."""
    _loaders[suffix] = choose
    _add_finder()


def alias(old: str, new: str) -> None:
    """Gives the very module `new`, and its submodules, under a name that has ceased to exist.

    An empty `new` gives an empty package.
    """
    _aliases[old] = new
    _add_finder()


def _add_finder() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)


def _usual_spec(name: str, path: Any, target: Any) -> ModuleSpec | None:
    """Returns what Python would find without us."""
    for finder in list(sys.meta_path):
        if finder is not _Finder and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path, target)
            if spec is not None:
                return spec
    return None


class _Finder:
    """Stands first on `sys.meta_path`, and serves the aliases, loaders and actions."""

    _busy: set[str] = set()  # noqa: RUF012

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        old = next((old for old in _aliases if f"{name}.".startswith(f"{old}.")), None)
        is_watched = old is not None or name in _actions or name.endswith(tuple(_loaders))
        if not is_watched or name in cls._busy:  # Another finder may ask all the others too.
            return None
        cls._busy.add(name)
        try:
            if old and name not in _aliases and _aliases[old]:
                # Its parent's folder would give a second copy, with classes of its own.
                return alias_spec(name, _aliases[old] + name.removeprefix(old))
            spec = _usual_spec(name, path, target)
        finally:
            cls._busy.discard(name)
        if spec is None:
            return alias_spec(name, _aliases[name]) if name in _aliases else None
        for suffix, choose in _loaders.items():
            if name.endswith(suffix):
                spec.loader = choose(spec.loader)
        if name in _actions and spec.loader:
            spec.loader = _ActingLoader(spec.loader)  # type: ignore[assignment]
        return spec


def alias_spec(name: str, new: str) -> ModuleSpec | None:
    """Returns a spec that gives the very module `new` as `name`, or None if there is no such."""
    from importlib.util import find_spec

    if not new:
        return ModuleSpec(name, None, is_package=True)
    if new not in sys.modules and find_spec(new) is None:
        return None
    return ModuleSpec(name, _AliasLoader(), loader_state=new)  # type: ignore[arg-type]


class _AliasLoader:
    """Puts the module of today in `sys.modules` under its old name."""

    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves it to Python to make a placeholder."""

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


class _ActingLoader:
    """Wraps a module's usual loader, and runs the waiting actions once that has run the module."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        loaded = sys.modules.get(name)
        if loaded is None:  # A private copy, such as Markdown makes of `html.parser`.
            return
        _acting.append(loaded)
        try:
            for action in _actions.pop(name, ()):
                action(loaded)
        finally:
            _acting.remove(loaded)
