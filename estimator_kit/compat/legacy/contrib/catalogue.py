"""The `tf.contrib` names that are offered without TensorFlow 1.15's originals.

A family's names are a table in the format of `moved_names`, with two more short forms of a home:
`tf` is `tensorflow.compat.v1`, and a leading dot is `offline`. `tf_slim` needs the extra `contrib`.
"""

from estimator_kit.compat.legacy.contrib.family import Family


def _source_paths(folder: str, files: str, home: str | None = None) -> dict[str, tuple[str, ...]]:
    """Returns `deep` for some files of a folder, each with its namesake in `home` if given."""
    if home is None:
        return {f"{folder}.{name}": () for name in files.split()}
    return {f"{folder}.{name}": (f"{home}.{name}",) for name in files.split()}


_KERAS_ON_TPU = "tf.distribute.TPUStrategy, or model_to_estimator, as this needs 1.15's own Keras"
_REMOVED = "estimator_kit.compat.legacy.originals.removed_functions"

OFFERED = {
    "tpu": Family(
        advice="tf.tpu or tf.estimator.tpu",
        moved={
            "tf.estimator.tpu": "InputPipelineConfig RunConfig TPUConfig TPUEstimator "
            "TPUEstimatorSpec",
            "tf.tpu": "CrossShardOptimizer batch_parallel bfloat16_scope core cross_replica_sum "
            "initialize_system outside_compilation replicate rewrite shard shutdown_system",
            "python.tpu.ops.tpu_ops": "infeed_dequeue infeed_dequeue_tuple infeed_enqueue "
            "infeed_enqueue_tuple outfeed_dequeue outfeed_dequeue_tuple outfeed_enqueue "
            "outfeed_enqueue_tuple",
            "python.tpu.async_checkpoint": "AsyncCheckpointSaverHook",
            "python.tpu.device_assignment": "DeviceAssignment device_assignment",
            "python.tpu.topology": "Topology",
            "python.tpu.tpu_estimator": "export_estimator_savedmodel",
            "python.tpu.tpu_feed": "InfeedQueue",
            "python.tpu.training_loop": "repeat while_loop",
            _REMOVED: "profiler=trace_events_pb2",
        },
        instead={"TPUDistributionStrategy": _KERAS_ON_TPU, "keras_to_tpu_model": _KERAS_ON_TPU},
        deep={
            **_source_paths(
                "python.tpu",
                "async_checkpoint bfloat16 datasets device_assignment error_handling "
                "feature_column topology tpu tpu_config tpu_context tpu_embedding "
                "tpu_embedding_gradient tpu_estimator tpu_feed tpu_function tpu_optimizer "
                "tpu_sharding tpu_system_metadata training_loop util",
                "python.tpu",
            ),
            **_source_paths("python.ops", "tpu_ops", "python.tpu.ops"),
            "python.profiler": (f"{_REMOVED}.trace_events_pb2",),
        },
    ),
    "cluster_resolver": Family(
        moved={
            "tf.distribute.cluster_resolver": "ClusterResolver GCEClusterResolver "
            "KubernetesClusterResolver SimpleClusterResolver SlurmClusterResolver "
            "TFConfigClusterResolver TPUClusterResolver UnionClusterResolver=UnionResolver",
        },
        deep=_source_paths("python.training", "cluster_resolver tpu_cluster_resolver"),
    ),
    "data": Family(
        keeps_stand_ins=True,
        originals_first="assert_element_shape",
        moved={
            # Before 1.4 these were here.
            "tf.data": "Dataset FixedLengthRecordDataset Iterator TFRecordDataset TextLineDataset",
            "tf.data.experimental": "AUTOTUNE Counter CsvDataset Optional RandomDataset Reducer "
            "SqlDataset TFRecordWriter bucket_by_sequence_length choose_from_datasets "
            "copy_to_device dense_to_sparse_batch enumerate_dataset get_next_as_optional "
            "get_single_element group_by_reducer group_by_window ignore_errors "
            "make_batched_features_dataset make_csv_dataset make_saveable_from_iterator "
            "map_and_batch parallel_interleave parse_example_dataset prefetch_to_device "
            "rejection_resample sample_from_datasets scan shuffle_and_repeat unbatch unique",
            ".data": "assert_element_shape batch_and_drop_remainder "
            "padded_batch_and_drop_remainder reduce_dataset sliding_window_batch "
            "sloppy_interleave",
        },
        deep=_source_paths(
            "python.ops",
            "batching error_ops grouping interleave_ops readers resampling scan_ops shuffle_ops "
            "sliding",
        ),
    ),
    "summary": Family(
        moved={
            "python.ops.summary_ops_v2": "SummaryWriter always_record_summaries audio "
            "create_file_writer create_summary_file_writer eval_dir generic histogram image "
            "import_event initialize never_record_summaries record_summaries_every_n_global_steps "
            "scalar summary_writer_initializer_op flush=legacy_raw_flush graph=graph_v1 "
            "should_record_summaries=_legacy_contrib_should_record_summaries",
            "tf.summary": "all_summary_ops=all_v2_summary_ops",
        },
        deep={"summary": ()},
    ),
    "training": Family(
        moved={
            ".hparams": "HParams parse_values",
            ".training": "SummaryAtEndHook add_gradients_summaries clip_gradient_norms "
            "clip_gradient_norms_fn create_train_op evaluate_repeatedly multiply_gradients train",
            "python.training.checkpoint_utils": "checkpoints_iterator wait_for_new_checkpoint",
            "python.training.evaluation": "StopAfterNEvalsHook=_StopAfterNEvalsHook "
            "evaluate_once=_evaluate_once get_or_create_eval_step=_get_or_create_eval_step",
        },
        deep=_source_paths("python.training", "evaluation hparam training"),
    ),
    "framework": Family(
        moved={
            "tf": "TensorSpec argsort assert_same_float_dtype assert_scalar "
            "convert_to_tensor_or_sparse_tensor is_tensor sort",
            "tf.train": "assert_global_step create_global_step get_global_step "
            "get_or_create_global_step init_from_checkpoint list_variables load_checkpoint "
            "load_variable",
            "python.framework.ops": "get_name_scope prepend_name_scope strip_name_scope",
            "python.framework.smart_cond": "smart_case smart_cond smart_constant_value",
            "python.util": "nest",
            "python.util.deprecation": "deprecated deprecated_arg_values deprecated_args",
        },
        originals_first="init_from_checkpoint list_variables load_checkpoint load_variable",
        slim=("tf_slim.ops.arg_scope", "tf_slim.ops.variables"),
        deep={
            **_source_paths("python.ops", "arg_scope ops variables"),
            **_source_paths("python.framework", "checkpoint_utils"),
        },
    ),
    "layers": Family(
        moved={
            ".layers": "embed_sequence layer_norm sparse_column_with_integerized_feature",
        },
        slim=("tf_slim.layers",),
        deep=_source_paths(
            "python.layers",
            "initializers layers normalization optimizers regularizers rev_block_lib summaries "
            "utils",
            "tf_slim.layers",
        ),
    ),
    "slim": Family(
        moved={
            "tf.train": "create_global_step get_global_step get_or_create_global_step",
        },
        slim=("tf_slim", "tf_slim.ops.arg_scope"),
        deep={
            "nets": ("tf_slim.nets",),
            **_source_paths(
                "python.slim", "evaluation learning model_analyzer queues summaries", "tf_slim"
            ),
            **_source_paths(
                "python.slim.nets",
                "alexnet inception inception_v1 inception_v2 inception_v3 overfeat resnet_utils "
                "resnet_v1 resnet_v2 vgg",
                "tf_slim.nets",
            ),
            **_source_paths(
                "python.slim.data",
                "data_decoder data_provider dataset dataset_data_provider parallel_reader "
                "prefetch_queue tfexample_decoder",
                "tf_slim.data",
            ),
        },
    ),
    "losses": Family(
        slim=("tf_slim.losses",),
        deep={
            **_source_paths("python.losses", "loss_ops", "tf_slim.losses"),
            "metric_learning": ("tf_slim.losses.metric_learning",),
        },
    ),
    "metrics": Family(
        moved={
            "tf": "confusion_matrix",
            "tf.sets": "set_difference set_intersection set_size set_union",
        },
        slim=("tf_slim.metrics",),
        deep=_source_paths("python.ops", "histogram_ops metric_ops", "tf_slim.metrics"),
    ),
    "lookup": Family(
        moved={
            "python.ops.lookup_ops": "FastHashSpec HashTable HasherSpec IdTableWithHashBuckets "
            "InitializableLookupTableBase KeyValueTensorInitializer LookupInterface "
            "MutableHashTable StrongHashSpec TableInitializerBase TextFileIdTableInitializer "
            "TextFileIndex TextFileInitializer TextFileStringTableInitializer "
            "index_table_from_file index_to_string_table_from_file "
            "string_to_index_table_from_file=index_table_from_file",
            ".lookup": "index_table_from_tensor index_to_string_table_from_tensor "
            "string_to_index_table_from_tensor=index_table_from_tensor",
        },
        originals_first="HashTable string_to_index_table_from_file",
        deep={"lookup_ops": ()},
    ),
    "rnn": Family(
        moved={
            "tf.nn.rnn_cell": "BasicLSTMCell BasicRNNCell DeviceWrapper DropoutWrapper GRUCell "
            "LSTMCell LSTMStateTuple MultiRNNCell RNNCell ResidualWrapper",
            "tf.nn": "static_bidirectional_rnn static_rnn static_state_saving_rnn",
            ".rnn": "GRUBlockCellV2 LSTMBlockCell LayerNormBasicLSTMCell LayerRNNCell "
            "OutputProjectionWrapper stack_bidirectional_dynamic_rnn",
            "python.ops.rnn": "transpose_batch_time=_transpose_batch_time",
        },
        deep=_source_paths("python.ops", "core_rnn_cell gru_ops lstm_ops rnn rnn_cell"),
    ),
    "distribute": Family(
        keeps_stand_ins=True,
        moved={
            "tf.distribute": "CrossDeviceOps OneDeviceStrategy ReplicaContext get_loss_reduction "
            "get_replica_context get_strategy has_strategy in_cross_replica_context "
            "DistributionStrategy=Strategy get_distribution_strategy=get_strategy "
            "has_distribution_strategy=has_strategy",
            "tf.distribute.experimental": "TPUStrategy",
            "tf.tpu.experimental": "initialize_tpu_system",
            "python.distribute.distribute_config": "DistributeConfig",
            "python.distribute.distribute_coordinator": "run_standard_tensorflow_server",
            "python.distribute.distribute_lib": "UpdateContext get_cross_replica_context "
            "require_replica_context",
            "python.distribute.step_fn": "StandardInputStep StandardSingleLossStep Step",
            ".distribute": "AllReduceCrossDeviceOps CollectiveAllReduceStrategy MirroredStrategy "
            "ParameterServerStrategy",
        },
        deep=_source_paths(
            "python",
            "collective_all_reduce_strategy mirrored_strategy one_device_strategy "
            "parameter_server_strategy tpu_strategy",
        ),
    ),
    "opt": Family(
        keeps_stand_ins=True,
        originals_first="LARSOptimizer",
        moved={
            ".optimizers": "AdamWOptimizer DecoupledWeightDecayExtension LARSOptimizer "
            "MomentumWOptimizer NadamOptimizer extend_with_decoupled_weight_decay",
        },
        deep=_source_paths(
            "python.training", "lars_optimizer nadam_optimizer weight_decay_optimizers"
        ),
    ),
    "learn": Family(
        moved={
            ".learn": "ModeKeys",
        },
        deep={
            "learn_runner": (),
            "utils": (),
            **_source_paths("python.learn", "learn_runner utils"),
        },
    ),
    "deprecated": Family(
        moved={
            "python.ops.logging_ops": "audio_summary histogram_summary image_summary "
            "merge_all_summaries merge_summary scalar_summary",
        },
    ),
    "eager": Family(
        moved={
            "python.eager.context": "list_devices",
            "tf": "defun=function",
        },
        deep={"python.tfe": ()},
    ),
    "autograph": Family(
        advice="tf.autograph",
        moved={
            "tf.autograph.experimental": "Feature do_not_convert set_loop_options",
            "__future__": "absolute_import division print_function",
            _REMOVED: "converted_call",
            "python.autograph": "operators utils",
            "python.autograph.core.converter": "ConversionOptions",
            "python.autograph.impl.api": "AutoGraphError StackTraceMapper convert to_code to_graph",
            "python.autograph.lang.directives": "set_element_type",
            "python.autograph.lang.special_functions": "stack tensor_list",
        },
    ),
    "tensorboard": Family(
        moved={
            "tensorboard.plugins": "projector",
        },
        deep={"plugins": ()},
    ),
    "estimator": Family(
        moved={
            "tf.estimator": "add_metrics",
            "tf.estimator.experimental": "InMemoryEvaluatorHook make_early_stopping_hook "
            "stop_if_higher_hook stop_if_lower_hook stop_if_no_decrease_hook "
            "stop_if_no_increase_hook",
        },
    ),
}

