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
_TINY = 1e-3  # Likewise. Long sums round this much, but so small a gradient may be real.
_UNSURE = 1e-4  # Of the gradient itself.


def find_noisy_weights(
    old: Mapping[str, Any], new: Mapping[str, Any], tolerance: float
) -> Iterator[tuple[str, Any]]:
    """Yields the variables in which rounding alone has moved values apart, each with a mask.

    `old` and `new` hold all of each side's variables after the same step.
    """
    alike = {name for name in old if name in new and old[name].shape == np.shape(new[name])}
    slots = _mean_gradient_slots({name: old[name] for name in alike})
    largest = max((_largest_magnitude(old[slot]) for slot in slots.values()), default=0)
    for name, slot in slots.items():
        error = np.abs(old[slot] - new[slot])
        is_noise = (error <= _ROUNDING * largest) & (error > _UNSURE * np.abs(old[slot]))
        if np.any(is_noise & (np.abs(old[name] - new[name]) > tolerance)):
            yield name, is_noise


def has_tiny_gradient(name: str, values: Mapping[str, Any]) -> bool:
    """Returns whether a variable's mean gradient is under a thousandth of the model's largest."""
    sizes = {
        own: _largest_magnitude(values[slot]) for own, slot in _mean_gradient_slots(values).items()
    }
    return name in sizes and sizes[name] < _TINY * max(sizes.values())


def _mean_gradient_slots(values: Mapping[str, Any]) -> dict[str, str]:
    """Maps each variable's name to that of Adam's slot for its mean gradient."""
    slots = {}
    for slot in values:
        match = _MEAN_GRADIENT.fullmatch(slot)
        if match and match[1] in values and values[match[1]].shape == values[slot].shape:
            slots[match[1]] = slot
    return slots


def _largest_magnitude(array: Any) -> float:
    return float(np.abs(array).max(initial=0))
