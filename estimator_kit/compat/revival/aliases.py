"""Old names for private modules and functions that have only moved."""

import contextlib
import functools
import importlib
from typing import Any

from estimator_kit.compat import import_hooks
from estimator_kit.compat.patches import Patch, Scope

_ESTIMATOR = "tensorflow_estimator.python.estimator"
_TRACKING = "training.tracking"

# Names here are of modules under `tensorflow.python`.
_MOVED_MODULES = {
    "distribute.distribution_strategy_context": "distribute.distribute_lib",
    "training.distribute": "distribute.distribute_lib",
    "training.distribution_strategy_context": "distribute.distribute_lib",
    "training.gen_training_ops": "ops.gen_training_ops",
    "training.training_ops": "ops.gen_training_ops",
    "training.saving.functional_saver": "checkpoint.functional_saver",
    **{
        f"{_TRACKING}.{name}": f"trackable.{name}"
        for name in ("base", "data_structures", "layer_utils", "python_state")
    },
    f"{_TRACKING}.graph_view": "checkpoint.graph_view",
    f"{_TRACKING}.tracking": "trackable.autotrackable",
    f"{_TRACKING}.util": "checkpoint.checkpoint",
    "util.deprecation_wrapper": "util.module_wrapper",
}
_MOVED_OUT = {
    "estimator": _ESTIMATOR,
    **{
        f"tpu.{name}": f"{_ESTIMATOR}.tpu.{name}"
        for name in ("error_handling", "tpu_config", "tpu_context", "tpu_estimator", "util")
    },
    "tpu.async_checkpoint": f"{__package__}.removed.async_checkpoint",
    _TRACKING: "",
}
# Each module that was split, and those that its names went to.
_SPLIT = {
    "data.ops.dataset_ops": "data.ops.options data.ops.batch_op data.ops.cache_op "
    "data.ops.concatenate_op data.ops.filter_op data.ops.flat_map_op "
    "data.ops.from_tensor_slices_op "
    "data.ops.from_tensors_op data.ops.map_op data.ops.prefetch_op data.ops.repeat_op",
    "data.util.nest": "util.nest",
    "distribute.values": "distribute.distribute_utils distribute.tpu_values distribute.ps_values",
    "eager.tape": "eager.record",
    "feature_column.feature_column_v2": "feature_column.feature_column_v2_types",
    "framework.graph_util": "framework.convert_to_constants",
    "framework.graph_util_impl": "framework.convert_to_constants",
    "framework.ops": "framework.tensor framework.indexed_slices framework.stack "
    "framework.tensor_conversion framework.tensor_conversion_registry",
    "framework.tensor_util": "ops.shape_util",
    "ops.array_ops": "ops.array_ops_stack ops.tensor_getitem_override",
    "ops.control_flow_ops": "ops.cond ops.control_flow_assert ops.control_flow_case "
    "ops.control_flow_switch_case ops.while_loop",
    "ops.custom_gradient": "ops.handle_data_util",
    "ops.gen_dataset_ops": "ops.gen_optional_ops",
    "ops.gen_math_ops": "ops.gen_special_math_ops",
    "ops.gradients_util": "eager.backprop_util",
    "ops.math_ops": "ops.bincount_ops ops.special_math_ops",
    "ops.nn_grad": "ops.nn_fused_batch_norm_grad",
    "ops.nn_impl": "ops.nn_impl_distribute",
    "ops.random_ops": "ops.random_crop_ops",
    "ops.resource_variable_ops": "ops.ref_variable",
    "ops.variable_scope": "ops.resource_variables_toggle ops.ref_variable",
    "ops.variables": "ops.ref_variable ops.variable_v1",
    "saved_model.utils_impl": "saved_model.path_helpers",
    "tpu.tpu": "tpu.tpu_replication",
    "tpu.tpu_strategy_util": "distribute.cluster_resolver.tpu.tpu_cluster_resolver",
    "trackable.autotrackable": "trackable.resource trackable.asset",
    "trackable.base": "checkpoint.restore",
}
_RENAMED = {
    "data.ops.iterator_ops": {"IteratorV2": "OwnedIterator"},
    "data.util.nest": {"is_sequence": "is_nested"},
    "ops.variable_scope": {"variable": "ops.variable_v1:VariableV1"},
    "trackable.autotrackable": {"TrackableAsset": "Asset"},
    "util.nest": {"is_sequence": "is_nested"},
    "util.module_wrapper": {"DeprecationWrapper": "TFModuleWrapper"},
}
# Those with removed functions, which `removed/functions.py` has again.
_REWRITTEN = {
    "eager.context": "list_devices",
    "eager.function": "defun",
    "framework.op_def_registry": "get_registered_ops",
    "framework.ops": "RegisterShape is_dense_tensor_like register_dense_tensor_like_type",
    "framework.tensor_shape": "matrix scalar vector",
    "ops.linalg.linear_operator_util": "cholesky_solve_with_broadcast "
    "matrix_triangular_solve_with_broadcast",
}

_MODULES = Patch(
    "sys:meta_path",
    Scope.INSTALL,
    "Serves private modules under their old paths, and applies patches when their target loads",
)
_NAMES = {
    module: Patch(f"python.{module}:__getattr__", Scope.INSTALL, "Finds moved names", adds=True)
    for module in sorted({*_SPLIT, *_RENAMED, *_REWRITTEN})
}


def restore() -> None:
    for old, new in _MOVED_MODULES.items():
        import_hooks.alias(f"tensorflow.python.{old}", f"tensorflow.python.{new}")
    for old, new in _MOVED_OUT.items():
        import_hooks.alias(f"tensorflow.python.{old}", new)
    # TensorFlow's own `python.layers.normalization`, and so slim's batch_norm, asks for this path.
    import_hooks.alias("tf_keras.legacy_tf_layers", "tf_keras.src.legacy_tf_layers")
    for module in _NAMES:
        import_hooks.add_names(f"tensorflow.python.{module}", functools.partial(_find, module))


def _find(module: str, name: str) -> Any:
    if name in _REWRITTEN.get(module, "").split():
        return getattr(importlib.import_module(f"{__package__}.removed.functions"), name)
    home, _, name = _RENAMED.get(module, {}).get(name, name).rpartition(":")
    for each in (home or module, *_SPLIT.get(module, "").split()):
        with contextlib.suppress(ModuleNotFoundError):  # An older release has not split it yet.
            names = vars(importlib.import_module(f"tensorflow.python.{each}"))
            # The datasets' classes have also become private.
            for spelling in (name, *[f"_{name}"] * name.endswith("Dataset")):
                if spelling in names:
                    return names[spelling]
    return import_hooks.MISSING