_ONLY_ORIGINALS = """
all_reduce batching bayesflow bigtable boosted_trees checkpoint cloud compiler
constrained_optimization copy_graph crf cudnn_rnn decision_trees distributions factorization
feature_column ffmpeg fused_conv graph_editor grid_rnn hooks image input_pipeline integrate keras
kernel_methods labeled_tensor legacy_seq2seq linear_optimizer memory_stats meta_graph_transform
mixed_precision model_pruning nn optimizer_v2 periodic_resample predictor proto quantization
quantize receptive_field recurrent reduce_slice_ops remote_fused_graph resampler rpc saved_model
seq2seq session_bundle signal solvers sparsemax specs staging stat_summarizer stateless
tensor_forest testing text tfprof timeseries util
hadoop ignite kafka kinesis libsvm nearest_neighbor tensorrt
"""
_GONE_BEFORE_1_15 = {
    "gan": "the package tensorflow-gan",
    "kfac": "the package kfac",
    "lite": "tf.lite",
}

# All of these import, so that code which only mentions one runs.
FAMILIES = {
    **OFFERED,
    **{name: Family() for name in _ONLY_ORIGINALS.split()},
    **{name: Family(advice) for name, advice in _GONE_BEFORE_1_15.items()},
}

# The families whose names 1.15 took from one of their modules, rather than from the package.
FRONTS = {
    "optimizer_v2": "optimizer_v2_symbols",
    "receptive_field": "receptive_field_api",
    "recurrent": "python.recurrent_api",
    "remote_fused_graph": "pylib",
    "specs": "python",
    "summary": "summary",
    "eager": "python.tfe",
}
