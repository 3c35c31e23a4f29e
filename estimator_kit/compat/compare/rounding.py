"""Finds the weights that only rounding errors move. Imports no TensorFlow.

The bias before a batch norm, for one, has a gradient of zero but for rounding. Adam divides that by
its own size, and takes a whole step in a direction that differs from release to release.
"""

from __future__ import annotations

import re
from typing import Any, Iterator, Mapping

import numpy as np

_MEAN_GRADIENT = re.compile(r"(?:training/)?(?:\w*[Aa]dam\w*/)?(.+)/(?:Adam|AdamW|Nadam|adam_m|m)")
_ROUNDING = 1e-5  # Of the model's largest gradient.
_FAINT = 1e-3  # Likewise. Long sums round this much, but so small a gradient may be real.
_UNSURE = 1e-4  # Of the gradient itself.


def find_noisy_weights(
    old: Mapping[str, Any], new: Mapping[str, Any], tolerance: float
) -> Iterator[tuple[str, Any]]:
    """Takes all variables after a step. Yields names, each with a mask of such values."""
    alike = {name for name in old if name in new and old[name].shape == np.shape(new[name])}
    slots = _slots({name: old[name] for name in alike})
    largest = max((_size(old[slot]) for slot in slots.values()), default=0)
    for name, slot in slots.items():
        error = np.abs(old[slot] - new[slot])
        is_noise = (error <= _ROUNDING * largest) & (error > _UNSURE * np.abs(old[slot]))
        if np.any(is_noise & (np.abs(old[name] - new[name]) > tolerance)):
            yield name, is_noise


def has_tiny_gradient(name: str, values: Mapping[str, Any]) -> bool:
    sizes = {own: _size(values[slot]) for own, slot in _slots(values).items()}
    return name in sizes and sizes[name] < _FAINT * max(sizes.values())


def _slots(values: Mapping[str, Any]) -> dict[str, str]:
    """Returns the name of each variable's mean gradient."""
    matches = (x for x in map(_MEAN_GRADIENT.fullmatch, values) if x and x[1] in values)
    return {x[1]: x[0] for x in matches if values[x[1]].shape == values[x[0]].shape}


def _size(array: Any) -> float:
    return float(np.abs(array).max(initial=0))
