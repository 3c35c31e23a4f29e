"""Tells whether two evaluations were of the same data, so that their scores may compete."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Metrics = Mapping[str, Any]

# Another machine, or another batch size, rounds differently.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-3, 1e-6
# By chance, one draw of a normal noise is this many times another in about 1% of cases.
_TIMES_THE_NOISE = 60


class EvaluationData(NamedTuple):
    """Describes what a run's checkpoints are evaluated on."""

    name: str
    digest: str | None
    """Covers the content or else the name, and how much is read. Older runs have none."""

    def is_known_to_differ(self, other: "EvaluationData") -> bool:
        """Returns whether both have a digest, and the digests differ."""
        return bool(self.digest and other.digest) and self.digest != other.digest


def shows_other_data(stored: Metrics, fresh: Metrics, evaluate: Callable[[], Metrics]) -> bool:
    """Returns whether a checkpoint's fresh score is too far from its stored one for the same data.

    An input that shuffles or crops at random never gives one score twice. Where the scores
    differ, `evaluate` is therefore called for a third, which shows how far chance moves the loss.
    """
    if _agree(stored, fresh):
        return False
    repeated = evaluate()
    if _agree(fresh, repeated):
        return True
    loss = "loss" if "loss" in fresh else "train/loss"
    if stored.get(loss) is None:
        return True
    noise = abs(fresh[loss] - repeated[loss])
    has_moved = not _is_close(stored[loss], fresh[loss])
    return has_moved and abs(fresh[loss] - stored[loss]) > _TIMES_THE_NOISE * noise


def _agree(first: Metrics, second: Metrics) -> bool:
    """Compares the finite numbers that both have."""
    for name in first.keys() & second.keys():
        pair = first[name], second[name]
        are_finite = all(isinstance(x, int | float) and math.isfinite(x) for x in pair)
        if are_finite and not _is_close(*pair):
            return False
    return True


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)
