"""Makes `import keras` load standalone Keras, under its own name.

Pickles and libraries know its modules by name, so they must be in `sys.modules`. The installed
Keras gives way. Its code lives on in `keras.src`, and TensorFlow still gets it from `import keras`.
"""

import functools
import importlib.abc
import os
import pathlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from typing_extensions import override

from estimator_kit.compat.legacy import own_code, redirect
from estimator_kit.compat.legacy.originals.old_keras import (
    choice,
    dependencies,
    lambdas,
    published,
    scikit_learn,
    update_order,
)
from estimator_kit.compat.legacy.originals.quiet_loader import QuietLoader
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.patches import Patch, Scope, wrapper
from estimator_kit.contract.errors import UsageError

_FINDER = Patch("sys:meta_path", Scope.LEGACY, "Serves standalone Keras and its two companions")
_FOR_CHILDREN = Patch(
    f"${choice.VARIABLE}",
    Scope.TF1,
    "Gives child processes the release of standalone Keras that this one has loaded",
    on_demand=True,
)
_COMPANIONS = ("keras_applications", "keras_preprocessing")
# The parts of the installed Keras that no standalone release had. They keep their names.
_ONLY_INSTALLED = ("src", "api", "protobuf", "_tf_keras")

_displaced: dict[str, ModuleType] = {}
_is_in_place = False


def serve_companions() -> None:
    """Serves keras_applications and keras_preprocessing, which came with TensorFlow."""
    with _FINDER.applying():
        if not any(isinstance(each, _Finder) for each in sys.meta_path):
            sys.meta_path.insert(0, _Finder())
    for package in _COMPANIONS:
        redirect.register(package, _import_companion)


def serve_keras(tf_keras: "redirect.Resolver") -> None:
    """Has legacy code's `import keras` give the project's release. `tf_keras` serves 2.4 and on."""
    redirect.register("keras", functools.partial(_import_keras, tf_keras))


def serve_tf_keras(tf_keras: "redirect.Resolver") -> None:
    """Has `tf_keras` answer 2.x code's `import keras`, unless its pin shows that it is 1.x code."""

    def resolve(name: str, wanted: Sequence[str]) -> ModuleType:
        if written_for.named() is None and _chosen().needs_tensorflow_1:
            raise UsageError(
                f"{_chosen().source} asks for a Keras that ran only on TensorFlow 1.x. Add --tf1 "
                f"to get it, or set {choice.VARIABLE}={choice.TF_KERAS} for Keras 2.15's results."
            )
        return tf_keras(name, wanted)

    redirect.register("keras", resolve)


def has(package: str) -> bool:
    """Returns whether standalone Keras, or one of its companions, is there to be imported."""
    is_used = package != "keras" or _own_copy(package) or _chosen().is_standalone
    return bool(is_used and _folder_of(package))


@functools.cache
def _chosen() -> choice.Choice:
    """Returns the releases for the project whose code is importing them now."""
    return choice.for_project(own_code.files_on_the_stack() or [os.curdir])


def _import_keras(tf_keras: "redirect.Resolver", name: str, wanted: Sequence[str]) -> ModuleType:
    if not _is_in_place:
        if not _own_copy("keras") and not _chosen().is_standalone:
            return tf_keras(name, wanted)
        _take_the_name()
    return redirect.import_plainly(name, wanted)


def _import_companion(name: str, wanted: Sequence[str]) -> ModuleType:
    package = name.partition(".")[0]
    if package not in sys.modules:
        _require(package)
    return redirect.import_plainly(name, wanted)


def _take_the_name() -> None:
    """Loads standalone Keras as `keras`, and keeps the installed one for TensorFlow."""
    global _is_in_place
    _require("keras")
    _FOR_CHILDREN.overwrite(_chosen().as_variable())
    dependencies.supply()
    for name in list(sys.modules):
        if _is_standalone_name(name):
            _displaced[name] = sys.modules.pop(name)
    redirect.register("keras", _import_installed, redirect.MODERN)
    _is_in_place = True


def _import_installed(name: str, wanted: Sequence[str]) -> ModuleType:
    return _displaced.get(name) or redirect.import_plainly(name, wanted)


def _is_standalone_name(name: str) -> bool:
    package, *path = name.split(".")
    return package == "keras" and not (path and path[0] in _ONLY_INSTALLED)


def _require(package: str) -> None:
    """Raises an error that names the command, unless the package's files are there."""
    if _folder_of(package):
        return
    chosen = _chosen()
    problem = f"{package} {chosen.releases[package]} is not unpacked here. Run: {chosen.command()}"
    if package != "keras":
        raise ModuleNotFoundError(problem, name=package)
    if chosen.source:
        # It is no ImportError, as code that then fell back on tf.keras would get other numbers.
        raise UsageError(f"{chosen.source} asks for standalone Keras, and {problem}")
    raise ModuleNotFoundError(f"For 1.x code, `keras` is standalone Keras. {problem}", name=package)


def _folder_of(package: str) -> pathlib.Path | None:
    """Returns the folder of a package, or None if it is neither the user's own nor unpacked."""
    if own := _own_copy(package):
        return own
    bundle = published.bundle(package, _chosen().releases[package])
    return bundle.folder / package if bundle.is_installed() else None


def _own_copy(package: str) -> pathlib.Path | None:
    """Returns the folder of a copy on `sys.path`, such as a fork that is part of the project."""
    spec = PathFinder.find_spec(package)
    if spec is None or spec.origin is None or not spec.submodule_search_locations:
        return None
    folder = pathlib.Path(spec.origin).parent
    is_old = package != "keras" or (folder / "backend/tensorflow_backend.py").is_file()
    return folder if is_old else None


class _Finder(importlib.abc.MetaPathFinder):
    """Finds the modules of the three packages, and gives them our loader."""

    @override
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package = fullname.partition(".")[0]
        if package not in _COMPANIONS and not (_is_in_place and _is_standalone_name(fullname)):
            return None
        if fullname == package:
            folder = _folder_of(package)
            if folder is None:
                return None
            path = [str(folder.parent)]
        spec = PathFinder.find_spec(fullname, path)
        if spec and spec.origin and spec.origin.endswith(".py"):
            spec.loader = _Loader(fullname, spec.origin)
        return spec


class _Loader(QuietLoader):
    """Marks a module as legacy code, runs it, and then supplies what it lacks."""

    @override
    def exec_module(self, module: ModuleType) -> None:
        vars(module)[redirect.OLD_KERAS] = True
        with dependencies.loading(module):
            super().exec_module(module)
        if self.name == "keras.wrappers.scikit_learn":
            scikit_learn.adapt(module.BaseWrapper)
        elif self.name == "keras.optimizers":
            update_order.fix(module.Optimizer)
        elif self.name == "keras.utils.generic_utils":
            vars(module)["func_load"] = wrapper(module.func_load, lambdas.load_function)
