"""NumPy's removed functions and constants that have no namesake today."""

import types
from collections.abc import Callable
from typing import Any

import numpy as np

NINF, NZERO, PZERO = -np.inf, -0.0, 0.0

sctypes: dict[str, list[type]] = {
    "int": [np.int8, np.int16, np.int32, np.int64],
    "uint": [np.uint8, np.uint16, np.uint32, np.uint64],
    "float": [np.float16, np.float32, np.float64, np.longdouble],
    "complex": [np.complex64, np.complex128, np.clongdouble],
    "others": [bool, object, bytes, str, np.void],
}


class _ByType:
    """Stands in for a dict that has an entry for every dtype."""

    def __init__(self, entry: Callable[[Any], Any]) -> None:
        self._entry = entry

    def __getitem__(self, dtype: Any) -> Any:
        return self._entry(dtype)


cast = _ByType(lambda dtype: lambda values: np.asarray(values).astype(dtype))
nbytes = _ByType(lambda dtype: np.dtype(dtype).itemsize)
compat = types.SimpleNamespace(long=int, unicode=str, basestring=str, bytes=bytes)


def deprecate(function: Any = None, **_: Any) -> Any:
    """Decorates a function, bare or with settings, and leaves the warning out."""
    return function or deprecate


def issctype(rep: Any) -> bool:
    """Returns whether `rep` is a type or dtype of scalars other than objects."""
    return isinstance(rep, type | np.dtype) and obj2sctype(rep) not in (None, np.object_)


def maximum_sctype(t: Any) -> Any:
    """Returns the most precise scalar type of the same kind as `t`."""
    for kind in ("int", "uint", "float", "complex"):
        if obj2sctype(t) in sctypes[kind]:
            return sctypes[kind][-1]
    return t


def sctype2char(sctype: Any) -> str:
    """Returns the one-letter code of a scalar type."""
    return np.dtype(obj2sctype(sctype)).char


def alen(a: Any) -> int:
    """Returns the length of the first axis, which is 1 for a scalar."""
    return len(np.atleast_1d(a))


def asfarray(a: Any, dtype: Any = np.float64) -> Any:
    """Returns an array of floats, in `dtype` if that is inexact and otherwise in float64."""
    return np.asarray(a, dtype if np.issubdtype(dtype, np.inexact) else np.float64)


def asscalar(a: Any) -> Any:
    """Returns the only element of an array as a Python scalar."""
    return a.item()


def fastCopyAndTranspose(a: Any) -> Any:
    """Returns a transposed copy."""
    return np.transpose(a).copy()


def find_common_type(array_types: Any, scalar_types: Any) -> Any:
    """Returns the dtype that arrays and scalars of these types would give together.

    Scalars count only if they are of a higher kind than the arrays, such as float over int.
    """
    arrays = np.result_type(*array_types) if len(array_types) else None
    scalars = np.result_type(*scalar_types) if len(scalar_types) else None
    if arrays is None or scalars is None:
        return scalars if arrays is None else arrays
    kinds = "buifcSUVO"
    is_higher = kinds.find(scalars.kind) > kinds.find(arrays.kind)
    return np.result_type(arrays, scalars) if is_higher else arrays


def in1d(ar1: Any, ar2: Any, *args: Any, **kwargs: Any) -> Any:
    """Returns, as a flat array, whether each element of `ar1` is in `ar2`."""
    return np.isin(ar1, ar2, *args, **kwargs).ravel()


def issubclass_(arg1: Any, arg2: Any) -> bool:
    """Returns what `issubclass` does, but False for a value that is no class."""
    return isinstance(arg1, type) and issubclass(arg1, arg2)


def issubsctype(arg1: Any, arg2: Any) -> bool:
    """Returns whether the scalar type of `arg1` is a subclass of that of `arg2`."""
    return issubclass(obj2sctype(arg1), obj2sctype(arg2))


def msort(a: Any) -> Any:
    """Returns a copy that is sorted along the first axis."""
    return np.sort(a, axis=0)


def obj2sctype(rep: Any, default: Any = None) -> Any:
    """Returns the scalar type of a type, dtype or array, or `default` if it has none."""
    if issubclass_(rep, np.generic):
        return rep
    try:
        return (rep.dtype if isinstance(rep, np.ndarray) else np.dtype(rep)).type
    except TypeError:
        return default


def recfromtxt(fname: Any, **kwargs: Any) -> Any:
    """Reads a text file into a record array, with each column's type detected."""
    kwargs.setdefault("dtype", None)
    kwargs.setdefault("encoding", "bytes")
    return np.genfromtxt(fname, **kwargs).view(np.recarray)


def recfromcsv(fname: Any, **kwargs: Any) -> Any:
    """Reads a CSV file into a record array, with the header's names in lower case."""
    settings = {"case_sensitive": "lower", "names": True, "delimiter": ","}
    return recfromtxt(fname, **settings | kwargs)
