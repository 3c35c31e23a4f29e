"""Turns the results of NumPy's changed functions back into the old ones.

Each correction takes today's function and the arguments of the call. `results` says where it is
used.
"""

from typing import Any

import numpy as np

from estimator_kit.compat.legacy.releases import written_for

# The last NumPy that TensorFlow allowed, until the release at which it allowed a later one.
_NUMPY_UNTIL = {(2, 4): (1, 18), (2, 7): (1, 19)}
_LAST_NUMPY_1 = (1, 26)
_WEIGHTS_OF_COSINES = {
    "hanning": (0.5, -0.5),
    "hamming": (0.54, -0.46),
    "blackman": (0.42, -0.5, 0.08),
}


def old_release() -> tuple[int, int]:
    """Returns the NumPy that came with the TensorFlow that the code was written for."""
    for tensorflow, numpy in _NUMPY_UNTIL.items():
        if written_for.is_before(*tensorflow):
            return numpy
    return _LAST_NUMPY_1


def as_list(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Returns several arrays in a list, which code may change, rather than in a tuple."""
    result = real(*args, **kwargs)
    return list(result) if isinstance(result, tuple) else result


class GridAsList:
    """Stands in for `np.ogrid`, which gave a list too."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def __getitem__(self, key: Any) -> Any:
        return as_list(self._real.__getitem__, key)


def histogramdd(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Returns the edges in a list."""
    counts, edges = real(*args, **kwargs)
    return counts, list(edges)


def in_double_precision(real: Any, /, a: Any, *args: Any, **kwargs: Any) -> Any:
    """Makes a Fourier transform in double precision, whatever the input's."""
    a = np.asarray(a)
    if a.dtype.kind in "fc":
        a = a.astype(complex if a.dtype.kind == "c" else float, copy=False)
    return real(a, *args, **kwargs)


def of_the_real_part(real: Any, /, a: Any, *args: Any, **kwargs: Any) -> Any:
    """Makes a Fourier transform of real numbers, for which an imaginary part is dropped."""
    return in_double_precision(real, np.real(a), *args, **kwargs)


def as_floats(real: Any, /, x: Any, *args: Any, **kwargs: Any) -> Any:
    """Rounds integers to floats. `np.floor` and its kin keep their dtype since NumPy 2.1."""
    result = real(x, *args, **kwargs)
    dtype = getattr(result, "dtype", None)
    has_own_output = args or kwargs.get("out") is not None or "dtype" in kwargs
    if isinstance(dtype, np.dtype) and dtype.kind in "biu" and not has_own_output:
        return result.astype(np.promote_types(dtype, np.float16))
    return result


def linspace(
    real: Any,
    /,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    **kwargs: Any,
) -> Any:
    """Rounds to integers towards zero, and not down."""
    values, step = real(start, stop, num, endpoint, True, None, axis, **kwargs)
    if dtype is not None:
        values = values.astype(dtype)
    return (values, step) if retstep else values


def lstsq(real: Any, /, a: Any, b: Any, rcond: Any = -1) -> Any:
    """Cuts off singular values at the machine's precision, whatever the matrix's size."""
    return real(a, b, rcond)


def solve(real: Any, /, a: Any, b: Any) -> Any:
    """Takes `b` for a stack of vectors whenever it has one axis less than `a`."""
    if np.ndim(b) == np.ndim(a) - 1 > 1:
        return real(a, np.expand_dims(b, -1))[..., 0]
    return real(a, b)


def sign(real: Any, /, x: Any, *args: Any, **kwargs: Any) -> Any:
    """Gives a complex number the sign of its real part, or of the other if that is zero."""
    result = real(x, *args, **kwargs)
    if isinstance(result, np.ndarray | np.generic) and result.dtype.kind == "c":
        part = np.where(np.real(result) == 0, np.imag(result), np.real(result))
        return real(real(part).astype(result.dtype), *args, **kwargs)
    return result


def unique(
    real: Any,
    /,
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Returns a flat inverse. Before NumPy 1.21, it kept every NaN."""
    has_the_option = np.lib.NumpyVersion(np.__version__) >= "1.24.0"
    if old_release() < (1, 21) and has_the_option:
        kwargs.setdefault("equal_nan", False)
    result = real(ar, return_index, return_inverse, *args, **kwargs)
    if not return_inverse:
        return result
    parts = list(result)
    place = 2 if return_index else 1
    parts[place] = parts[place].reshape(-1)
    return tuple(parts)


def reading_bytes(real: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Reads a table so that converters, and columns of a detected type, get bytes."""
    if len(args) < 10:  # The tenth argument of `loadtxt` is the encoding.
        kwargs.setdefault("encoding", "bytes")
    return real(*args, **kwargs)


def issubdtype(real: Any, /, arg1: Any, arg2: Any) -> Any:
    """Takes a type that is not NumPy's for its whole kind, such as `float` for all floats."""
    if not (isinstance(arg2, type) and issubclass(arg2, np.generic)):
        arg2 = np.dtype(arg2).type.__mro__[1]
    return real(arg1, arg2)


def delete(real: Any, /, arr: Any, obj: Any, axis: Any = None) -> Any:
    """Takes booleans for the indices 0 and 1, and ignores listed indices outside 0 to the size."""
    if not isinstance(obj, slice | int | np.integer):
        size = np.size(arr, axis)
        indices = np.asarray(obj).astype(np.intp)
        obj = indices[(indices >= 0) & (indices < size)]
    return real(arr, obj, axis)


def unwrap(real: Any, /, p: Any, *args: Any, **kwargs: Any) -> Any:
    """Returns double precision, whatever the input's."""
    return real(p, *args, **kwargs).astype(float, copy=False)


def window(name: str, real: Any, /, M: Any) -> Any:
    """Rounds a length up if it is a fraction, such as that of 25 ms at 22,050 Hz."""
    if M % 1 == 0 or M < 1:
        return real(M)
    positions = np.arange(0, M) / (float(M) - 1)
    if name == "bartlett":
        return 1 - abs(2 * positions - 1)
    weights = enumerate(_WEIGHTS_OF_COSINES[name])
    return sum(weight * np.cos(2 * np.pi * turns * positions) for turns, weight in weights)
