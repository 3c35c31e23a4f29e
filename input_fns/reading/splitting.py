"""Splits one data set for `--eval-fraction`, by a hash of each example.

No seed and no position takes part. So an example stays on its side on every machine, and when
others are added, removed or reordered. A larger fraction holds out the same examples, and more.
"""

import dataclasses
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from input_fns.base import hashing
from input_fns.base.findings import warn
from input_fns.base.stores import Array

_HASHES = 2**63 - 1
_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # Its multiples spread evenly over 64 bits.
_FEWEST_GROUPS = 50
_BYTES_AT_A_TIME = 1 << 24


def hashes_of(contents: Iterable[bytes]) -> Array:
    """Returns the hash of each example's content, and holds only some of them at a time."""
    hashes, chunk, size = [], [], 0
    for content in contents:
        chunk.append(content)
        size += len(content) + 64
        if size > _BYTES_AT_A_TIME:
            hashes.append(hashing.hashed(chunk))
            chunk, size = [], 0
    return np.concatenate([*hashes, hashing.hashed(chunk)])


@dataclasses.dataclass
class Side:
    """One side of a split: the examples to train on, or those that are held out."""

    fraction: float
    """The share that is held out."""
    is_held_out: bool
    splits_equal_examples: bool | None = None
    """Whether copies of an example may be on both sides. None until the data has decided it."""

    @property
    def share(self) -> float:
        """The share of the examples that this side can expect."""
        return self.fraction if self.is_held_out else 1 - self.fraction

    def named(self, name: str) -> str:
        """Returns what messages call this side of the data set `name`."""
        return f"the {'held-out' if self.is_held_out else 'training'} part of {name}"

    def takes(self, hashes: Array, name: str) -> Array:
        """Marks this side's examples, given the hashes of all. Refuses an empty side."""
        if self.splits_equal_examples is None:
            self.splits_equal_examples = _has_few_different(hashes)
            if self.splits_equal_examples:
                warn(
                    f"A few different examples make up much of {name}. --eval-fraction splits the "
                    "copies of each, so the evaluation has examples that training has too."
                )
        if self.splits_equal_examples:
            hashes = _with_copies_spread(hashes)
        is_taken = (hashes < self._threshold) == self.is_held_out
        self.check_count(int(is_taken.sum()), len(hashes), name)
        return is_taken

    def takes_in_graph(self, content: tf.Tensor) -> tf.Tensor:
        """Returns whether a streamed example is on this side. Equal ones always stay together."""
        hashed = tf.strings.to_hash_bucket_fast(content, _HASHES)
        return tf.equal(hashed < self._threshold, self.is_held_out)

    def check_count(self, taken: int, total: int, name: str) -> None:
        """Refuses a split with an empty side, and warns of one that is far from the fraction."""
        if not total:
            return  # The source says why it has no examples.
        held_out = taken if self.is_held_out else total - taken
        outcome = (
            f"--eval-fraction={self.fraction:g} holds out {held_out:,} of the {total:,} examples "
            f"of {name}, as each goes by its content."
        )
        if held_out in (0, total):
            raise UsageError(f"{outcome} Give another fraction, more data, or --eval-data.")
        if self.is_held_out and not 0.5 <= held_out / (self.fraction * total) <= 2:
            warn(f"{outcome} For a split of your own, give --eval-data.")

    @property
    def _threshold(self) -> int:
        return int(self.fraction * _HASHES)


def _has_few_different(hashes: Array) -> bool:
    """Returns whether the examples are mostly copies, which act like a few large groups.

    Holding out whole groups would then miss the fraction, and hide common cases from training.
    """
    copies = np.unique(hashes, return_counts=True)[1].astype(float)
    groups = len(hashes) ** 2 / max(np.square(copies).sum(), 1)  # As if all had one size.
    return bool(groups < min(_FEWEST_GROUPS, len(hashes) / 3))


def _with_copies_spread(hashes: Array) -> Array:
    """Gives the second, third and later copies of each example hashes of their own."""
    order = hashes.argsort(kind="stable")
    earlier_copies = np.empty(len(hashes), np.uint64)
    earlier_copies[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    one = np.uint64(1)
    spread = (hashes.astype(np.uint64) << one) + earlier_copies * _GOLDEN_STEP
    return (spread >> one).astype(np.int64)
