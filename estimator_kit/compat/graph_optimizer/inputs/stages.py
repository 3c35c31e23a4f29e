"""Names the kinds of a tf.data pipeline's stages, by the types of their ops."""

import tensorflow as tf

MAP_AND_BATCH = "MapAndBatchDataset"
BATCHES = ("BatchDatasetV2", "ParallelBatchDataset", MAP_AND_BATCH)
MAPS = ("MapDataset", "ParallelMapDataset", "ParallelMapDatasetV2")
SHUFFLES = ("ShuffleDataset", "ShuffleDatasetV2", "ShuffleDatasetV3")
ORDER_ONLY = (
    *SHUFFLES, "ShuffleAndRepeatDataset", "ShuffleAndRepeatDatasetV2", "RepeatDataset",
    "TakeDataset", "SkipDataset", "ShardDataset", "PrefetchDataset", "OptionsDataset",
)  # fmt: skip
"""These choose and order the elements without looking at them."""


def is_dataset(tensor: tf.Tensor) -> bool:
    """Returns whether a tensor comes straight from a stage."""
    return tensor.dtype == tf.variant and "Dataset" in tensor.op.type
