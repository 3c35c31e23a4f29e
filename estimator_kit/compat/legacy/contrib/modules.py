"""The modules of `tensorflow.contrib`: the catalogue's names, with 1.15's originals behind them."""

import contextlib
import importlib
import importlib.abc
import importlib.util
import logging
import pkgutil
import re
from collections.abc import Iterable, Sequence
from importlib import _bootstrap
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from typing_extensions import override

from estimator_kit.compat.legacy.contrib.catalogue import FAMILIES, FRONTS
from estimator_kit.compat.legacy.contrib.family import Family
from estimator_kit.compat.legacy.originals import loader, wheels
from estimator_kit.compat.legacy.views import PickledByName

ROOT = "tensorflow.contrib"

_logger = logging.getLogger(__name__)
_PREFIXES = {
    "tf.": "tensorflow.compat.v1.",
    "python.": "tensorflow.python.",
    ".": f"{__package__}.offline.",
}
_NO_FAMILY = Family()
# Each names both a module and a function in it, and code means the function.
_ALSO_FUNCTIONS = ("arg_scope", "experimental")
_SOURCE_PATH = re.compile(r"python(\.[a-z]\w*){0,2}")


def import_from(name: str, wanted: Sequence[str]) -> ModuleType:
    """Imports a contrib module for `from name import wanted`, and says why a name is missing."""
    module = importlib.import_module(name)
    if "*" in wanted and not wheels.is_installed() and not _public(dir(module)):
        _logger.warning("`import *` found nothing. %s", _why_missing(name))
    for each in wanted:
        try:
            getattr(module, "__name__" if each == "*" else each)
        except AttributeError as error:
            # Python would replace the message with a bare "cannot import name".
            raise ImportError(str(error), name=name) from None
    return module


def has_slim() -> bool:
    """Returns whether tf-slim is installed, without importing it."""
    return importlib.util.find_spec("tf_slim") is not None


def resolve(target: str) -> Any:
    """Imports and returns what one of the catalogue's dotted paths stands for."""
    for short, full in _PREFIXES.items():
        if target.startswith(short):
            target = full + target.removeprefix(short)
            break
    if target.startswith(_PREFIXES["tf."]):
        # By attribute: importing these paths would run the API's files again.
        return pkgutil.resolve_name(target.replace("v1.", "v1:", 1))
    return pkgutil.resolve_name(target)


def public_names(module: ModuleType) -> list[str]:
    """Returns a tf-slim module's public names, less those that it imports from elsewhere."""

    def is_its_own(value: Any) -> bool:
        origin = getattr(value, "__name__" if isinstance(value, ModuleType) else "__module__", None)
        return not origin or origin.startswith(("tf_slim", "functools"))

    return [name for name in _public(vars(module)) if is_its_own(vars(module)[name])]


def _public(names: Iterable[str]) -> list[str]:
    return [name for name in names if not name.startswith("_")]


def _split(name: str) -> tuple[str, str]:
    """Returns a module's family and its path within that: `rnn` and `python.ops`, for example."""
    family, _, place = name.removeprefix(ROOT).removeprefix(".").partition(".")
    return family, place


