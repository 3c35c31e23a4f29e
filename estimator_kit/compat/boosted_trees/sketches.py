"""Approximates the weighted quantiles of a stream of numbers, in little memory.

A *summary* keeps some of the values, each with bounds on the weight that lies below it. Summaries
can be merged, and thinned at a known cost in accuracy. The method is Zhang and Wang's (2007), with
weights as in XGBoost. The sizes and roundings are 1.15's, so that the boundaries are too.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np


class Summary:
    """A table of 32-bit floats, sorted by value: value, weight, lowest rank and highest rank."""

    def __init__(self, table: Any = ()) -> None:
        self.table = np.asarray(table, np.float32).reshape(-1, 4)
        self.values, self.weights, self.min_ranks, self.max_ranks = self.table.T
        self.most_below = self.max_ranks - self.weights
        """The most weight that can lie below each value."""
        self.least_up_to = self.min_ranks + self.weights
        """The least weight that can lie at or below each value."""

    def __len__(self) -> int:
        return len(self.table)

    def merged(self, other: "Summary") -> "Summary":
        """Returns the summary of both streams."""
        if not self or not other:
            return self or other
        values = np.union1d(self.values, other.values)
        return Summary(np.column_stack([values, self._ranks_of(values) + other._ranks_of(values)]))

    def thinned(self, size: int, error: float) -> "Summary":
        """Returns about `size` entries, or more to keep each gap within `error` of the weight."""
        size, count = max(size, 2), len(self)
        if count <= size:
            return self
        widest_gap = float(self.max_ranks[-1]) * max(1 / size, error)
        below = np.maximum.accumulate(self.most_below).astype(np.float64)
        limits = self.least_up_to.astype(np.float64) + widest_gap
        farthest = (np.searchsorted(below, limits, side="right") - 1).tolist()
        # `debt` spreads the kept entries evenly: passing an entry adds `size`, keeping one pays
        # `count`, and a jump ends when it reaches `count`.
        kept, debt = [0], 0
        while kept[-1] < count - 1:
            here = kept[-1]
            allowed = math.ceil((count - debt) / size)
            jump = max(min(farthest[here] - here, allowed), 0)
            debt += jump * size - count
            kept.append(here + max(jump, 1))
        return Summary(self.table[kept])

    def boundaries(self, count: int) -> Any:
        """Returns about `count` distinct values that represent the stream, in rising order."""
        if not self:
            return self.values
        uncertain = (self.max_ranks - self.min_ranks - self.weights)[1:]
        gaps = self.most_below[1:] - self.least_up_to[:-1]
        worst = max(uncertain.max(initial=0), gaps.max(initial=0))
        error = np.float32(float(worst) / float(self.max_ranks[-1]) + 1 / count)
        return np.unique(self.thinned(count, float(error)).values)

    def quantiles(self, count: int) -> Any:
        """Returns the values at `count` evenly spaced ranks, with the least and the greatest."""
        if not self:
            return self.values
        intervals = max(count - 1, 2)
        ranks = np.arange(intervals + 1, dtype=np.float32) * self.max_ranks[-1]
        doubled = 2 * (ranks / np.float32(intervals))
        middles = np.maximum.accumulate((self.min_ranks + self.max_ranks)[1:])
        lower = np.searchsorted(middles, doubled, side="right")
        upper = np.minimum(lower + 1, len(self) - 1)
        is_lower = doubled < self.least_up_to[lower] + self.most_below[upper]
        return self.values[np.where(is_lower, lower, upper)]

    def _ranks_of(self, values: Any) -> Any:
        """Returns the weight and the two ranks that this stream gives any sorted values."""
        places = np.searchsorted(self.values, values)
        nearest = np.minimum(places, len(self) - 1)
        lowest = np.insert(self.least_up_to, 0, 0)[places]
        highest = np.append(self.most_below, self.max_ranks[-1])[places]
        between = np.column_stack([np.zeros_like(lowest), lowest, highest])
        is_kept = self.values[nearest] == values
        return np.where(is_kept[:, None], self.table[nearest, 1:], between)


def summarize(values: Any, weights: Any, epsilon: float) -> Summary:
    """Returns the summary of a batch. NaN, and values without a positive weight, do not count."""
    most = len(values) + 1
    counts = (weights > 0) & ~np.isnan(values)
    values, weights = values[counts], weights[counts]
    step = 2 * _block_size(epsilon, most)
    parts = (
        _exact(values[start : start + step], weights[start : start + step])
        for start in range(0, len(values), step)
    )
    return combine(parts, epsilon, most)


def combine(summaries: Iterable[Summary], epsilon: float, most_values: int) -> Summary:
    """Returns one summary of many, whose ranks are wrong by at most the share `epsilon`."""
    size = _block_size(epsilon, most_values)
    # Like a binary counter: a level that overflows is thinned, and carried to the next.
    levels: list[Summary] = []
    for summary in filter(None, summaries):
        carried = summary.thinned(size, epsilon)
        for number, level in enumerate(levels):
            carried = carried.merged(level)
            if not level or len(carried) <= size + 1:
                levels[number] = carried
                break
            carried, levels[number] = carried.thinned(size, epsilon), Summary()
        else:
            levels.append(carried)
    total = Summary()
    for level in levels:
        total = total.merged(level)
    return total


def _exact(values: Any, weights: Any) -> Summary:
    distinct, places = np.unique(values, return_inverse=True)
    sums = np.zeros(len(distinct), np.float32)
    np.add.at(sums, places, weights)
    up_to = np.cumsum(sums)
    return Summary(np.column_stack([distinct, sums, np.insert(up_to[:-1], 0, 0), up_to]))


def _block_size(epsilon: float, most_values: int) -> int:
    """Returns how many entries a level keeps, so that the errors of all levels stay in bounds."""
    if not 0 < epsilon < 1:
        raise ValueError(f"quantile_sketch_epsilon must lie between 0 and 1, but is {epsilon:g}.")
    levels, size = 1, 2
    while 2**levels * size < most_values:
        size = math.ceil(levels / epsilon) + 1
        levels += 1
    return size
