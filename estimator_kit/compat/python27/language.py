"""Stands in for the syntax and the built-in functions that Python 2.7 lacks."""

from __future__ import annotations

import collections
import errno
from typing import Any, Iterable, Iterator

_Unicode = type(b"".decode("ascii"))

Dict = collections.OrderedDict
Text = (bytes, _Unicode)
Integer = (int, type(2**64))


class Annotation:
    """Stands for any name of `typing`, in the few places that are evaluated."""

    def __call__(self, *_: Any, **__: Any) -> Annotation:
        """Stands for a call such as `TypeVar(...)`."""
        return self

    def __getitem__(self, _: Any) -> Annotation:
        return self


class Delegation:
    """Goes through a generator as `yield from` does. Set `sent` to pass a value on to it."""

    def __init__(self, iterable: Iterable[Any]) -> None:
        self._iterator: Any = iter(iterable)
        self.sent: Any = None
        self.result: Any = None

    def __iter__(self) -> Iterator[Any]:
        while True:
            try:
                item = next(self._iterator) if self.sent is None else self._iterator.send(self.sent)
            except StopIteration as end:
                self.result = end.args[0] if end.args else None
                return
            yield item


def unpacked(values: Iterable[Any], before: int, after: int) -> list[Any]:
    """Returns the values for a target with a star, which has so many names on its two sides."""
    items = list(values)
    end = len(items) - after
    return [*items[:before], items[before:end], *items[end:]]


def encoded(value: Any) -> Any:
    """Returns Unicode as UTF-8, in which 2.7 keeps paths, and any other value as it is."""
    return value.encode("utf-8") if isinstance(value, _Unicode) else value


def decoded(value: Any) -> Any:
    """Returns bytes as Unicode, and any other value as it is."""
    return value.decode("utf-8", "replace") if isinstance(value, bytes) else value


def as_str(value: Any) -> str:
    """Is `str`, which in 2.7 fails on Unicode beyond ASCII."""
    try:
        return str(value)
    except UnicodeError:
        return encoded(_Unicode(value))


def largest(*values: Any, **options: Any) -> Any:
    """Is `max`, with its `default`."""
    return _extreme(max, values, options)


def smallest(*values: Any, **options: Any) -> Any:
    """Is `min`, with its `default`."""
    return _extreme(min, values, options)


def _extreme(choose: Any, values: Any, options: dict[str, Any]) -> Any:
    if "default" not in options:
        return choose(*values, **options)
    default, items = options.pop("default"), list(values[0])
    return choose(items, **options) if items else default


def _errors_numbered(*numbers: int) -> type:
    """Returns a class for `isinstance` and `suppress`. An `except` clause cannot use it."""

    class ByNumber(type):
        def __instancecheck__(cls, error: object) -> bool:
            return getattr(error, "errno", None) in numbers

    return ByNumber("ErrorsByNumber", (Exception,), {})


FileExists = _errors_numbered(errno.EEXIST)
NoPermission = _errors_numbered(errno.EACCES, errno.EPERM)
