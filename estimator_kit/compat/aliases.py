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
_MOVED_MODULES = {
    "tensorflow.python.estimator": _ESTIMATOR,
    **{
        f"tensorflow.python.tpu.{name}": f"{_ESTIMATOR}.tpu.{name}"
        for name in ("error_handling", "tpu_config", "tpu_context", "tpu_estimator", "util")
    },
    "tensorflow.python.tpu.async_checkpoint": f"{__package__}.removed.async_checkpoint",
    "tensorflow.python.training.training_ops": "tensorflow.python.ops.gen_training_ops",
    "tensorflow.python.training.gen_training_ops": "tensorflow.python.ops.gen_training_ops",
    # TensorFlow's own `python.layers.normalization`, and so slim's batch_norm, asks for this path.
    "tf_keras.legacy_tf_layers": "tf_keras.src.legacy_tf_layers",
}

# Under tensorflow.python: the module that had the names, the one that has them, and the names.
_MOVED_NAMES = (
    ("framework.ops", "framework.tensor", "Tensor"),
    ("framework.ops", "framework.indexed_slices", "IndexedSlices"),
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
            vars(_private(old)).setdefault(name, getattr(_private(new), name))
    vars(_private("ops.variable_scope")).setdefault(
        "variable", _private("ops.variable_v1").VariableV1
    )


def _private(name: str) -> ModuleType:
    return importlib.import_module(f"tensorflow.python.{name}")


def _exists(name: str) -> bool:
    # Importing tf_keras just to look would load a second Keras on TensorFlow 2.15.
    return not name.startswith("tf_keras") and importlib.util.find_spec(name) is not None


class _AliasFinder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives the very module under its old name. A second copy would have its own classes."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        self._moves = moves

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        for old, new in self._moves.items():
            if fullname == old or fullname.startswith(f"{old}."):
                name = new + fullname.removeprefix(old)
                if name in sys.modules or importlib.util.find_spec(name):
                    return ModuleSpec(fullname, self, loader_state=name)
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)
