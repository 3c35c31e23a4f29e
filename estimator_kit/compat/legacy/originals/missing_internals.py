"""Supplies the kernels and private names that 1.15's originals need, and only they get."""

import contextlib
import functools
import re
from collections.abc import Mapping
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import core
from tensorflow.python.framework import load_library, ops
from tensorflow.python.util import _pywrap_stat_summarizer, _pywrap_tfprof, all_util

from estimator_kit.compat.kernels import (
    arrays,
    beam_search,
    block_cells,
    crosses,
    factorization,
    ffmpeg,
    images,
    neighbours,
    refused,
    text,
    variables,
)
from estimator_kit.compat.legacy import keras_layout, private_modules
from estimator_kit.compat.legacy.originals import eager_callbacks, removed_functions, wheels
from estimator_kit.compat.legacy.refusals import GoneModule, refusal
from estimator_kit.compat.legacy.views import View

_KERNELS = {
    name: function
    for module in (
        arrays, beam_search, crosses, factorization, ffmpeg, images, neighbours, text, variables,
    )
    for name, function in vars(module).items()
    if isinstance(function, FunctionType) and not name.startswith("_")
}  # fmt: skip
# A function of a `gen_*` module, and the op that it builds.
_OP_FUNCTION = re.compile(r'(?ms)^def ([a-z]\w*)\(.*?_apply_op_helper\(\s*"(\w+)"')
# Modules and names that the originals import, and that have no successor.
_GONE = {
    "tensorflow.core.framework.remote_fused_graph_execute_info_pb2": "*",
    "tensorflow.python.framework.common_shapes": "call_cpp_shape_fn",
    "tensorflow.python.keras.engine.training_arrays": "*",
    "tensorflow.python.keras.utils.io_utils": "HDF5Matrix",
    "tensorflow.python.keras.utils.layer_utils": "convert_all_kernels_in_model",
    "tensorflow_estimator.python.estimator.canned.boosted_trees": "*",
}


def kernels_in(generated_source: str) -> dict[str, Any]:
    """Returns what replaces each function of a `gen_*` module."""
    source = re.sub(r"(?m)^def \w+_eager_fallback\(", "", generated_source)
    return {
        name: _KERNELS.get(name) or refusal(f"The kernel {op_type}", refused.advice(op_type))
        for name, op_type in _OP_FUNCTION.findall(source)
    }


def _register_gradient(op_type: str) -> Any:
    """Returns a decorator that registers a gradient, unless today's TensorFlow has one."""

    def register(function: Any) -> Any:
        with contextlib.suppress(KeyError):
            ops.RegisterGradient(op_type)(function)
        return function

    return register


def _not_differentiable(op_type: str) -> None:
    with contextlib.suppress(KeyError):
        ops.NotDifferentiable(op_type)


def _load_op_library(path: str) -> Any:
    """Loads a user's own library for `tf.contrib.util.loader`. For contrib's, gives our kernels."""
    if path.startswith(str(wheels.folder())):
        return SimpleNamespace(**_KERNELS)
    return load_library.load_op_library(path)


def _keras_export_function(name: str) -> Any:
    """Returns a function of `tf.keras.experimental`, which is looked up only when it is called."""
    return lambda *args, **kwargs: getattr(tf.compat.v1.keras.experimental, name)(*args, **kwargs)


def _remove_undocumented(module_name: str, *args: Any, **kwargs: Any) -> None:
    """Strips only contrib's modules. `contrib.framework` would also strip TensorFlow's `nest`."""
    if module_name.startswith(wheels.PACKAGES):
        all_util.remove_undocumented(module_name, *args, **kwargs)


_REPLACED: dict[str, dict[str, Any]] = {
    "tensorflow.python.framework.load_library": {"load_op_library": _load_op_library},
    "tensorflow.python.framework.ops": {
        "RegisterGradient": _register_gradient,
        "NoGradient": _not_differentiable,
        "NotDifferentiable": _not_differentiable,
    },
    "tensorflow.python.util.all_util": {"remove_undocumented": _remove_undocumented},
    "tensorflow.python.ops.gen_rnn_ops": {
        "gru_block_cell": block_cells.gru_block_cell,
        "lstm_block_cell": block_cells.lstm_block_cell,
    },
    "tensorflow.python.distribute.cross_device_ops": {
        "MultiWorkerAllReduce": removed_functions.MultiWorkerAllReduce
    },
    "tensorflow.python.distribute.parameter_server_strategy": {
        "ParameterServerStrategy": tf.compat.v1.distribute.experimental.ParameterServerStrategy
    },
    # The originals only catch it. A failed op now raises its own error at once.
    "tensorflow.python.eager.core": {
        "_NotOkStatusException": (core._NotOkStatusException, tf.errors.OpError)
    },
    "tensorflow.python.keras.saving.saved_model_experimental": {
        name: _keras_export_function(name)
        for name in ("export_saved_model", "load_from_saved_model")
    },
    "tensorflow.python.ops.summary_ops_v2": {
        "create_db_writer": removed_functions.create_db_writer
    },
    "tensorflow.python.pywrap_tensorflow": {
        "DeleteProfiler": _pywrap_tfprof.DeleteProfiler,
        "DeleteStatSummarizer": removed_functions.DeleteStatSummarizer,
        "NewStatSummarizer": _pywrap_stat_summarizer.StatSummarizer,
        "StatSummarizer": _pywrap_stat_summarizer.StatSummarizer,
        "TFE_Py_Execute": pywrap_tfe.TFE_Py_Execute,
    },
}


def views(private: Mapping[str, ModuleType]) -> dict[str, ModuleType]:
    """Returns the modules that the originals see, given those that all 1.x code sees."""

    def usual(name: str) -> ModuleType | None:
        if name.startswith("tensorflow.python.keras"):
            with contextlib.suppress(AttributeError):
                keras = private["tensorflow.python.keras"]
                return functools.reduce(getattr, name.split(".")[3:], keras)
            return None
        return private.get(name) or keras_layout.import_if_there(name)

    eager_callbacks.restore()
    changed: dict[str, ModuleType] = {
        name: View(name, usual(name), **names) for name, names in _REPLACED.items()
    }
    for name, names in _GONE.items():
        if names == "*":
            changed[name] = GoneModule(name)
        else:
            gone = SimpleNamespace(**{each: refusal(f"{name}.{each}") for each in names.split()})
            changed[name] = View(name, usual(name), gone)
    return {**private, **private_modules.with_packages(changed, usual)}
