"""The old forms of Dataset ops. A checkpoint's `.meta` file has them, and so do some receivers."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_servers.splicing import Form, NoOldForm, Original


def _is_sloppy(node: Original) -> bool:
    return bool(node.attr("deterministic") == b"false")


def _map(node: Original) -> Any:
    calls = tf.cast(node.inputs["num_parallel_calls"], tf.int32)
    return node.as_op("ParallelMapDataset", num_parallel_calls=calls, sloppy=_is_sloppy(node))


def _parse(node: Original) -> Any:
    if node.attr("ragged_keys"):
        raise NoOldForm
    return node.as_op("ParseExampleDataset", sloppy=_is_sloppy(node))


def _csv(node: Original) -> Any:
    if node.constant("exclude_cols").size:
        raise NoOldForm
    return node.as_op("CSVDataset")


FORMS: dict[str, Form] = {
    "CSVDatasetV2": _csv,
    "LegacyParallelInterleaveDatasetV2": lambda node: node.as_op(
        "ParallelInterleaveDataset", sloppy=_is_sloppy(node)
    ),
    # 1.15 has its options in Python, where they tune the pipeline as it is built.
    "OptionsDataset": lambda node: node.inputs["input_dataset"],
    "ParallelBatchDataset": lambda node: node.as_op("BatchDatasetV2"),
    "ParallelInterleaveDatasetV4": lambda node: node.as_op(
        "ParallelInterleaveDatasetV2", sloppy=_is_sloppy(node)
    ),
    "ParallelMapDatasetV2": _map,
    "ParseExampleDatasetV2": _parse,
    "RewriteDataset": lambda node: node.inputs["input_dataset"],
}
