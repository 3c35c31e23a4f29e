"""Keras 2 under the module paths that it had while code imported from its source."""

import importlib
from types import ModuleType
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.refusals import refusal
from estimator_kit.compat.legacy.views import View, walk

# Modules that have since been split or merged. Each now shows what its parent does.
_OLD_MODULES = {
    "": "optimizer_v2",
    "backend": "tensorflow_backend",
    "engine": "network topology",
    "layers": "advanced_activations convolutional_recurrent cudnn_recurrent embeddings local merge "
    "noise recurrent recurrent_v2 wrappers",
    "optimizer_v2": "adadelta adagrad adam adamax ftrl gradient_descent nadam optimizer_v2 rmsprop",
}
# Modules whose code is elsewhere in today's source, and where that is.
_MOVED_SOURCE = {
    "combinations": "testing_infra.test_combinations",
    "engine": "utils.layer_utils",
    "engine.base_layer": "engine.node",
    "engine.training": "engine.training_v1",
    "engine.training_utils": "engine.training_utils_v1",
    "initializers.initializers_v2": "initializers.initializers",
    "keras_parameterized": "testing_infra.test_combinations",
    "layers.convolutional": "layers.convolutional.base_conv",
    "layers.convolutional_recurrent": "layers.rnn.base_conv_rnn layers.rnn.base_conv_lstm",
    "layers.cudnn_recurrent": "layers.rnn.cudnn_gru layers.rnn.cudnn_lstm",
    "layers.dense_attention": "layers.attention.base_dense_attention",
    "layers.einsum_dense": "layers.core.einsum_dense",
    "layers.multi_head_attention": "layers.attention.multi_head_attention",
    "layers.normalization": "layers.normalization.batch_normalization",
    "layers.normalization_v2": "layers.normalization.batch_normalization",
    "layers.recurrent": "layers.rnn.dropout_rnn_cell_mixin",
    "metrics.metrics": "metrics",
    "models": "models.cloning",
    "optimizer_v1": "optimizers.optimizer_v1",
    "optimizer_v2.learning_rate_schedule": "optimizers.schedules.learning_rate_schedule",
    "optimizer_v2.utils": "optimizers.utils",
    "preprocessing.dataset_utils": "utils.dataset_utils",
    "preprocessing.image_dataset": "utils.image_dataset",
    "preprocessing.text_dataset": "utils.text_dataset",
    "preprocessing.timeseries": "utils.timeseries_dataset",
    "saving": "saving.legacy.hdf5_format saving.legacy.model_config saving.legacy.saving_utils",
    "saving.hdf5_format": "saving.legacy.hdf5_format",
    "saving.model_config": "saving.legacy.model_config",
    "saving.save": "saving.legacy.save",
    "saving.saving_utils": "saving.legacy.saving_utils",
    "testing_utils": "testing_infra.test_utils",
    "utils": "saving.legacy.serialization utils.layer_utils",
    "utils.tf_utils": "utils.control_flow_util",
}
# Second names of modules, which `keras.optimizers` had until 2.10.
_ALIASES = {
    "optimizers.optimizer_v2": "optimizer_v2",
    **{
        f"optimizers.{name}_v2": f"optimizer_v2.{name}"
        for name in _OLD_MODULES["optimizer_v2"].split()
    },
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
        moved = [import_if_there(f"{package}.src.{x}") for x in _MOVED_SOURCE.get(path, "").split()]
        super().__init__(name, *filter(None, (public, source, *homes, *moved)))
        self.__path = path
        self.__api = api
        self.__package = package
        self.__public = public
        # Where its submodules look last.
        self.__homes = (public, *homes) if public and path else homes
        if path.startswith("optimizer_v2"):
            self.OptimizerV2 = api.optimizers.legacy.Optimizer
        if path == "engine.network":
            self.Network = api.Model
        if path == "layers.recurrent" and hasattr(api.experimental, "PeepholeLSTMCell"):
            self.PeepholeLSTMCell = api.experimental.PeepholeLSTMCell
        if path == "utils":
            self.multi_gpu_model = refusal("keras.utils.multi_gpu_model")
        if path == "testing_utils":
            self.should_run_tf_function = tf.executing_eagerly
        if path == "layers":  # `from keras.layers import *` brought these along.
            self.K, self.initializers = api.backend, api.initializers

    def __getattr__(self, name: str) -> Any:
        path = f"{self.__path}.{name}".lstrip(".")
        if path in _ALIASES:
            root = view(self.__name__.removesuffix(f".{self.__path}"), self.__api)
            return walk(root, name, _ALIASES[path].split("."))
        if self.__public and hasattr(self.__public, name):
            is_module = isinstance(getattr(self.__public, name), ModuleType)
        else:
            is_old = name in _OLD_MODULES.get(self.__path, "").split() or path in _MOVED_SOURCE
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
