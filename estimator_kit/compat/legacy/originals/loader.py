"""Finds and runs the unpacked modules of TensorFlow 1.15."""

import importlib.abc
import os
import pathlib
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from typing_extensions import override

from estimator_kit.compat.legacy import redirect
from estimator_kit.compat.legacy.originals import missing_internals, wheels
from estimator_kit.compat.legacy.originals.quiet_loader import QuietLoader


def path_of(name: str) -> pathlib.Path | None:
    """Returns the unpacked file of a module, or None if 1.15 had none or it is not unpacked."""
    stem = wheels.folder().joinpath(*name.split("."))
    if stem.name != stem.name.lower():
        return None  # `framework.CriticalSection` is a class, also on a disk that ignores case.
    for path in (stem / "__init__.py", stem.with_suffix(".py")):
        if os.path.isfile(path):
            return path
    return None


def spec_of(name: str) -> ModuleSpec | None:
    """Returns a spec that loads an unpacked module with our loader, or None if there is no file."""
    path = path_of(name)
    if path is None:
        return None
    spec = ModuleSpec(name, _Loader(name, str(path)), origin=str(path))
    # A package gets no folder to search, or Python would load its modules without our loader.
    spec.submodule_search_locations = [] if path.name == "__init__.py" else None
    spec.has_location = True
    return spec


def needs_download(name: str) -> str:
    """Returns the message that sends the user to `install-contrib` for this name."""
    if wheels.is_installed():
        return (
            f"{name} comes from TensorFlow 1.15, of which only a part is unpacked here. "
            f"Run this again: {wheels.COMMAND}"
        )
    return f"{name} comes from TensorFlow 1.15, which is not unpacked here. Run: {wheels.COMMAND}"


class _Loader(QuietLoader):
    """Marks a module as an original and runs it. A `gen_*` module gets our kernels instead."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)[redirect.ORIGINAL] = True
        if self.name.rpartition(".")[2].startswith("gen_"):
            vars(module).update(missing_internals.kernels_in(self.get_source(self.name) or ""))
        else:
            exec(self.get_code(self.name) or "", vars(module))


class OriginalsFinder(importlib.abc.MetaPathFinder):
    """Finds the originals outside `tensorflow.contrib`. It comes last, so today's modules win."""

    @override
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        is_in_a_package = any(f"{fullname}.".startswith(f"{each}.") for each in wheels.PACKAGES)
        if not is_in_a_package and fullname not in wheels.MODULES:
            return None
        if not wheels.is_installed():
            raise ModuleNotFoundError(needs_download(fullname), name=fullname)
        return spec_of(fullname)
