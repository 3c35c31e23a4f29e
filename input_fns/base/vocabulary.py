"""Finds the most common values in bounded memory."""

import collections
from collections.abc import Iterable
from typing import AnyStr

LEAST_KEPT = 250_000


def count(counts: collections.Counter[AnyStr], values: Iterable[AnyStr], size: int) -> None:
    """Forgets the rarest values once there are far more than a vocabulary of `size` can hold."""
    counts.update(values)
    tracked = 2 * max(LEAST_KEPT, 2 * size)
    if len(counts) > tracked:
        kept = dict(counts.most_common(tracked // 2))
        counts.clear()
        counts.update(kept)


def most_common(counts: collections.Counter[AnyStr], size: int) -> list[AnyStr]:
    """Breaks ties by value, so that the order of the rows does not matter."""
    return sorted(counts, key=lambda value: (-counts[value], value))[:size]
