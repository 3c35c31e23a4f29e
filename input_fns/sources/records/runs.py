"""Stretches of record files that TensorFlow can read from end to end."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence

import tensorflow as tf

from estimator_kit.filesystem.locations import local_path
from input_fns.base import session
from input_fns.order import as_written

_RUN_STRIDE = 1 << 40


@dataclasses.dataclass
class Run:
    path: str
    compression: str
    offset: int = 0
    length: int = 0
    """Records, dropped ones included. An estimate until the data is surveyed."""
    stops_early: bool = False
    dropped: list[int] = dataclasses.field(default_factory=list)

    @property
    def examples(self) -> int:
        return self.length - len(self.dropped)


def reader(runs: Sequence[Run]) -> Callable[[tf.Tensor], tf.data.Dataset]:
    """Returns a graph function from the number of a run to its good records.

    Call it inside `flat_map` or `interleave`: TensorFlow cannot serialize the result by itself.
    """
    paths, compressions, offsets, limits = (
        tf.constant([run.path for run in runs]),
        tf.constant([run.compression for run in runs]),
        tf.constant([run.offset for run in runs], tf.int64),
        tf.constant([run.length if run.stops_early else -1 for run in runs], tf.int64),
    )
    keys = [i * _RUN_STRIDE + place for i, run in enumerate(runs) for place in run.dropped]
    dropped = tf.constant([*keys, tf.int64.max], tf.int64)
    buffer_bytes = 1 << (18 if local_path(runs[0].path) else 22)

    @as_written
    def read(run: tf.Tensor) -> tf.data.Dataset:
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

        @as_written
        def is_kept(key: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            return tf.not_equal(dropped[tf.searchsorted(dropped, [key])[0]], key)

        kept = records.enumerate(run * _RUN_STRIDE).filter(is_kept)
        return kept.map(as_written(lambda _, record: record))

    return read


def in_order(runs: Sequence[Run]) -> tf.data.Dataset:
    return tf.data.Dataset.range(len(runs)).flat_map(reader(runs))


def shorten_to_readable(run: Run) -> int:
    """Returns how many examples that cost.

    TensorFlow inflates a large block at a time, so damage takes the records just before it too.
    """
    whole, readable, before = dataclasses.replace(run, dropped=[]), 0, run.examples
    with contextlib.suppress(tf.errors.DataLossError):
        for _ in session.elements(lambda: in_order([whole])):
            readable += 1
    run.length, run.dropped = readable, [place for place in run.dropped if place < readable]
    return before - run.examples
