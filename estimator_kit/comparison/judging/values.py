"""Judges named arrays by their values, and named tensors by their dtypes and shapes."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from estimator_kit.comparison.outcome import DtypeAndShape
from estimator_kit.comparison.verdicts import DIFFERS, EQUAL, Check, not_compared
from estimator_kit.compat.compare import distances
from estimator_kit.contract.wording import listing

MARGIN = 5
"""How many times its noise a result may differ by. Noise is measured only twice."""
BLIND = 0.5
"""A result that may differ by this share of itself has not really been compared."""


class Distance(NamedTuple):
    """How far one result differs, relative to its size, and how far it may."""

    found: float
    allowed: float

    @property
    def is_too_far(self) -> bool:
        """Whether rounding does not explain it."""
        return self.found > self.allowed


def measured(
    old: Mapping[str, Any],
    new: Mapping[str, Any],
    tolerance: float,
    noise: Mapping[str, float] | None = None,
    suffix: str = "",
) -> dict[str, Distance]:
    """Returns the distance of each array that both sides have, by its name and `suffix`."""
    found = {}
    for name, value in old.items():
        if name in new:
            allowed = 0 if distances.is_exact(value) else tolerance
            allowed += MARGIN * (noise or {}).get(name, 0)
            found[name + suffix] = Distance(distances.difference(value, new[name]), allowed)
    return found


def judged(subject: str, found: Mapping[str, Distance], compared: str) -> Check:
    """Returns the verdict on some distances. `compared` is a phrase such as "5 steps"."""
    if too_far := {name: each.found for name, each in found.items() if each.is_too_far}:
        name = max(too_far, key=too_far.__getitem__)
        detail = f"{len(too_far):,} of {compared}, most in {name}"
        return Check(subject, DIFFERS, detail, too_far[name])
    seen = {name: each.found for name, each in found.items() if each.allowed < BLIND}
    if 2 * len(seen) < len(found):
        why = f"Rounding alone moves {len(found) - len(seen):,} of {compared} too far to tell"
        return not_compared(subject, "noise", why)
    return Check(subject, EQUAL, compared, max(seen.values(), default=0.0))


def alike(
    subject: str, old: Mapping[str, DtypeAndShape], new: Mapping[str, DtypeAndShape]
) -> Check:
    """Returns the verdict on the names, dtypes and shapes of some tensors."""
    return with_faults(subject, [*mismatches(old, new)], f"{len(old):,} names, dtypes and shapes")


def with_faults(subject: str, faults: list[str], otherwise: str) -> Check:
    """Returns a verdict that names the faults, or is equal if there is none."""
    return Check(subject, DIFFERS if faults else EQUAL, "; ".join(faults) or otherwise)


def on_one_side(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Describes the names that only one side has."""
    for where, only in (("old", old.keys() - new.keys()), ("new", new.keys() - old.keys())):
        if only:
            yield f"only the {where} side has {listing(sorted(only), 3)}"


def mismatches(old: Mapping[str, DtypeAndShape], new: Mapping[str, DtypeAndShape]) -> Iterator[str]:
    """Describes the tensors that one side lacks, and up to three of another dtype or shape."""
    yield from on_one_side(old, new)
    unlike = [name for name in old if name in new and not _are_alike(old[name], new[name])]
    for name in unlike[:3]:
        yield f"{name!r} is {_as_text(old[name])} there, and {_as_text(new[name])} here"


def _as_text(tensor: DtypeAndShape) -> str:
    return " ".join(str(part) for part in tensor if part) or "[]"


def _are_alike(old: DtypeAndShape, new: DtypeAndShape) -> bool:
    """Compares dtypes and the sizes that both know. One release may infer more than the other."""
    old_dtype, old_shape = old
    new_dtype, new_shape = new
    if old_dtype != new_dtype:
        return False
    if old_shape is None or new_shape is None:
        return True
    if len(old_shape) != len(new_shape):
        return False
    return all(a is None or b is None or a == b for a, b in zip(old_shape, new_shape, strict=True))
