"""Tells whether two evaluations were of the same data, so that their scores may compete."""

import math
import statistics
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Metrics = Mapping[str, Any]

_TOLERANCE = 1e-3  # Another machine, or another batch size, rounds differently.
_TOLERANCE_OF_A_REPEAT = 1e-6
_NEAR_ZERO = 1e-3  # Below this size, the tolerances are absolute.
_MOST_REPEATS = 3
# With these repeats, chance alone passes for a change in under 1% of cases.
_STANDARD_DEVIATIONS = 6


class EvaluationData(NamedTuple):
    """Describes what a run's checkpoints are evaluated on."""

    name: str
    digest: str | None
    """A digest of the content or else the name, and of how much is read. Older runs have none."""
    label_digest: str | None = None
    """A digest of the labels, which `digest` may miss. Older runs have none."""

    def is_known_to_differ(self, other: "EvaluationData") -> bool:
        """Returns whether a digest that both have differs."""
        pairs = [(self.digest, other.digest), (self.label_digest, other.label_digest)]
        return any(one != another for one, another in pairs if one and another)


def shows_other_data(stored: Metrics, fresh: Metrics, evaluate: Callable[[], Metrics]) -> bool:
    """Returns whether a checkpoint's fresh score is too far from its stored one for the same data.

    An input that shuffles or crops at random never gives one score twice. Where the scores
    differ, `evaluate` is therefore called for further ones, which show how far chance moves the
    loss.
    """
    if _agree(stored, fresh, _TOLERANCE):
        return False
    loss = "loss" if "loss" in fresh else "train/loss"
    losses = [fresh[loss]]
    for _ in range(_MOST_REPEATS):
        repeated = evaluate()
        if _agree(fresh, repeated, _TOLERANCE_OF_A_REPEAT):
            return True
        losses.append(repeated[loss])
        if _could_be_among(stored.get(loss), losses):
            return False
    return True


def _could_be_among(stored: float | None, losses: list[float]) -> bool:
    """Returns whether the stored loss lies within the spread of the fresh ones."""
    if stored is None or not all(map(math.isfinite, losses)):
        return False
    return abs(stored - statistics.mean(losses)) <= _STANDARD_DEVIATIONS * statistics.stdev(losses)


def _agree(first: Metrics, second: Metrics, tolerance: float) -> bool:
    """Returns whether the finite numbers that both have are equal within the tolerance."""
    for name in first.keys() & second.keys():
        pair = first[name], second[name]
        are_finite = all(isinstance(x, int | float) and math.isfinite(x) for x in pair)
        if not are_finite:
            continue
        if not math.isclose(*pair, rel_tol=tolerance, abs_tol=tolerance * _NEAR_ZERO):
            return False
    return True
