"""Changes what an import means to the user's code, and to that code alone.

TensorFlow, Keras and this package import `tensorflow` too, some of them lazily, and must get the
real one. So `sys.modules` stays as it is, and the import functions look at who is asking.
"""

import builtins
import functools
import importlib
import pathlib
import sys
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

Resolver = Callable[[str, Sequence[str]], ModuleType]
"""Takes a module's full name and the names wanted from it, and returns the module to use."""

_TRIGGERS = ("tensorflow", "tensorflow_estimator", "keras", "tf_keras")
# Today's releases of these are written for TensorFlow 2.
_MODERN = frozenset({
    *_TRIGGERS, "estimator_kit", "jax", "tensorboard", "tf_slim", "keras_hub",
    "tensorflow_addons", "tensorflow_datasets", "tensorflow_hub", "tensorflow_io",
    "tensorflow_io_gcs_filesystem", "tensorflow_probability", "tensorflow_ranking",
    "tensorflow_serving", "tensorflow_text",
})  # fmt: skip
_BUILDERS = tuple(
    str(pathlib.Path(__file__).parents[3] / name / "_")[:-1] for name in ("model_fns", "input_fns")
)

_resolvers: dict[str, Resolver] = {}
_pending: list[Callable[[], None]] = []
_STATEMENT = Patch(
    "builtins:__import__",
    Scope.LEGACY,
    "What `tensorflow` and `keras` mean must depend on who imports them",
)
_FUNCTION = Patch("importlib:import_module", Scope.LEGACY, "Must agree with the import statement")


def before_tensorflow_loads(action: Callable[[], None]) -> None:
    """Waits for the first import, as scripts set environment variables above that line."""
    _pending.append(action)
    _patch()


def register(package: str, resolver: Resolver) -> None:
    _resolvers[package] = resolver
    _patch()


def _resolver_for(name: str, importer: Mapping[str, Any]) -> Resolver | None:
    package = name.partition(".")[0]
    if package not in _TRIGGERS:
        return None
    while _pending:
        _pending.pop()()
    if str(importer.get("__name__")).partition(".")[0] in _MODERN:
        return None
    return None if is_a_builder(importer) else _resolvers.get(package)


def is_a_builder(module: Mapping[str, Any]) -> bool:
    """By path, as a legacy project may have a `model_fns` of its own."""
    return str(module.get("__file__")).startswith(_BUILDERS)


@functools.cache
def _patch() -> None:
    statement, function = builtins.__import__, importlib.import_module

    def __import__(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        resolver = None if level else _resolver_for(name, globals or sys._getframe(1).f_globals)
        if resolver is None:
            return statement(name, globals, locals, fromlist, level)
        module = resolver(name, fromlist or ())
        return module if fromlist else resolver(name.partition(".")[0], ())

    @functools.wraps(function)
    def import_module(name: str, package: str | None = None) -> ModuleType:
        resolver = _resolver_for(name, sys._getframe(1).f_globals)
        return resolver(name, ()) if resolver else function(name, package)

    _STATEMENT.set(__import__)
    _FUNCTION.set(import_module)
