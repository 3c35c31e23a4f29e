"""Refuses batches that the input pipeline alone has no memory for."""

from typing import Any

import tensorflow as tf

from estimator_kit.common import memory

_LEAST_BATCHES_HELD = 3  # One in the model, and two that the pipeline has ready.


def check(spec: Any, name: str, batch_size: int, examples: float, size_flag: str) -> None:
    """Raises UsageError unless the batches that a pipeline holds at one time fit in memory.

    Args:
        spec: the structure of a batch.
        name: the name of the data.
        examples: how many the pipeline gives at least, padding included.
        size_flag: the flag that sets `batch_size`.
    """
    example = [tf.TensorSpec(each.shape[1:], each.dtype) for each in tf.nest.flatten(spec)]
    held = int(min(examples, _LEAST_BATCHES_HELD * batch_size))
    advice = f"Lower {size_flag}."
    if memory.has_large_images(each.shape for each in example):
        advice = f"{memory.RESIZE_ADVICE}, or a lower {size_flag}."
    purpose = f"batches of {batch_size:,} examples from {name}"
    memory.require(held * memory.bytes_of(example), purpose, advice)
