"""Old names for modules and functions that have only moved."""

import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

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

# Under tensorflow.python: the module that had the names, the one that has them, and the names,
# as `old=new` where they changed.
_MOVED_NAMES = (
    ("framework.ops", "framework.tensor", "Tensor"),
    ("framework.ops", "framework.indexed_slices", "IndexedSlices IndexedSlicesValue"),
    ("framework.ops", "framework.indexed_slices", "convert_to_tensor_or_indexed_slices"),
    (
        "framework.ops",
        "framework.tensor_conversion_registry",
        "register_tensor_conversion_function",
    ),
    ("framework.graph_util", "framework.convert_to_constants", "convert_variables_to_constants"),
    (
        "framework.graph_util_impl",
        "framework.convert_to_constants",
        "convert_variables_to_constants",
    ),
    ("util.nest", "util.nest", "is_sequence=is_nested"),
    ("data.util.nest", "data.util.nest", "is_sequence=is_nested"),
    ("ops.variable_scope", "ops.variable_v1", "variable=VariableV1"),
    ("ops.array_ops", "ops.array_ops_stack", "stack unstack"),
    ("ops.control_flow_ops", "ops.cond", "cond"),
    ("ops.control_flow_ops", "ops.control_flow_assert", "Assert"),
    ("ops.control_flow_ops", "ops.control_flow_case", "case"),
    ("ops.control_flow_ops", "ops.control_flow_switch_case", "switch_case"),
    ("ops.control_flow_ops", "ops.while_loop", "while_loop"),
    ("ops.resource_variable_ops", "ops.ref_variable", "_to_proto_fn _from_proto_fn"),
    ("ops.variables", "ops.ref_variable", "RefVariable"),
    ("ops.variables", "ops.variable_v1", "VariableV1"),
)


def restore() -> None:
    missing = {old: new for old, new in _MOVED_MODULES.items() if not _exists(old)}
    sys.meta_path.insert(0, _AliasFinder(missing))
    for old, new, names in _MOVED_NAMES:
        for name in names.split():
            was, _, now = name.partition("=")
            vars(_private(old)).setdefault(was, getattr(_private(new), now or was))
    _restore_tensor_like_registry(_private("framework.ops"))


def _restore_tensor_like_registry(ops: ModuleType) -> None:
    """Libraries with a tensor class of their own, such as Mesh TensorFlow, call it at import."""
    registered: list[type] = []
    is_tensor = _private("framework.tensor_util").is_tf_type
    vars(ops).setdefault("register_dense_tensor_like_type", registered.append)
    vars(ops).setdefault(
        "is_dense_tensor_like", lambda value: is_tensor(value) or isinstance(value, (*registered,))
    )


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
