"""Measures how far two arrays are apart, and how much of that rounding explains.

For the latter, the old side computes everything twice more, with its weights and inputs nudged a
little one way and then the other. How far its own results then move is their noise. Going both ways
crosses any threshold that rounding could cross, such as a ReLU's. Imports no TensorFlow.
"""

from __future__ import annotations

import math
from typing import Any, Iterable, Mapping

import numpy as np

from .arrays import as_array, is_text

NUDGE = 2e-6
"""Relative. It is some 20 units of float32's last place, and more than a long sum loses."""
DIRECTIONS = (1, -1)

_SKETCH_SIZE = 1021  # A prime, so that it matches no layer's width.
_SIGNS = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), 65521)


def difference(old: Any, new: Any) -> float:
    """Returns the largest |old - new| over the elements, relative to |old|.

    An element smaller than the array's median counts as being of that size, as its error comes from
    larger terms. For whole numbers and text it returns the share of elements that differ. Unequal
    shapes, or a NaN on one side, give infinity.
    """
    old, new = np.atleast_1d(as_array(old)), np.atleast_1d(as_array(new))
    if old.shape != new.shape or is_text(old) != is_text(new):
        return math.inf
    is_unlike = old != new
    if not is_unlike.any():
        return 0.0
    if is_exact(old):
        return float(is_unlike.mean())
    is_unlike &= ~(np.isnan(old) & np.isnan(new))
    sizes = np.abs(old[np.isfinite(old) & (old != 0)])
    typical = float(np.median(sizes)) if sizes.size else 1.0
    old, new = (x[is_unlike].astype(np.result_type(x, np.float64)) for x in (old, new))
    with np.errstate(invalid="ignore", over="ignore"):
        each = np.abs(old - new) / np.maximum(typical, np.abs(old))
    return float(np.where(np.isnan(each), np.inf, each).max(initial=0))


def is_exact(array: Any) -> bool:
    """Returns whether an array holds what is never rounded: text, booleans or whole numbers."""
    return array.dtype.kind not in "fc"


def noise(values: Mapping[str, Any], again: Iterable[Mapping[str, Any]]) -> dict[str, float]:
    """Returns how far each of `values` is from its counterparts in the nudged runs."""
    runs = list(again)
    return {name: max(difference(x, run[name]) for run in runs) for name, x in values.items()}


def nudges(array: Any, direction: int) -> Any:
    """Returns `NUDGE` with a random sign for each element. The signs are always the same."""
    signs = np.resize(_SIGNS, array.size).reshape(array.shape)  # Old NumPy refuses the shape ().
    size = direction * NUDGE
    return (signs * size).astype(array.dtype)


def nudged_batch(batch: Mapping[str, Any], direction: int) -> dict[str, Any]:
    """Returns a batch with its fractions nudged. Whole numbers may be ids, even as floats."""
    found = dict(batch)
    for name, value in batch.items():
        array = as_array(value)
        if array.dtype.kind == "f":
            moved = array * (1 + nudges(array, direction))
            found[name] = np.where(array == np.round(array), array, moved)
    return found


def sketch(array: Any) -> Any:
    """Folds an array into a short vector, in a way that keeps lengths and distances on average."""
    flat = np.ravel(array)
    if flat.size <= _SKETCH_SIZE:
        return flat
    rows, rest = divmod(flat.size, _SKETCH_SIZE)
    folded = np.resize(_SIGNS, rows) @ flat[: flat.size - rest].reshape(rows, _SKETCH_SIZE)
    folded[:rest] += flat[flat.size - rest :]
    return folded


def length(array: Any) -> float:
    """Returns the Euclidean norm, without the overflow or underflow of float32's squares."""
    return float(np.linalg.norm(np.abs(np.ravel(array)).astype(np.float64)))
