"""Compares an evaluation's steps with the length of its input, where that can be known."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.checking.building import Build, batch_size_in
from estimator_kit.checking.report import Finding
from estimator_kit.compat.check import source_lines
from estimator_kit.compat.speed import iterators
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import call_with_accepted

_v1 = tf.compat.v1

_READING_MILLISECONDS = 3000
_RESHAPING = ("Batch", "Unbatch", "Window", "FlatMap", "Interleave", "Filter", "Take", "Skip")


def find(build: Build) -> Iterator[Finding]:
    """Yields a finding if an evaluation would run out of batches, or leave examples out."""
    input_fn, steps = build.call.input_fn, build.call.steps
    origin = source_lines.origin_of_function(input_fn)
    if not steps or build.cores.hosts > 1:
        return
    if isinstance(input_fn, BuiltInputFn):
        total = 0 if input_fn.repeats else input_fn.num_examples
        seen = steps * build.batch_size
        if seen < total:
            problem = f"{steps:,} steps evaluate only {seen:,} of the {total:,} examples."
            yield Finding("eval-drops", problem, "Leave out --eval-steps.", origin, "warning")
        return
    size = batch_size_in(build.input_arguments["params"])
    per_step = build.batch_size // size
    batches, examples = _lengths(build, steps * per_step + 1, size)
    if batches is None:
        return
    if batches < steps * per_step:
        yield Finding(
            "eval-runs-out",
            f"Evaluation takes {steps:,} steps, but the input has batches for only "
            f"{batches // per_step:,}. A TPU would wait for the rest for ever.",
            "Lower `steps`, or pad the data to a whole number of batches.",
            origin,
        )
    elif batches > steps * per_step:
        problem = f"Evaluation stops after {steps:,} steps, before the input ends."
        yield Finding("eval-drops", problem, "Raise `steps` to cover it.", origin, "warning")
    elif examples and examples > batches * size:
        dropped = examples - batches * size
        yield Finding(
            "eval-drops",
            f"The last {dropped:,} of {examples:,} examples fill no batch, and are not evaluated.",
            "Pad the data and weight the padding by 0, as input_fns.input_fn_builder does.",
            origin,
            "warning",
        )


def _lengths(build: Build, most: int, size: int) -> tuple[int | None, int | None]:
    """Returns the number of batches, and of the examples that went into them. None is unknown.

    Where batches must be read to count them, it stops at `most`.
    """
    with tf.Graph().as_default():
        _v1.train.create_global_step()
        dataset = call_with_accepted(build.call.input_fn, **build.input_arguments)
        if not isinstance(dataset, tf.data.Dataset):
            return None, None
        stages = iterators.stages(dataset)
        kinds = [type(stage).__name__ for stage in stages]
        batches = _length(dataset, most)
        if batches == most and any("Repeat" in kind for kind in kinds):
            return None, None  # It may be endless.
        batching = _index_of_batching(kinds)
        if batching is None:
            return batches, None
        return batches, _length(stages[batching + 1], most * size)


def _index_of_batching(kinds: list[str]) -> int | None:
    """Finds the stage that makes the batches, unless a later one changes their number.

    `kinds` are the class names of a Dataset's stages, from the last to the first.
    """
    for index, kind in enumerate(kinds):
        if any(word in kind for word in _RESHAPING):
            is_batching = kind.endswith("BatchDataset") and "Unbatch" not in kind
            return index if is_batching else None
    return None


def _length(dataset: Any, most: int) -> int | None:
    """Returns a Dataset's cardinality, or else reads and counts up to `most` elements."""
    try:
        with _v1.Session(config=_v1.ConfigProto(device_count={"GPU": 0})) as session:
            known = int(session.run(dataset.cardinality()))
        if known != tf.data.UNKNOWN_CARDINALITY:
            return known if known >= 0 else None
        if not _can_be_read():
            return None
        count = dataset.take(most).reduce(np.int64(0), lambda so_far, _: so_far + 1)
        with _v1.Session(config=_v1.ConfigProto(device_count={"GPU": 0})) as session:
            return int(
                session.run(count, options=_v1.RunOptions(timeout_in_ms=_READING_MILLISECONDS))
            )
    except tf.errors.OpError:  # It is long, or needs a table or a variable that only a run has.
        return None


def _can_be_read() -> bool:
    """Returns whether the default graph's input is safe to read.

    Python code could outlast the timeout, and a cache would be written.
    """
    graph_def = _v1.get_default_graph().as_graph_def()
    bodies = [graph_def.node, *(each.node_def for each in graph_def.library.function)]
    words = ("PyFunc", "CacheDataset", "SnapshotDataset")
    return not any(word in node.op for body in bodies for node in body for word in words)
