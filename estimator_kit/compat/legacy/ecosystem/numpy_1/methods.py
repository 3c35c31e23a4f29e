"""Gives NumPy's arrays and scalars their old methods."""

import ctypes
import functools
import gc
import sys
from typing import Any

import numpy as np

from estimator_kit.compat.legacy.ecosystem.numpy_1 import corrections, results, ties
from estimator_kit.compat.patches import Patch, Scope, wrapper

_SORTING = Patch(
    "numpy:ndarray.argpartition,argsort", Scope.LEGACY, "Put ties in another order", on_demand=True
)
_REMOVED = Patch(
    "numpy:ndarray.itemset,newbyteorder,ptp",
    Scope.LEGACY,
    "Has been removed",
    may_be_absent=True,
    on_demand=True,
)
_CASTING = Patch("numpy:ndarray.astype", Scope.LEGACY, 'Made the text "0" False', on_demand=True)
_ROUNDING = [
    Patch(f"numpy:{name}.__round__", Scope.LEGACY, "Gave a float, and not an `int`")
    for name in ("float16", "float32", "float64")
]


def restore(installed: tuple[int, ...]) -> None:
    """Undoes the changes to methods up to the installed NumPy."""
    for patch in _ROUNDING:
        _wrap(patch, _round)
    if installed >= (1, 25):
        _wrap(_SORTING, ties.indices)
    if installed >= (2, 0):
        with _REMOVED.applying() as (array,):
            methods: list[Any] = [_itemset, _newbyteorder, _ptp]
            for name, method in zip(_REMOVED.names, methods, strict=True):
                _set(array, name, method)
        with _CASTING.applying() as (array,):
            _set(array, "astype", _CastOfText(array.astype))


def _wrap(patch: Patch, function: Any) -> None:
    with patch.applying() as (owner,):
        for name in patch.names:
            _set(owner, name, wrapper(getattr(owner, name), function))


def _set(owner: type, name: str, method: Any) -> None:
    """Sets a method of a class that is written in C, for which `setattr` is refused."""
    method.autograph_info__ = None  # Or AutoGraph would rewrite it.
    (attributes,) = gc.get_referents(vars(owner))
    attributes[name] = method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _round(real: Any, number: Any, ndigits: Any = None) -> Any:
    """Keeps the number's type, as NumPy did before 1.19."""
    is_changed = ndigits is None and corrections.old_release() < (1, 19)
    if is_changed and results.is_old_code(sys._getframe(2).f_globals):
        ndigits = 0
    return real(number, ndigits)


class _CastOfText:
    """Takes the place of the method `astype`, and hands out the real one except for text."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __get__(self, array: Any, owner: Any = None) -> Any:
        if array is None:
            return self._real
        if array.dtype.kind in "SU" and results.is_old_code(sys._getframe(1).f_globals):
            return functools.partial(self._cast, array)
        return self._real.__get__(array)

    def _cast(self, text: Any, dtype: Any, *args: Any, **kwargs: Any) -> Any:
        source = self._real(text, int) if np.dtype(dtype) == np.bool_ else text
        return self._real(source, dtype, *args, **kwargs)


def _itemset(array: Any, *args: Any) -> None:
    *where, value = args
    index = where[0] if len(where) == 1 else tuple(where)
    target = array if isinstance(index, tuple) and index else array.flat
    target[0 if index == () else index] = value


def _newbyteorder(array: Any, new_order: Any = "S") -> Any:
    return array.view(array.dtype.newbyteorder(new_order))


def _ptp(array: Any, *args: Any, **kwargs: Any) -> Any:
    return np.ptp(array, *args, **kwargs)
