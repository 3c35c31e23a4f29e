"""Has NumPy sort ties in their old order, on which a ranking or a split of the data may rest.

On x86, NumPy now sorts numbers of 32 and 64 bits with vector instructions, in another order. It has
none for extended precision, which holds all those numbers exactly and is sorted as they used to be.
"""

import platform
import sys
from typing import Any

import numpy as np

_IS_AFFECTED = platform.machine() == "x86_64"


def indices(real: Any, array: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Stands in for the method `argsort` or `argpartition`."""
    is_stable = kwargs.get("stable") or kwargs.get("kind") in ("stable", "mergesort")
    # Its results, such as those of `np.unique`, do not depend on the order.
    is_for_sets = "arraysetops" in sys._getframe(2).f_code.co_filename
    return real(array if is_stable or is_for_sets else _widened(array), *args, **kwargs)


def partition(real: Any, /, a: Any, *args: Any, **kwargs: Any) -> Any:
    """Stands in for `np.partition`."""
    array = np.asanyarray(a)
    return real(_widened(array), *args, **kwargs).astype(array.dtype, copy=False)


def _widened(array: Any) -> Any:
    if _IS_AFFECTED and array.dtype.kind in "iuf" and array.dtype.itemsize in (2, 4, 8):
        return array.astype(np.longdouble)
    return array
