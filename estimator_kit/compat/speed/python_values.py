"""Speeds up the way of Python's values into a graph: from a generator, a `py_func` or a feed."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope

_AS_ARRAY = Patch(
    "python.util.numpy_compat:np_asarray",
    Scope.FAST,
    "With NumPy 2. It parses NumPy's version number for every value, which takes most of its time",
    since=(2, 18),
)
_FLATTEN = Patch(
    "python.data.util.nest:flatten_up_to",
    Scope.FAST,
    "Takes a generator's plain tuples and dicts apart in a tenth of the time",
)


def speed_up() -> None:
    """Applies both patches, which change no result."""
    _FLATTEN.wrap(_flatten_up_to)
    if _AS_ARRAY.applies and np.lib.NumpyVersion(np.__version__).major >= 2:
        _AS_ARRAY.wrap(_as_array)


def _as_array(
    today: Callable[..., Any], values: Any, dtype: Any = None, order: Any = None, copy: Any = None
) -> Any:
    if copy is not None:
        return today(values, dtype, order, copy)
    if dtype is not None and issubclass(np.dtype(dtype).type, np.number):
        # A cast lets numbers wrap around, as NumPy 1 did.
        return np.asarray(values, order=order).astype(dtype, copy=False)
    return np.asarray(values, dtype, order)


def _flatten_up_to(today: Callable[..., list[Any]], shallow_tree: Any, input_tree: Any) -> Any:
    leaves: list[Any] = []
    return leaves if _collect(shallow_tree, input_tree, leaves) else today(shallow_tree, input_tree)


def _collect(types: Any, values: Any, leaves: list[Any]) -> bool:
    """Appends the value for each dtype, and returns whether both are nested in one plain way."""
    if isinstance(types, tf.DType):
        leaves.append(values)
        return True
    if type(types) is type(values) is tuple and len(types) == len(values):
        return all(_collect(*pair, leaves) for pair in zip(types, values, strict=True))
    if type(types) is type(values) is dict and types.keys() == values.keys():
        keys = sorted(types, key=str)
        return all(type(key) is str and _collect(types[key], values[key], leaves) for key in keys)
    return False
