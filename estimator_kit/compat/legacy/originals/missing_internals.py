"""Supplies the kernels and private names that 1.15's originals need, and only they get."""

import contextlib
import functools
import re
from collections.abc import Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

from tensorflow.python.framework import load_library, ops
from tensorflow.python.util import all_util

from estimator_kit.compat.kernels import beam_search, block_cells, crosses, images
from estimator_kit.compat.legacy import keras_layout, private_modules
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.refusals import GoneModule, refusal
from estimator_kit.compat.legacy.views import View

_KERNELS = {
    function.__name__: function
    for function in (
        beam_search.gather_tree,
        crosses.sparse_feature_cross,
        crosses.sparse_feature_cross_v2,
        images.adjust_hsv_in_yiq,
        images.bipartite_match,
        images.image_projective_transform,
        images.image_projective_transform_v2,
        images.resampler,
    )
}
# Modules and names that the originals import, and that have no successor.
_GONE = {
    "tensorflow.core.framework.remote_fused_graph_execute_info_pb2": "*",
    "tensorflow.python.data.experimental.ops.threadpool": "*",
    "tensorflow.python.eager.execution_callbacks": "*",
    "tensorflow.python.framework.common_shapes": "call_cpp_shape_fn",
    "tensorflow.python.keras.engine.training_arrays": "*",
    "tensorflow.python.keras.saving.saved_model_experimental": "*",
    "tensorflow.python.keras.utils.io_utils": "HDF5Matrix",
    "tensorflow.python.keras.utils.layer_utils": "convert_all_kernels_in_model",
    "tensorflow.python.ops.summary_ops_v2": "create_db_writer",
    "tensorflow.python.profiler.profile_context": "*",
    "tensorflow.python.pywrap_tensorflow": "DeleteStatSummarizer NewStatSummarizer StatSummarizer",
    "tensorflow_estimator.python.estimator.canned.boosted_trees": "*",
}


def kernels_in(generated_source: str) -> dict[str, Any]:
    """Returns what replaces each function of a `gen_*` module."""
    return {
        name: _KERNELS.get(name) or refusal(f"The kernel {name.title().replace('_', '')}")
        for name in re.findall(r"(?m)^def ([a-z]\w*)\(", generated_source)
        if not name.endswith("_eager_fallback")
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
    """Loads a user's own library for `tf.contrib.util.loader`, and skips those of contrib."""
    return path if path.startswith(str(wheels.folder())) else load_library.load_op_library(path)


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
}


def views(private: Mapping[str, ModuleType]) -> dict[str, ModuleType]:
    """Returns the modules that the originals see, given those that all 1.x code sees."""

    def usual(name: str) -> ModuleType | None:
        if name.startswith("tensorflow.python.keras"):
            return functools.reduce(
                getattr, name.split(".")[3:], private["tensorflow.python.keras"]
            )
        return private.get(name) or keras_layout.import_if_there(name)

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
