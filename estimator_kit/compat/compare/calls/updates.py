"""Sums up what one training step has done to each variable. Imports no TensorFlow."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from .. import arrays, distances


def between(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the update of each variable that holds numbers and has kept its shape."""
    found = {}
    for name, value in after.items():
        if not arrays.is_text(value) and value.shape == before[name].shape:
            dtype = np.result_type(value, np.float32)
            with np.errstate(invalid="ignore", over="ignore"):
                update = value.astype(dtype, copy=False) - before[name].astype(dtype, copy=False)
            found[name] = np.where(value == before[name], 0, update).astype(dtype, copy=False)
    return found


def resolution(value: Any, update: Any) -> float:
    """Returns the length of an error of one last place in each element that a step has moved.

    An update is rounded to its variable's last place, however small the update is.
    """
    if value.dtype.kind != "f":
        return 0.0
    return distances.length(np.spacing(value[update != 0]))
