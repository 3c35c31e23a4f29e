"""Works out the order in which a queue that is filled from arrays gives their rows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def as_enqueued(feed_fns: Sequence[Any]) -> Iterator[NDArray[Any]]:
    """Yields the row numbers of each enqueue, with the threads taking turns."""
    for turn in zip(*map(_of_one_thread, feed_fns), strict=True):
        yield from turn


def _of_one_thread(feed_fn: Any) -> Iterator[NDArray[Any]]:
    """Goes round the rows from the thread's starting point, for its number of epochs."""
    first, rows, epochs = feed_fn._trav, feed_fn._max, feed_fn._num_epochs
    end = np.inf if epochs is None else first + epochs * rows
    while first < end:
        last = int(min(first + feed_fn._batch_size, end))
        yield np.arange(first, last) % rows
        first = last


def shuffled(
    pieces: Iterator[NDArray[Any]], held: int, random: np.random.Generator
) -> Iterator[NDArray[Any]]:
    """Mixes rows as a full shuffling queue does, which has room for `held` of the pieces."""
    pool = np.concatenate([np.arange(0), *itertools.islice(pieces, held)])
    for piece in pieces:
        places = random.choice(len(pool), len(piece), replace=False)
        yield pool[places]
        pool[places] = piece
    yield random.permutation(pool)


def in_batches(
    pieces: Iterable[NDArray[Any]], batch_size: int, count: int, keep_rest: bool
) -> Iterator[NDArray[Any]]:
    """Yields matrices of up to `count` batches, and perhaps a last one with a smaller batch."""
    rows, size = np.arange(0), batch_size * count
    for piece in pieces:
        rows = np.concatenate([rows, piece])
        while len(rows) >= size:
            yield rows[:size].reshape(count, batch_size)
            rows = rows[size:]
    whole, rest = np.split(rows, [len(rows) - len(rows) % batch_size])
    if len(whole):
        yield whole.reshape(-1, batch_size)
    if len(rest) and keep_rest:
        yield rest.reshape(1, -1)
