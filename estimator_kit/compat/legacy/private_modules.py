"""The modules under `tensorflow.python` and `compat.v2` that must look different to 1.x code."""

import importlib
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import device_spec, ops

from estimator_kit.compat.legacy import keras_layout
from estimator_kit.compat.legacy.old_answers import namespace
from estimator_kit.compat.legacy.refusals import GoneModule
from estimator_kit.compat.legacy.views import View, is_on_disk

_CELLS = ("layers.rnn.legacy_cells", "layers.rnn.legacy_cell_wrappers")
# TensorFlow has dropped these, or has a stale copy of Keras there, with other classes.
_IN_KERAS = {
    "feature_column.dense_features": ("feature_column.dense_features",),
    "feature_column.dense_features_v2": ("feature_column.dense_features_v2",),
    "feature_column.sequence_feature_column": ("feature_column.sequence_feature_column",),
    "ops.rnn_cell": _CELLS,
    "ops.rnn_cell_impl": _CELLS,
    "ops.rnn_cell_wrapper_impl": _CELLS,
    **{
        f"layers.{name}": (f"legacy_tf_layers.{name}",)
        for name in ("base", "convolutional", "core", "normalization", "pooling")
    },
}
# 1.15's `tensorflow.python` imported these modules, and all that became the public API.
_AT_THE_TOP = {
    **{
        name: f"tensorflow.python.{package}.{name}"
        for package, names in {
            "eager": "context wrap_function",
            "framework": "common_shapes config constant_op dtypes errors errors_impl graph_util "
            "random_seed sparse_tensor tensor_shape tensor_spec tensor_util type_spec",
            "lib.io": "file_io",
            "ops": "array_ops check_ops clip_ops control_flow_ops control_flow_util gen_array_ops "
            "gen_control_flow_ops gen_data_flow_ops gen_io_ops gen_linalg_ops gen_math_ops "
            "gen_nn_ops gen_parsing_ops gen_random_ops gen_sparse_ops gen_state_ops "
            "gen_string_ops list_ops math_ops nn_ops random_ops resource_variable_ops rnn rnn_cell "
            "sparse_ops state_ops tensor_array_ops",
            "platform": "tf_logging",
            "util": "deprecation dispatch function_utils nest object_identity tf_inspect",
        }.items()
        for name in names.split()
    },
    "framework_ops": "tensorflow.python.framework.ops",
    "vs": "tensorflow.python.ops.variable_scope",
}


class _TopOfTheSource:
    """Has the names that 1.15's `tensorflow.python` had beside its submodules."""

    def __init__(self, views: Mapping[str, ModuleType]) -> None:
        self._views = views

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or is_on_disk(f"tensorflow.python.{name}"):
            raise AttributeError(name)
        if module := _AT_THE_TOP.get(name):
            return self._views.get(module) or importlib.import_module(module)
        if hasattr(tf.compat.v1, name):
            return getattr(tf.compat.v1, name)
        return getattr(importlib.import_module("tensorflow.python.ops.standard_ops"), name)


def views() -> dict[str, ModuleType]:
    """Returns a view of each such module, and of the packages that lead to it, by full name."""
    keras = keras_layout.package()
    # These are asked for a name before today's module of the same path, if there still is one.
    preferred = {
        path: [importlib.import_module(f"{keras}.src.{each}") for each in sources]
        for path, sources in _IN_KERAS.items()
    }
    preferred["layers.layers"] = [tf.compat.v1.layers]
    preferred["pywrap_tensorflow"] = [
        importlib.import_module("tensorflow.python.training.py_checkpoint_reader")
    ]
    found: dict[str, ModuleType] = {}
    for path, sources in preferred.items():
        name = f"tensorflow.python.{path}"
        if todays := keras_layout.import_if_there(name):
            sources.append(todays)
        found[name] = View(name, *sources)
    # TensorFlow chose the class at its import, when 2.x behaviour was still on.
    name = "tensorflow.python.framework.device"
    found[name] = View(name, importlib.import_module(name), DeviceSpec=device_spec.DeviceSpecV1)
    found["tensorflow.python.keras"] = keras_layout.view(
        "tensorflow.python.keras", tf.compat.v1.keras
    )
    name = "tensorflow.tools.graph_transforms"
    found[name] = GoneModule(name)
    for name, view in namespace.views().items():
        found.setdefault(name, view)
    # Among those, `framework.ops` hid the package `ops`. Here each shows the names of both.
    name = "tensorflow.python.ops"
    found[name] = View(name, importlib.import_module(name), ops)
    name = "tensorflow.python"
    found[name] = View(name, importlib.import_module(name), _TopOfTheSource(dict(found)))
    return with_packages(found, lambda name: found.get(name) or importlib.import_module(name))


def with_packages(
    modules: Mapping[str, ModuleType], base_of: Callable[[str], ModuleType | None]
) -> dict[str, ModuleType]:
    """Adds views of the packages that lead to `modules`, each over what `base_of` gives."""
    found = dict(modules)
    packages = {name.rsplit(".", up)[0] for name in modules for up in range(1, name.count("."))}
    for package in sorted(packages, reverse=True):
        children = {
            name.rpartition(".")[2]: view
            for name, view in found.items()
            if name.rpartition(".")[0] == package
        }
        found[package] = View(package, base_of(package), **children)
    return found
