"""Stands in for a function, and accepts again what it has come to refuse."""

import contextlib
import functools
import inspect
import pkgutil
import re
import sys
import types
from collections.abc import Callable, Mapping
from typing import Any

from estimator_kit.compat.legacy import redirect

Retry = Callable[..., Any]
"""Takes the real function and the arguments that it refused, and returns the result."""


class Lenient:
    """A call that works today goes straight through. It compares equal to the real function,
    as libraries look NumPy's functions up in tables."""

    autograph_info__ = None  # Or AutoGraph would rewrite it.

    def __init__(self, real: Any, name: str, retries: Mapping[str, Retry]) -> None:
        """`name` is `module:function`. The keys of `retries` are patterns of error messages."""
        functools.update_wrapper(self, real)
        self.__wrapped__ = getattr(real, "__wrapped__", real)  # Dask unwraps only once.
        self._real, self._name, self._retries = real, name, retries

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._real(*args, **kwargs)
        except (TypeError, ValueError) as error:
            retry = next(
                (x for key, x in self._retries.items() if re.search(key, str(error))), None
            )
            if retry is None or not redirect.expects_numpy_1(sys._getframe(1).f_globals):
                redirect.leave_out_this_frame(error)
                raise
        return retry(self._real, *args, **kwargs)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        is_method = instance is not None and inspect.isfunction(self._real)
        return types.MethodType(self, instance) if is_method else self

    def __getattr__(self, name: str) -> Any:
        if name == "__signature__":  # `getfullargspec` does not look behind a wrapper.
            with contextlib.suppress(ValueError):
                return inspect.signature(self._real)
        return getattr(self._real, name)

    def __eq__(self, other: object) -> bool:
        return other is self or other == self._real

    def __hash__(self) -> int:
        return hash(self._real)

    def __repr__(self) -> str:
        return repr(self._real)

    def __reduce__(self) -> Any:
        return pkgutil.resolve_name, (self._name,)


def with_arguments(convert: Callable[[Any], Any]) -> Retry:
    """Returns a retry that passes each argument through `convert`."""
    return lambda real, *args, **kwargs: real(
        *map(convert, args), **{name: convert(value) for name, value in kwargs.items()}
    )


def with_keywords(**renamed: str | None) -> dict[str, Retry]:
    """Returns the retry for keywords that have a new name, or None if they have no effect."""

    def retry(real: Any, *args: Any, **kwargs: Any) -> Any:
        return real(*args, **{new: x for k, x in kwargs.items() if (new := renamed.get(k, k))})

    names = "|".join(filter(None, [*renamed, *renamed.values()]))
    return {f"argument:? '({names})'": retry}
