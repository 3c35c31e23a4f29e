"""Python 2's division, and its order among values of any types."""

import numbers
import operator
import re
import sys
from collections.abc import Callable
from typing import Any


def divide(left: Any, right: Any) -> Any:
    """Returns `left / right` without `from __future__ import division`."""
    if type(left) is float and type(right) in (int, float):
        return left / right
    if _is_whole(left) and _is_whole(right):
        return left // right
    # Tensors still have these methods. NumPy's only say how to divide today.
    for owner, name, other in ((left, "__div__", right), (right, "__rdiv__", left)):
        if hasattr(type(owner), name) and not _is_numpys(owner):
            quotient = getattr(owner, name)(other)
            if quotient is not NotImplemented:
                return quotient
    return left / right


def divide_in_place(left: Any, right: Any) -> Any:
    """Returns the value that `left /= right` gives to `left`."""
    if _is_numpys(left):
        if _is_whole(left) and _is_whole(right):
            left //= right
            return left
    elif hasattr(type(left), "__idiv__"):
        return left.__idiv__(right)
    elif not hasattr(type(left), "__itruediv__"):
        return divide(left, right)
    left /= right
    return left


def numpy_divide(left: Any, right: Any, *args: Any, **kwargs: Any) -> Any:
    """Is `numpy.divide`, which was classic whatever a file imported from `__future__`."""
    numpy = sys.modules["numpy"]
    is_floored = _is_whole(numpy.asarray(left)) and _is_whole(numpy.asarray(right))
    if is_floored and numpy.dtype(kwargs.get("dtype") or int).kind in "biu":
        return numpy.floor_divide(left, right, *args, **kwargs)
    return numpy.divide(left, right, *args, **kwargs)


def _is_numpys(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def _is_whole(value: Any) -> bool:
    """Returns whether the value is an integer, or an array or list of them. pandas' are not."""
    if _is_numpys(value):
        return value.dtype.kind in "biu"
    if isinstance(value, list | tuple):
        return all(map(_is_whole, value))
    return isinstance(value, int)


def cmp(left: Any, right: Any) -> int:
    """Returns -1, 0 or 1. None is least, then come numbers, then others by their type's name."""
    for owner, other, sign in ((left, right, 1), (right, left, -1)):
        if hasattr(type(owner), "__cmp__"):
            return sign * cmp(owner.__cmp__(other), 0)
    try:
        return bool(left > right) - bool(left < right)
    except TypeError:
        if isinstance(left, list | tuple) and _rank(left) == _rank(right):
            orders = (cmp(*pair) for pair in zip(left, right, strict=False))
            return next(filter(None, orders), cmp(len(left), len(right)))
        if not (_is_plain(left) and _is_plain(right)):
            raise  # Python 2 went by their addresses, or a library has refused.
        if _rank(left) == _rank(right) and left is not None:
            raise
        return cmp(_rank(left), _rank(right))


def _is_plain(value: Any) -> bool:
    return value is None or isinstance(value, numbers.Real | str | bytes | list | tuple | dict)


def _rank(value: Any) -> tuple[int, str]:
    if value is None:
        return 0, ""
    if isinstance(value, numbers.Real):
        return 1, ""
    kinds = {list: "list", tuple: "tuple", dict: "dict"}
    return 2, next((name for kind, name in kinds.items() if isinstance(value, kind)), "str")


def version_numbers(version: str) -> list[int]:
    """Returns the numbers in a version, by which 1.15 comes after 1.4."""
    return [int(number) for number in re.findall(r"\d+", version)]


def _ordered(test: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    try:
        return test(left, right)
    except TypeError:
        pass  # If `cmp` fails too, its error is shown alone.
    return test(cmp(left, right), 0)


def is_less(left: Any, right: Any) -> Any:
    """Returns `left < right`."""
    return _ordered(operator.lt, left, right)


def is_at_most(left: Any, right: Any) -> Any:
    """Returns `left <= right`."""
    return _ordered(operator.le, left, right)


def is_greater(left: Any, right: Any) -> Any:
    """Returns `left > right`."""
    return _ordered(operator.gt, left, right)


def is_at_least(left: Any, right: Any) -> Any:
    """Returns `left >= right`."""
    return _ordered(operator.ge, left, right)
