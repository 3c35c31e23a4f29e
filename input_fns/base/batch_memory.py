"""Refuses a batch that alone has no room in memory, whatever model gets it."""

from typing import Any

import tensorflow as tf

from estimator_kit.process import memory


def check(spec: Any, name: str, examples: int, size_flag: str) -> None:
    """Raises UsageError unless one batch fits in memory.

    Args:
        spec: the structure of a batch.
        name: the name of the data.
        examples: how many the batch holds, padding included.
        size_flag: the flag that sets the batch size.
    """
    example = [tf.TensorSpec(each.shape[1:], each.dtype) for each in tf.nest.flatten(spec)]
    advice = f"Lower {size_flag}."
    if memory.has_large_images(each.shape for each in example):
        advice = f"{memory.RESIZE_ADVICE}, or a lower {size_flag}."
    purpose = f"a batch of {examples:,} examples from {name}"
    memory.require(examples * memory.bytes_of(example), purpose, advice)
