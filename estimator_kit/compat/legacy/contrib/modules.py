"""Turns the catalogue into importable modules, each loading its names on first use."""

import importlib
import importlib.abc
import importlib.util
import pkgutil
import re
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from estimator_kit.compat.legacy.contrib.catalogue import FAMILIES, OFFERED, Family

ROOT = "tensorflow.contrib"

_PREFIXES = {
    "tf.": "tensorflow.compat.v1.",
    "python.": "tensorflow.python.",
    ".": f"{__package__}.",
}
_NO_FAMILY = Family("TensorFlow's migration guide, which may name a successor")


def import_from(name: str, wanted: Sequence[str]) -> ModuleType:
    module = importlib.import_module(name)
    for each in wanted:
        try:
            getattr(module, "__all__" if each == "*" else each)
        except AttributeError as error:
            # Python would replace the message with a bare "cannot import name".
            raise ImportError(str(error), name=name) from None
    return module


def has_slim() -> bool:
    return importlib.util.find_spec("tf_slim") is not None


def resolve(target: str) -> Any:
    for short, full in _PREFIXES.items():
        if target.startswith(short):
            target = full + target.removeprefix(short)
            break
    if target.startswith(_PREFIXES["tf."]):
        # By attribute: importing these paths would run the API's files again.
        return pkgutil.resolve_name(target.replace("v1.", "v1:", 1))
    return pkgutil.resolve_name(target)


def public_names(module: ModuleType) -> list[str]:
    """Leaves out what a tf-slim module merely imports from elsewhere."""

    def is_its_own(value: Any) -> bool:
        origin = (
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        )
        return not origin or origin.startswith(("tf_slim", "functools"))

    return [name for name, value in vars(module).items() if name[0] != "_" and is_its_own(value)]


class _Module(ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        family, _, self.__place = name.removeprefix(ROOT)[1:].partition(".")
        self.__family = FAMILIES.get(family, _NO_FAMILY)

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return self.__dir__()
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, self.__find(name))

    def __setattr__(self, name: str, value: Any) -> None:
        # Importing `framework.python.ops.arg_scope` must not hide the function of that name.
        if name != "arg_scope" or not isinstance(value, _Module):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        if self.__name__ == ROOT:
            return list(FAMILIES)
        usable = [each for each in self.__sources() if has_slim() or not _is_slim(each)]
        found = [name for each in usable for name in public_names(resolve(each))]
        return sorted({*self.__family.names, *found})

    def __sources(self) -> tuple[str, ...]:
        return (*self.__family.deep.get(self.__place, ()), *self.__family.slim)

    def __find(self, name: str) -> Any:
        family, full_name = self.__family, f"{self.__name__}.{name}"
        if _is_module(full_name) and name != "arg_scope":
            return importlib.import_module(full_name)
        if name in family.names:
            return resolve(family.names[name])
        for source in self.__sources():
            if _is_slim(source) and not has_slim():
                raise AttributeError(
                    f"{_short(full_name)} comes from tf-slim, if it has it, and that is not "
                    "installed. Install estimator-kit's extra `contrib`, or: pip install tf-slim"
                )
            if hasattr(resolve(source), name):
                return getattr(resolve(source), name)
        raise AttributeError(_not_offered(full_name, family))


def _is_slim(source: str) -> bool:
    return source.startswith("tf_slim")


def _is_module(name: str) -> bool:
    family, _, place = name.removeprefix(ROOT)[1:].partition(".")
    if not place:
        return not family or family in FAMILIES
    # Any source file imports, so that code which only mentions one runs.
    if family not in OFFERED:
        return bool(re.fullmatch(r"python(\.[a-z]\w*){0,2}", place))
    return any(f"{path}.".startswith(f"{place}.") for path in FAMILIES[family].deep)


def _short(name: str) -> str:
    return name.replace("tensorflow.", "tf.", 1)


def _not_offered(name: str, family: Family) -> str:
    advice = family.instead.get(name.rpartition(".")[2], family.advice)
    return f"{_short(name)} is not offered by estimator-kit. Use {advice}."


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if not f"{fullname}.".startswith(f"{ROOT}."):
            return None
        if not _is_module(fullname):
            family = FAMILIES.get(fullname.split(".")[2], _NO_FAMILY)
            raise ModuleNotFoundError(_not_offered(fullname, family), name=fullname)
        return ModuleSpec(fullname, self, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is nothing to run, as names load on first use."""