class _Module(PickledByName):
    """A package, or a module that the catalogue knows. Its original runs only when a name needs it.

    A name comes from the first of these that has it: a submodule, today's TensorFlow, tf-slim, the
    original, and a stand-in of ours.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        family, self.__place = _split(name)
        self.__family = FAMILIES.get(family, _NO_FAMILY)
        self.__has_run = self.__is_running = False

    def __getattr__(self, name: str) -> Any:
        if name == "__all__" and not self.__is_running:
            self.__run_original()
            return vars(self).get(name) or _public(self.__dir__())
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, self.__find(name))

    def __setattr__(self, name: str, value: Any) -> None:
        # Python binds each imported module here, which must not hide a function or an original.
        is_ours = isinstance(value, _Module) and not loader.path_of(value.__name__)
        would_hide_a_function = name in _ALSO_FUNCTIONS and isinstance(value, ModuleType)
        if not is_ours and not would_hide_a_function:
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        if self.__name__ == ROOT:
            return [name for name in FAMILIES if not FAMILIES[name].is_lost]
        if self.__run_original() and (self.__place or self.__is_running):
            return list(vars(self))
        return sorted({*self.__family.names, *self.__offered(), *vars(self)})

    def __sources(self) -> list[str]:
        """Returns the installed modules that add their names to this one."""
        every = (*self.__family.deep.get(self.__place, ()), *self.__family.slim)
        return [each for each in every if has_slim() or not each.startswith("tf_slim")]

    def __offered(self) -> set[str]:
        """Returns the names that come before the original's."""
        if not _is_catalogued(self.__name__):
            return set()
        offered = set()
        for name, target in self.__family.names.items():
            is_stand_in = target.startswith(".")
            if self.__family.keeps_stand_ins or not is_stand_in:
                offered.add(name)
        for source in self.__sources():
            offered.update(public_names(resolve(source)))
        return offered - set(self.__family.originals_first.split())

    def __offer(self, name: str) -> Any:
        """Returns what the catalogue has for a name. Raises StopIteration if it has nothing."""
        if name in self.__family.names:
            return resolve(self.__family.names[name])
        return next(getattr(x, name) for x in map(resolve, self.__sources()) if hasattr(x, name))

    def __run_original(self) -> bool:
        """Runs 1.15's file in this module, once. Returns whether there is one."""
        # Python's own lock makes other threads wait, and sees a deadlock with their imports.
        with _bootstrap._ModuleLockManager(f"{self.__name__} (original)"):  # type: ignore[attr-defined]
            return self.__has_run or self.__is_running or self.__run()

    def __run(self) -> bool:
        cannot_run = self.__family.advice and _is_catalogued(self.__name__)
        if self.__name__ == ROOT or cannot_run:
            return False
        spec = loader.spec_of(self.__name__)
        if spec is None:
            return False
        vars(self).update(__file__=spec.origin, __package__=spec.parent, __spec__=spec)
        self.__is_running = True
        try:
            spec.loader.exec_module(self)  # type: ignore[union-attr]
            if front := FRONTS.get(self.__name__.removeprefix(f"{ROOT}.")):
                exec(f"from {self.__name__}.{front} import *", vars(self))
        finally:
            self.__is_running = False
        self.__has_run = True
        for name in self.__offered() & vars(self).keys():
            if not isinstance(vars(self)[name], ModuleType):
                vars(self)[name] = self.__offer(name)
        return True

    def __find(self, name: str) -> Any:
        full_name = f"{self.__name__}.{name}"
        is_module = loader.path_of(full_name) if wheels.is_installed() else _exists(full_name)
        if is_module and name not in _ALSO_FUNCTIONS:
            return importlib.import_module(full_name)
        if name not in self.__offered() and self.__run_original() and name in vars(self):
            return vars(self)[name]
        if _is_catalogued(self.__name__):
            with contextlib.suppress(StopIteration):
                return self.__offer(name)
        if _exists(full_name):
            return importlib.import_module(full_name)
        raise AttributeError(_why_missing(full_name))


def _is_catalogued(name: str) -> bool:
    """Returns whether the module is `tf.contrib`, a family, or on a family's listed paths."""
    family, place = _split(name)
    if not place:
        return not family or family in FAMILIES
    deep = FAMILIES.get(family, _NO_FAMILY).deep
    return any(f"{path}.".startswith(f"{place}.") for path in deep)


def _exists(name: str) -> bool:
    """Returns whether a module can be imported.

    Without the originals any source file can, so that code which only mentions one runs.
    """
    family, place = _split(name)
    if _has_unknown_sources(family) and _SOURCE_PATH.fullmatch(place):
        return True
    return _is_catalogued(name) or loader.path_of(name) is not None


def _has_unknown_sources(name: str) -> bool:
    """Returns whether neither the catalogue nor the originals can list a family's files."""
    family = FAMILIES.get(name)
    if family is None or family.deep:
        return False
    return family.is_lost or not wheels.is_installed()


def _why_missing(name: str) -> str:
    family = FAMILIES.get(_split(name)[0], _NO_FAMILY)
    short = name.replace("tensorflow.", "tf.", 1)
    if family.advice:
        advice = family.instead.get(name.rpartition(".")[2], family.advice)
        return f"{short} is not offered by estimator-kit. Use {advice}."
    if wheels.is_installed() or family is _NO_FAMILY:
        return f"{short} is not offered by estimator-kit, and was not in TensorFlow 1.15 either."
    return loader.needs_download(short)


class ContribFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Finds and makes the modules under `tensorflow.contrib`."""

    @override
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not f"{fullname}.".startswith(f"{ROOT}."):
            return None
        if not _exists(fullname):
            raise ModuleNotFoundError(_why_missing(fullname), name=fullname)
        original = loader.spec_of(fullname)
        is_plain_file = original is not None and original.submodule_search_locations is None
        if is_plain_file and not _is_catalogued(fullname):
            return original
        return ModuleSpec(fullname, self, is_package=True)

    @override
    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Does nothing, as names load on first use."""
