"""Ends a light pipeline in a small prefetch, and turns tf.data's autotuning off for it.

Autotuning gives every pipeline a last prefetch by itself, and runs its maps in parallel. For that
it keeps times in every stage for every example, which a pipeline without maps pays for in vain.
"""

import tensorflow as tf
from tensorflow.core.framework import dataset_options_pb2

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer.inputs import building, stages
from estimator_kit.compat.speed import iterators

_BATCHES_AHEAD = 2
# A flat map reads files, or parses a batch. Autotuning does not make it parallel.
_NOTHING_TO_TUNE = (
    *stages.ORDER_ONLY, "BatchDatasetV2", "PaddedBatchDatasetV2", "FlatMapDataset", "ZipDataset",
    "ConcatenateDataset", "CacheDataset", "CacheDatasetV2", "TensorDataset", "TensorSliceDataset",
    "RangeDataset", "TextLineDataset", "TFRecordDataset", "FixedLengthRecordDatasetV2",
)  # fmt: skip


def rewrite(dataset: tf.Tensor) -> tf.Tensor:
    """Returns the pipeline with a prefetch and no autotuning, or `dataset` if it is not light."""
    if not _is_light(dataset.op):
        return dataset
    element = building.element_of(dataset.op)
    if not _ends_in_prefetch(dataset.op):
        dataset = prefetched(dataset, _BATCHES_AHEAD)
    options = dataset_options_pb2.Options(autotune_options={"enabled": False})
    return tf.raw_ops.OptionsDataset(
        input_dataset=dataset, serialized_options=options.SerializeToString(), **element
    )


def prefetched(dataset: tf.Tensor, batches: int) -> tf.Tensor:
    """Returns the pipeline with a thread that keeps so many batches ready."""
    element = building.element_of(dataset.op)
    return tf.raw_ops.PrefetchDataset(input_dataset=dataset, buffer_size=batches, **element)


def calls_python(last_stage: tf.Operation) -> bool:
    """Returns whether any stage up to this one runs Python, which may notice being run ahead."""
    return any("PyFunc" in each for each in graphs.types_within(graphs.ops_behind([last_stage])))


def _is_light(last_stage: tf.Operation) -> bool:
    """Returns whether autotuning has nothing to gain, and reading ahead nothing to disturb."""
    ops = [op for op in graphs.ops_behind([last_stage]) if any(map(stages.is_dataset, op.outputs))]
    return (
        last_stage in ops
        and "output_types" in last_stage.node_def.attr
        and all(op.type in _NOTHING_TO_TUNE and not _sets_autotuning(op) for op in ops)
        and not iterators.shares_state(last_stage)
        and not calls_python(last_stage)
    )


def _sets_autotuning(stage: tf.Operation) -> bool:
    if stage.type != "OptionsDataset":
        return False
    options = dataset_options_pb2.Options.FromString(stage.get_attr("serialized_options"))
    return bool(options.autotune_options.ListFields())


def _ends_in_prefetch(stage: tf.Operation) -> bool:
    while stage.type == "OptionsDataset":
        stage = stage.inputs[0].op
    return bool(stage.type == "PrefetchDataset")
