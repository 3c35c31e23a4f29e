"""Old names for private modules and functions that have only moved."""

import functools

from estimator_kit.compat import import_hooks, moved_names
from estimator_kit.compat.patches import Patch, Scope

_REMOVED = f"{__package__}.removed.functions"
_TRACKING = "python.training.tracking"
_XLA = "tensorflow.compiler.xla.experimental"
_FUNCTIONS = "python.eager.polymorphic_function"
_DATASETS = "python.data.ops.dataset_ops"

# As in `moved_names`, `python.` is TensorFlow's and `estimator.` is Estimator's.
_MOVED_MODULES = {
    "python.distribute.distribution_strategy_context": "python.distribute.distribute_lib",
    "python.eager.profiler": f"{__package__}.removed.profiler",
    "python.estimator": "tensorflow_estimator.python.estimator",
    "python.tpu.async_checkpoint": f"{__package__}.removed.async_checkpoint",
    "python.tpu.error_handling": "estimator.tpu.error_handling",
    "python.tpu.tpu_config": "estimator.tpu.tpu_config",
    "python.tpu.tpu_context": "estimator.tpu.tpu_context",
    "python.tpu.tpu_estimator": "estimator.tpu.tpu_estimator",
    "python.tpu.util": "estimator.tpu.util",
    "python.training.distribute": "python.distribute.distribute_lib",
    "python.training.distribution_strategy_context": "python.distribute.distribute_lib",
    "python.training.gen_training_ops": "python.ops.gen_training_ops",
    "python.training.saving.functional_saver": "python.checkpoint.functional_saver",
    "python.training.training_ops": "python.ops.gen_training_ops",
    "python.util.deprecation_wrapper": "python.util.module_wrapper",
    f"{_TRACKING}.base": "python.trackable.base",
    f"{_TRACKING}.data_structures": "python.trackable.data_structures",
    f"{_TRACKING}.graph_view": "python.checkpoint.graph_view",
    f"{_TRACKING}.layer_utils": "python.trackable.layer_utils",
    f"{_TRACKING}.python_state": "python.trackable.python_state",
    f"{_TRACKING}.tracking": "python.trackable.autotrackable",
    f"{_TRACKING}.util": "python.checkpoint.checkpoint",
    _TRACKING: "",  # An empty package, which only leads to those above.
    f"{_XLA}.xla_sharding.xla_sharding": "python.compiler.xla.experimental.xla_sharding",
    f"{_XLA}.xla_sharding": "",
    _XLA: "",
    "tensorflow.core.protobuf.graph_debug_info_pb2": (
        "tensorflow.core.framework.graph_debug_info_pb2"
    ),
    # TensorFlow's own `python.layers.normalization`, and so slim's batch_norm, asks for this path.
    "tf_keras.legacy_tf_layers": "tf_keras.src.legacy_tf_layers",
}
_MOVED_NAMES: dict[str, moved_names.Table] = {
    _DATASETS: {
        _DATASETS: "*",  # For the classes that have stayed, but become private.
        "python.data.ops.options": "*",
        "python.data.ops.batch_op": "*",
        "python.data.ops.cache_op": "*",
        "python.data.ops.concatenate_op": "*",
        "python.data.ops.filter_op": "*",
        "python.data.ops.flat_map_op": "*",
        "python.data.ops.from_generator_op": "*",
        "python.data.ops.from_sparse_tensor_slices_op": "*",
        "python.data.ops.from_tensor_slices_op": "*",
        "python.data.ops.from_tensors_op": "*",
        "python.data.ops.interleave_op": "*",
        "python.data.ops.map_op": "*",
        "python.data.ops.padded_batch_op": "*",
        "python.data.ops.prefetch_op": "*",
        "python.data.ops.range_op": "*",
        "python.data.ops.repeat_op": "*",
        "python.data.ops.shard_op": "*",
        "python.data.ops.shuffle_op": "*",
        "python.data.ops.skip_op": "*",
        "python.data.ops.take_op": "*",
        "python.data.ops.unbatch_op": "*",
        "python.data.ops.window_op": "*",
        "python.data.ops.zip_op": "*",
    },
    "python.data.ops.iterator_ops": {"python.data.ops.iterator_ops": "IteratorV2=OwnedIterator"},
    "python.data.util.nest": {
        "python.data.util.nest": "is_sequence=is_nested",
        "python.util.nest": "*",
    },
    "python.debug.lib.debug_utils": {
        "python.debug.lib.debug_utils": "watch_graph_with_blacklists=watch_graph_with_denylists"
    },
    "python.debug": {
        "python.debug.lib.debug_utils": "watch_graph_with_blacklists=watch_graph_with_denylists"
    },
    "python.distribute.cross_device_ops": {
        "python.distribute.cross_device_ops": "choose_the_best=select_cross_device_ops"
    },
    "python.distribute.input_lib": {
        "python.distribute.v1.input_lib": "*",
        "python.distribute.input_util": "*",
    },
    "python.distribute.values": {
        "python.distribute.distribute_utils": "*",
        "python.distribute.tpu_values": "*",
        "python.distribute.ps_values": "*",
    },
    "python.eager.context": {
        _REMOVED: "list_devices",
        "python.eager.context": "VirtualDeviceConfiguration=LogicalDeviceConfiguration "
        "shared_name=anonymous_name",
    },
    "python.eager.function": {
        _REMOVED: "defun",
        f"{_FUNCTIONS}.polymorphic_function": "Function class_method_to_instance_method",
        f"{_FUNCTIONS}.function_type_utils": "*",
    },
    "python.eager.tape": {"python.eager.record": "*"},
    "python.feature_column.feature_column_v2": {
        "python.feature_column.feature_column_v2_types": "*",
        "estimator.canned.linear": "LinearModel _LinearModelLayer",
    },
    "python.framework.common_shapes": {
        _REMOVED: "call_cpp_shape_fn=shape_function scalar_shape=shape_function "
        "unchanged_shape=shape_function unknown_shape=shape_function no_outputs=shape_function"
    },
    "python.framework.config": {
        "python.framework.config": "get_virtual_device_configuration="
        "get_logical_device_configuration set_virtual_device_configuration="
        "set_logical_device_configuration"
    },
    "python.framework.graph_util": {"python.framework.convert_to_constants": "*"},
    "python.framework.graph_util_impl": {"python.framework.convert_to_constants": "*"},
    "python.framework.op_def_registry": {_REMOVED: "get_registered_ops"},
    "python.framework.ops": {
        _REMOVED: "RegisterShape is_dense_tensor_like register_dense_tensor_like_type",
        "python.framework.tensor": "*",
        "python.framework.indexed_slices": "*",
        "python.framework.stack": "*",
        "python.framework.tensor_conversion": "*",
        "python.framework.tensor_conversion_registry": "*",
    },
    "python.framework.tensor_shape": {_REMOVED: "matrix scalar vector"},
    "python.framework.tensor_util": {"python.ops.shape_util": "*"},
    "python.ops.array_ops": {
        "python.ops.array_ops_stack": "*",
        "python.ops.tensor_getitem_override": "*",
    },
    "python.ops.control_flow_ops": {
        "python.ops.cond": "*",
        "python.ops.control_flow_assert": "*",
        "python.ops.control_flow_case": "*",
        "python.ops.control_flow_switch_case": "*",
        "python.ops.while_loop": "*",
    },
    "python.ops.custom_gradient": {"python.ops.handle_data_util": "*"},
    "python.ops.gen_dataset_ops": {"python.ops.gen_optional_ops": "*"},
    "python.ops.gen_math_ops": {"python.ops.gen_special_math_ops": "*"},
    "python.ops.gradients_util": {"python.eager.backprop_util": "*"},
    "python.ops.linalg.linear_operator_util": {
        _REMOVED: "cholesky_solve_with_broadcast matrix_triangular_solve_with_broadcast"
    },
    "python.ops.math_ops": {"python.ops.bincount_ops": "*", "python.ops.special_math_ops": "*"},
    "python.ops.nn_grad": {"python.ops.nn_fused_batch_norm_grad": "*"},
    "python.ops.nn_impl": {"python.ops.nn_impl_distribute": "*"},
    "python.ops.parallel_for": {
        "python.ops.parallel_for.control_flow_ops": "for_loop pfor",
        "python.ops.parallel_for.gradients": "batch_jacobian jacobian",
    },
    "python.ops.random_ops": {"python.ops.random_crop_ops": "*"},
    "python.ops.resource_variable_ops": {"python.ops.ref_variable": "*"},
    "python.ops.variable_scope": {
        "python.ops.variable_v1": "variable=VariableV1",
        "python.ops.resource_variables_toggle": "*",
        "python.ops.ref_variable": "*",
    },
    "python.ops.variables": {"python.ops.ref_variable": "*", "python.ops.variable_v1": "*"},
    "python.pywrap_tensorflow": {
        _REMOVED: "list_devices=serialized_devices",
        "python.client._pywrap_events_writer": "EventsWriter",
        "python.client.pywrap_tf_session": "*",
        "python.pywrap_tfe": "*",
    },
    "python.saved_model.loader_impl": {
        "python.saved_model.loader_impl": "_parse_saved_model=parse_saved_model"
    },
    "python.saved_model.nested_structure_coder": {_REMOVED: "StructureCoder"},
    "python.saved_model.utils_impl": {"python.saved_model.path_helpers": "*"},
    "python.tpu.tpu": {"python.tpu.tpu_replication": "*"},
    "python.tpu.tpu_strategy_util": {
        "python.distribute.cluster_resolver.tpu.tpu_cluster_resolver": "*"
    },
    "python.training.experimental.mixed_precision": {
        "python.training.experimental.mixed_precision": " ".join(
            f"{x}_mixed_precision_graph_rewrite={x}_mixed_precision_graph_rewrite_v1"
            for x in ("enable", "disable")
        )
    },
    "python.trackable.autotrackable": {
        "python.trackable.resource": "*",
        "python.trackable.asset": "* TrackableAsset=Asset",
    },
    "python.trackable.base": {"python.checkpoint.restore": "*"},
    "python.util.module_wrapper": {
        "python.util.module_wrapper": "DeprecationWrapper=TFModuleWrapper"
    },
    "python.util.nest": {"python.util.nest": "is_sequence=is_nested"},
    "python.util.tf_export": {"estimator.estimator_export": "estimator_export"},
}

_MODULES = Patch(
    "sys:meta_path",
    Scope.INSTALL,
    "Serves private modules under their old paths, and applies patches when their target loads",
)
_NAMES = {
    Patch(f"{module}:__getattr__", Scope.INSTALL, "Finds moved names", adds=True): table
    for module, table in _MOVED_NAMES.items()
}


def restore() -> None:
    """Makes the old paths and names importable. Each loads when it is first asked for."""
    with _MODULES.applying():
        for old, new in _MOVED_MODULES.items():
            import_hooks.alias(moved_names.full_name(old), moved_names.full_name(new))
    for patch, table in _NAMES.items():
        patch.add_names(functools.partial(_find, table))


def _find(table: moved_names.Table, name: str) -> object:
    found = moved_names.find(table, name)
    if found is import_hooks.MISSING and name.endswith("Dataset"):
        return moved_names.find(table, f"_{name}")  # The datasets' classes have become private.
    return found
