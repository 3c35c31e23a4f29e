"""Old names for modules and functions that have only moved."""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

_ESTIMATOR = "tensorflow_estimator.python.estimator"
_EMPTY_PACKAGE = ""  # For a package whose modules went to different places.
_MOVED_MODULES = {
    "tensorflow.python.estimator": _ESTIMATOR,
    **{
        f"tensorflow.python.tpu.{name}": f"{_ESTIMATOR}.tpu.{name}"
        for name in ("error_handling", "tpu_config", "tpu_context", "tpu_estimator", "util")
    },
    "tensorflow.python.tpu.async_checkpoint": f"{__package__}.removed.async_checkpoint",
    "tensorflow.python.training.training_ops": "tensorflow.python.ops.gen_training_ops",
    "tensorflow.python.training.gen_training_ops": "tensorflow.python.ops.gen_training_ops",
    "tensorflow.python.training.tracking": _EMPTY_PACKAGE,
    **{
        f"tensorflow.python.training.tracking.{name}": f"tensorflow.python.trackable.{name}"
        for name in ("base", "data_structures", "python_state")
    },
    "tensorflow.python.training.tracking.tracking": "tensorflow.python.trackable.autotrackable",
    "tensorflow.python.training.tracking.util": "tensorflow.python.checkpoint.checkpoint",
    # TensorFlow's own `python.layers.normalization`, and so slim's batch_norm, asks for this path.
    "tf_keras.legacy_tf_layers": "tf_keras.src.legacy_tf_layers",
}
_MODULES = Patch(
    "sys:meta_path",
    Scope.INSTALL,
    "Serves private modules under the old paths that legacy code imports",
)
_TENSOR_LIKE = Patch(
    "python.framework.ops:register_dense_tensor_like_type,is_dense_tensor_like",
    Scope.INSTALL,
    "Libraries with a tensor class of their own, such as Mesh TensorFlow, call them",
    adds=True,
)


def _moved(old: str, new: str, names: str, now: str | None = None) -> tuple[Patch, str, list[str]]:
    """Takes two modules under `tensorflow.python`, the old names, and a new one if it changed."""
    patch = Patch(f"python.{old}:{names}", Scope.INSTALL, f"Has moved to `{new}`", adds=True)
    return patch, new, [now] if now else patch.names


_TO_CONSTANTS = "framework.convert_to_constants", "convert_variables_to_constants"
_MOVED_NAMES = (
    _moved("framework.ops", "framework.tensor", "Tensor"),
    _moved("framework.ops", "framework.indexed_slices", "IndexedSlices,IndexedSlicesValue"),
    _moved("framework.ops", "framework.indexed_slices", "convert_to_tensor_or_indexed_slices"),
    _moved(
        "framework.ops",
        "framework.tensor_conversion_registry",
        "register_tensor_conversion_function",
    ),
    _moved("framework.graph_util", *_TO_CONSTANTS),
    _moved("framework.graph_util_impl", *_TO_CONSTANTS),
    _moved("util.nest", "util.nest", "is_sequence", now="is_nested"),
    _moved("data.util.nest", "data.util.nest", "is_sequence", now="is_nested"),
    _moved("ops.variable_scope", "ops.variable_v1", "variable", now="VariableV1"),
    _moved("ops.array_ops", "ops.array_ops_stack", "stack,unstack"),
    _moved("ops.control_flow_ops", "ops.cond", "cond"),
    _moved("ops.control_flow_ops", "ops.control_flow_assert", "Assert"),
    _moved("ops.control_flow_ops", "ops.control_flow_case", "case"),
    _moved("ops.control_flow_ops", "ops.control_flow_switch_case", "switch_case"),
    _moved("ops.control_flow_ops", "ops.while_loop", "while_loop"),
    _moved("ops.resource_variable_ops", "ops.ref_variable", "_to_proto_fn,_from_proto_fn"),
    _moved("ops.variables", "ops.ref_variable", "RefVariable"),
    _moved("ops.variables", "ops.variable_v1", "VariableV1"),
)


def restore() -> None:
    missing = {old: new for old, new in _MOVED_MODULES.items() if not _exists(old)}
    _MODULES.owners()[0].meta_path.insert(0, _AliasFinder(missing))
    for patch, new, names in _MOVED_NAMES:
        patch.set(*(getattr(_private(new), name) for name in names))
    kinds: list[type] = []
    is_tensor = _private("framework.tensor_util").is_tf_type
    _TENSOR_LIKE.set(kinds.append, lambda value: is_tensor(value) or isinstance(value, (*kinds,)))


def _private(name: str) -> ModuleType:
    return importlib.import_module(f"tensorflow.python.{name}")


def _exists(name: str) -> bool:
    # Importing tf_keras just to look would load a second Keras on TensorFlow 2.15.
    try:
        return not name.startswith("tf_keras") and importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        return False


class _AliasFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives the very module under its old name. A second copy would have its own classes."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        self._moves = moves

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if self._moves.get(fullname) == _EMPTY_PACKAGE:
            return ModuleSpec(fullname, None, is_package=True)
        for old, new in self._moves.items():
            if new and f"{fullname}.".startswith(f"{old}."):
                name = new + fullname.removeprefix(old)
                if name in sys.modules or importlib.util.find_spec(name):
                    return ModuleSpec(fullname, self, loader_state=name)
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)
