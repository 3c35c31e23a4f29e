"""Names that NumPy and Python had when legacy code was written, and have dropped since."""

import collections
import collections.abc
import inspect
import time
from typing import Any

import numpy as np

_NUMPY = {
    "int": int, "float": float, "complex": complex, "object": object, "str": str, "bool": bool,
    "long": int, "unicode": str, "float_": np.float64, "complex_": np.complex128,
    "string_": np.bytes_, "unicode_": np.str_, "NaN": np.nan, "NAN": np.nan, "Inf": np.inf,
    "Infinity": np.inf, "infty": np.inf, "PINF": np.inf, "NINF": -np.inf, "product": np.prod,
    "cumproduct": np.cumprod, "alltrue": np.all, "sometrue": np.any, "round_": np.round,
    "asscalar": lambda array: array.item(),
}  # fmt: skip

_ArgSpec = collections.namedtuple("_ArgSpec", "args varargs keywords defaults")


def restore() -> None:
    for name, value in _NUMPY.items():
        vars(np).setdefault(name, value)
    for name in collections.abc.__all__:
        vars(collections).setdefault(name, vars(collections.abc).get(name))
    vars(time).setdefault("clock", time.process_time)
    vars(inspect).setdefault("getargspec", _getargspec)


def _getargspec(function: Any) -> Any:
    return _ArgSpec(*inspect.getfullargspec(function)[:4])
