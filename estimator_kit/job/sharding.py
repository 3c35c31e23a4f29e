"""Gives each worker its own part of the training input."""

import copy
import inspect
import logging
from typing import Any

import tensorflow as tf

from estimator_kit.console import say
from estimator_kit.contract.calling import InputFn, call_with_accepted, name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.distribution.layout import Layout

_logger = logging.getLogger(__name__)

_TELL_WORKERS_APART = {"task_id", "task_type", "global_id_in_cluster", "is_chief"}


def sharded(input_fn: InputFn, layout: Layout) -> InputFn:
    """Returns an input_fn that gives this worker's part, unless `input_fn` sees to that itself."""

    def adapted(params: Any, mode: str, config: Any, input_context: Any = None) -> Any:
        place = input_context or layout.input_context
        # Under a strategy, Estimator makes it only after the input, whose order depends on it.
        tf.compat.v1.train.get_or_create_global_step()
        read: set[str] = set()
        made = call_with_accepted(
            input_fn,
            params=params,
            mode=mode,
            config=_recording_reads(config, read),
            input_context=place,
        )
        is_dataset = isinstance(made, tf.data.Dataset)
        if layout.strategy and not is_dataset:
            raise UsageError(
                f"Under {layout.name}, {name_of(input_fn)} must return a Dataset, and not tensors. "
                "Return the Dataset itself, or give --strategy=none."
            )
        if place.num_input_pipelines == 1 or _shards_itself(input_fn, read):
            return made
        if not is_dataset:
            _logger.warning("%s returns tensors, so each worker reads all.", name_of(input_fn))
            return made
        return made.shard(place.num_input_pipelines, place.input_pipeline_id)

    return adapted


def _recording_reads(config: Any, read: set[str]) -> Any:
    """Returns a copy of a RunConfig that adds the name of each attribute that is read to `read`."""

    class Watched(type(config)):  # type: ignore[misc]
        def __getattribute__(self, name: str) -> Any:
            read.add(name)
            return super().__getattribute__(name)

    watched = copy.copy(config)
    watched.__class__ = Watched
    return watched


def _shards_itself(input_fn: InputFn, read_from_config: set[str]) -> bool:
    """Returns whether the input_fn takes its own part. Sharding twice would leave data out."""
    named = inspect.signature(input_fn).parameters
    ops = tf.compat.v1.get_default_graph().get_operations()
    if "input_context" in named or any(op.type == "ShardDataset" for op in ops):
        return True
    if asked := sorted(read_from_config & _TELL_WORKERS_APART):
        say(f"{name_of(input_fn)} reads config.{asked[0]}, so it is left to shard its data")
    return bool(asked)
