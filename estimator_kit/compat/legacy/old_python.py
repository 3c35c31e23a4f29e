"""Names that NumPy and Python had when legacy code was written, and have dropped since."""

import collections
import collections.abc
import functools
import inspect
import time
from typing import Any

import numpy as np

from estimator_kit.compat.patches import Patch, Scope

_NUMPY = {
    "int": int, "float": float, "complex": complex, "object": object, "str": str, "bool": bool,
    "long": int, "unicode": str, "float_": np.float64, "complex_": np.complex128,
    "string_": np.bytes_, "unicode_": np.str_, "NaN": np.nan, "NAN": np.nan, "Inf": np.inf,
    "Infinity": np.inf, "infty": np.inf, "PINF": np.inf, "NINF": -np.inf, "product": np.prod,
    "cumproduct": np.cumprod, "alltrue": np.all, "sometrue": np.any, "round_": np.round,
    "asscalar": lambda array: array.item(),
}  # fmt: skip

_ABCS = """Awaitable Coroutine AsyncIterable AsyncIterator AsyncGenerator Hashable Iterable Iterator
Generator Reversible Sized Container Callable Collection Set MutableSet Mapping MutableMapping
MappingView KeysView ItemsView ValuesView Sequence MutableSequence ByteString""".split()  # noqa: SIM905
_GONE = functools.partial(Patch, scope=Scope.LEGACY, reason="Legacy code uses it", adds=True)
_NUMPY_ALIASES, _COLLECTIONS = (
    _GONE(f"numpy:{','.join(_NUMPY)}"),
    _GONE(f"collections:{','.join(_ABCS)}"),
)
_CLOCK, _GETARGSPEC = _GONE("time:clock"), _GONE("inspect:getargspec")

_ArgSpec = collections.namedtuple("_ArgSpec", "args varargs keywords defaults")


def restore() -> None:
    _NUMPY_ALIASES.set(*_NUMPY.values())
    _COLLECTIONS.set(*(vars(collections.abc).get(name) for name in _COLLECTIONS.names))
    _CLOCK.set(time.process_time)
    _GETARGSPEC.set(_getargspec)


def _getargspec(function: Any) -> Any:
    return _ArgSpec(*inspect.getfullargspec(function)[:4])
