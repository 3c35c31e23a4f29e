"""Keras 2 under the module paths that it had while code imported from its source."""

import importlib
from types import ModuleType
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.refusals import refusal
from estimator_kit.compat.legacy.views import View

# Modules that have since been split or merged. Each now shows what its parent does.
_OLD_MODULES = {
    "": "optimizer_v2",
    "backend": "tensorflow_backend",
    "engine": "network topology",
    "layers": "advanced_activations convolutional_recurrent cudnn_recurrent embeddings local merge "
    "noise recurrent recurrent_v2 wrappers",
    "optimizer_v2": "adadelta adagrad adam adamax ftrl gradient_descent nadam optimizer_v2 rmsprop",
}
# Where the API has the names of the packages that are no part of it.
_PUBLIC_HOMES = {"engine": ("layers", "models"), "optimizer_v2": ("optimizers.legacy",)}


def package() -> str:
    """Names the package that `tf.keras` comes from."""
    return tf.keras.layers.Layer.__module__.partition(".")[0]


def view(name: str, api: ModuleType) -> ModuleType:
    """Returns a module called `name` that shows a Keras API, under its old paths too."""
    return _KerasView(name, "", api, package(), homes=())


class _KerasView(View):
    """Shows one module of Keras.

    It looks for a name in the API at this path, then in today's source, then in the API further up.
    """

    def __init__(
        self, name: str, path: str, api: ModuleType, package: str, homes: tuple[ModuleType, ...]
    ) -> None:
        public = _public(api, path)
        source = import_if_there(f"{package}.src.{path}".rstrip("."))
        homes = (*(_public(api, home) for home in _PUBLIC_HOMES.get(path, ())), *homes)
        super().__init__(name, *filter(None, (public, source)), *homes)
        self.__path = path
        self.__api = api
        self.__package = package
        self.__public = public
        # Where its submodules look last.
        self.__homes = (public, *homes) if public and path else homes
        if path.startswith("optimizer_v2"):
            self.OptimizerV2 = api.optimizers.legacy.Optimizer
        if path == "utils":
            self.multi_gpu_model = refusal("keras.utils.multi_gpu_model")
        if path == "layers":  # `from keras.layers import *` brought these along.
            self.K, self.initializers = api.backend, api.initializers

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__path}.{name}".lstrip(".")
        if self.__public and hasattr(self.__public, name):
            is_module = isinstance(getattr(self.__public, name), ModuleType)
        else:
            is_old = name in _OLD_MODULES.get(self.__path, "").split()
            is_module = is_old or bool(import_if_there(f"{self.__package}.src.{path}"))
        if not is_module:
            return super().__getattr__(name)
        child = _KerasView(
            f"{self.__name__}.{name}", path, self.__api, self.__package, self.__homes
        )
        return vars(self).setdefault(name, child)


def _public(api: Any, path: str) -> Any:
    """Returns the API's module at a dotted path, or None if it has none there."""
    for part in filter(None, path.split(".")):
        api = getattr(api, part, None)
    return api if isinstance(api, ModuleType) else None


def import_if_there(name: str) -> ModuleType | None:
    """Imports a module, or returns None if there is none of that name."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return None
