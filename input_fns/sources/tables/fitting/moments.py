"""Measures numeric columns that come in chunks."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from input_fns.base.stores import Array
from input_fns.sources.tables.schema import CYCLES, Date, Numeric, Vector

_LARGEST_EXACT = 2**24


class Moments:
    """Each column's running mean and deviation, by Chan's update, which avoids cancellation."""

    def __init__(self, width: int) -> None:
        self._rows = 0
        self._count, self._mean, self._squares = np.zeros((3, width))

    def add(self, chunk: Array) -> None:
        """Takes in more rows, in which NaN is a missing value."""
        is_present = ~np.isnan(chunk)
        count = is_present.sum(axis=0)
        mean = chunk.sum(axis=0, where=is_present) / np.maximum(count, 1)
        shift = mean - self._mean
        weight = count / np.maximum(self._count + count, 1)
        squares = np.square(chunk - mean).sum(axis=0, where=is_present)
        self._squares += squares + shift**2 * self._count * weight
        self._mean += shift * weight
        self._count += count
        self._rows += len(chunk)

    def columns(self, names: Sequence[str]) -> list[Numeric]:
        """Returns each column's scaling, by the rows so far."""
        deviations = np.sqrt(self._squares / np.maximum(self._count, 1))
        sizes = np.abs(self._mean)
        # Scaling up a constant column would magnify nothing but rounding.
        deviations[deviations <= np.maximum(1e-13 * sizes, 1e-30)] = 1
        # float32 would blur a column whose spread is small beside its mean.
        is_precise = sizes > np.where(sizes > _LARGEST_EXACT, 10, 10_000) * deviations
        has_missing = self._count < self._rows
        fields = [each.tolist() for each in (self._mean, deviations, has_missing, is_precise)]
        return [Numeric(*each) for each in zip(names, *fields, strict=True)]


class Span:
    """The earliest and the latest of a column's dates, and their places in each cycle."""

    def __init__(self) -> None:
        self._earliest, self._latest = np.inf, -np.inf
        self._places: dict[str, set[float]] = {name: set() for name in CYCLES}

    def add(self, seconds: Array) -> None:
        """Takes in more dates, in which NaN is a missing one."""
        seconds = seconds[~np.isnan(seconds)]
        if len(seconds):
            self._earliest = min(self._earliest, float(seconds.min()))
            self._latest = max(self._latest, float(seconds.max()))
            for name, (length, _) in CYCLES.items():
                if len(self._places[name]) < 2:
                    places = seconds % length
                    self._places[name] |= {places.min(), places.max()}

    def as_date(self, column: Numeric, order: str | None) -> Date:
        """Returns a measured column as one of dates.

        It gets each cycle that the dates go through twice, as a model would otherwise take a trend
        for a season. A trend may go on for as long again as it has lasted.
        """
        span = max(self._latest - self._earliest, 0)
        limits = [self._earliest - span, self._latest + span] if span else [column.mean] * 2
        cycles = [x for x, (length, _) in CYCLES.items() if span >= 2 * length]
        cycles = [name for name in cycles if len(self._places[name]) > 1]
        scaling = column.mean, column.deviation, column.has_missing
        return Date(column.name, *scaling, limits=limits, cycles=cycles, order=order)


def scaled(vector: Vector, items: Sequence[Numeric]) -> Vector:
    """Returns the vector with the scaling of each of its places."""
    return dataclasses.replace(
        vector,
        means=[item.mean for item in items],
        deviations=[item.deviation for item in items],
        has_missing=any(item.has_missing for item in items),
    )


def with_buckets(column: Numeric, sample: Array, count: int) -> Numeric:
    """Adds boundaries that share the values evenly among at most `count` buckets."""
    values = np.sort(sample[~np.isnan(sample)])
    if len(values) == 0:
        return dataclasses.replace(column, boundaries=[])
    starts = np.unique(values[np.arange(1, count) * len(values) // count])
    # A value that fills the first buckets, often 0, gets one to itself.
    following = values[values > values[0]][:1] if starts[0] == values[0] else []
    boundaries = np.union1d(starts[starts > values[0]], following)
    return dataclasses.replace(column, boundaries=boundaries.tolist())
