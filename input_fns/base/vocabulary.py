"""Finds the most common values in bounded memory, and those that differ only in spelling."""

import collections
from collections.abc import Iterable
from typing import AnyStr

from estimator_kit.contract.wording import listing
from input_fns.base.findings import warn
from input_fns.base.selection import folded

LEAST_KEPT = 250_000


def count(counts: collections.Counter[AnyStr], values: Iterable[AnyStr], size: int) -> None:
    """Adds the values to `counts`, and forgets the rarest once there are far more than `size`."""
    counts.update(values)
    tracked = 2 * max(LEAST_KEPT, 2 * size)
    if len(counts) > tracked:
        kept = dict(counts.most_common(tracked // 2))
        counts.clear()
        counts.update(kept)


def most_common(counts: collections.Counter[AnyStr], size: int) -> list[AnyStr]:
    """Returns the `size` commonest values. Ties go by value, so the rows' order does not matter."""
    return sorted(counts, key=lambda value: (-counts[value], value))[:size]


def warn_of_spellings(values: Iterable[str], place: str) -> None:
    """Warns of values that differ only in case or spacing. They may well be two classes."""
    spellings = collections.defaultdict(list)
    for value in values:
        spellings[folded(value).rstrip(".")].append(value)
    if alike := next((group for group in spellings.values() if len(group) > 1), None):
        warn(
            f"In {place}, {listing(alike)} count as different values. "
            "If they are one, spell them alike."
        )
