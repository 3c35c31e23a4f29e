"""Stretches of record files that TensorFlow can read from end to end."""

import contextlib
import dataclasses
import math
import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import tensorflow as tf

from estimator_kit.filesystem.locations import local_path
from input_fns.base import session
from input_fns.order import without_autograph
from input_fns.reading.splitting import Side
from input_fns.sources.records import framing

_RUN_STRIDE = 1 << 40


@dataclasses.dataclass
class Run:
    """Consecutive records of one file, from the byte `offset` on."""

    path: str
    compression: str
    offset: int = 0
    length: int = 0
    """Records, dropped ones included. An estimate until the data is surveyed."""
    stops_early: bool = False
    """Whether reading must stop after `length` records, as damage or a limit follows."""
    dropped: list[int] = dataclasses.field(default_factory=list)
    """The positions of its bad records, from 0."""
    side: Side | None = None
    """Set if only the records on this side of a split are read."""
    on_other_side: int = 0
    """How many good records that leaves out. An estimate until the data is surveyed."""

    @property
    def examples(self) -> int:
        """How many good records it has."""
        return self.length - len(self.dropped) - self.on_other_side


def estimated(
    compressions: Mapping[str, str], sizes: Sequence[int], sample: Sequence[bytes], stated: int
) -> list[Run]:
    """Returns a run for each file, whose length is guessed from its size and some records.

    `stated` is the number of all records, or 0 if nothing states it.
    """
    record_bytes = sum(map(len, sample)) / len(sample)
    joined = b"".join(sample)[: 1 << 20]
    ratio = len(zlib.compress(joined)) / max(len(joined), 1)
    stored_bytes = [
        record_bytes * (ratio if compression else 1) + framing.OVERHEAD_BYTES
        for compression in compressions.values()
    ]
    counts = [size / each for size, each in zip(sizes, stored_bytes, strict=True)]
    scale = stated / sum(counts) if stated else 1
    return [
        Run(path, compression, length=max(1, round(count * scale)))
        for (path, compression), count in zip(compressions.items(), counts, strict=True)
    ]


def reader(runs: Sequence[Run]) -> Callable[[tf.Tensor], tf.data.Dataset]:
    """Returns a graph function from the number of a run to its good records.

    Call it inside `flat_map` or `interleave`: TensorFlow cannot serialize the result by itself.
    """
    paths = tf.constant([run.path for run in runs])
    compressions = tf.constant([run.compression for run in runs])
    offsets = tf.constant([run.offset for run in runs], tf.int64)
    limits = tf.constant([run.length if run.stops_early else -1 for run in runs], tf.int64)
    # Each dropped record gets one sorted key, so that a binary search finds it.
    keys = [i * _RUN_STRIDE + place for i, run in enumerate(runs) for place in run.dropped]
    dropped = tf.constant([*keys, tf.int64.max], tf.int64)
    buffer_bytes = 1 << (18 if local_path(runs[0].path) else 22)

    @without_autograph
    def read_good(run: tf.Tensor) -> tf.data.Dataset:
        # Only the raw op can start in the middle of a file.
        variant = tf.raw_ops.TFRecordDatasetV2(
            filenames=[paths[run]],
            compression_type=compressions[run],
            buffer_size=buffer_bytes,
            byte_offsets=[offsets[run]],
        )
        records = tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.string))
        if any(each.stops_early for each in runs):
            records = records.take(limits[run])
        if not keys:
            return records

        @without_autograph
        def is_kept(key: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            return tf.not_equal(dropped[tf.searchsorted(dropped, [key])[0]], key)

        kept = records.enumerate(run * _RUN_STRIDE).filter(is_kept)
        return kept.map(without_autograph(lambda _, record: record))

    if side := runs[0].side:
        is_taken = without_autograph(lambda record: side.takes_in_graph(record))
        return without_autograph(lambda run: read_good(run).filter(is_taken))
    return read_good


def in_order(runs: Sequence[Run]) -> tf.data.Dataset:
    """Returns a dataset of all good records, one run after another."""
    return tf.data.Dataset.range(len(runs)).flat_map(reader(runs))


def on_side(runs: Sequence[Run], side: Side, name: str, counts: bool) -> list[Run]:
    """Returns the runs with only this side's records, which it `counts` or else estimates."""
    narrowed = [dataclasses.replace(run, side=side) for run in runs]

    def run_of_each_record() -> tf.data.Dataset:
        read = reader(narrowed)
        numbered = without_autograph(lambda run: read(run).map(without_autograph(lambda _: run)))
        return tf.data.Dataset.range(len(runs)).flat_map(numbered).batch(1 << 14)

    if counts:
        taken = np.zeros(len(runs), int)
        for numbers in session.elements(run_of_each_record):
            taken += np.bincount(numbers, minlength=len(runs))
        side.check_count(int(taken.sum()), sum(run.examples for run in runs), name)
    else:
        taken = np.array([math.ceil(run.examples * side.share) for run in runs])
    for run, count in zip(narrowed, taken.tolist(), strict=True):
        run.on_other_side = run.examples - count
    return narrowed


def shorten_to_readable(run: Run) -> int:
    """Cuts a run to what TensorFlow can read of it, and returns the examples lost.

    TensorFlow inflates a large block at a time, so damage takes the records just before it too.
    """
    before = run.examples
    whole = dataclasses.replace(run, dropped=[])
    readable = 0
    with contextlib.suppress(tf.errors.DataLossError):
        for _ in session.elements(lambda: in_order([whole])):
            readable += 1
    run.length = readable
    run.dropped = [place for place in run.dropped if place < readable]
    return before - run.examples
