"""Stands in for the names of the standard library that Python 2.7 lacks, as far as a side needs."""

from __future__ import annotations

import abc
import collections
import contextlib
import functools
import inspect
import json
import os
import threading
import zlib
from typing import Any, Callable, Iterator

from . import language

ABC = abc.ABCMeta("ABC", (object,), {})
INFINITY = float("inf")
NO_FUNCTIONS: set[Any] = set()
"""Those of `os` that take a descriptor, or can leave a link unfollowed."""

_MAIN_THREAD = threading.current_thread()


class PathLike:
    """Stands for `os.PathLike`, which nothing in 2.7 is."""


def path_as_str(path: Any) -> Any:
    """Is `os.fsdecode` and `os.fsencode`."""
    if not isinstance(path, language.Text):
        raise TypeError(f"A path must be a string, not {type(path).__name__}.")
    return language.encoded(path)


def same(value: Any) -> Any:
    """Is `os.fspath`."""
    return value


def replace(source: str, target: str) -> None:
    """Is `os.replace`."""
    os.rename(source, target)


def makedirs(path: str, exist_ok: bool = False) -> None:
    """Is `os.makedirs`."""
    if not (exist_ok and os.path.isdir(path)):
        os.makedirs(path)


def monotonic() -> float:
    """Is `time.monotonic`."""
    return os.times()[4]


def main_thread() -> threading.Thread:
    """Is `threading.main_thread`."""
    return _MAIN_THREAD


def crc32(content: Any) -> int:
    """Is `zlib.crc32`, which in 2.7 has a sign."""
    return zlib.crc32(language.encoded(content)) & 0xFFFFFFFF


def standard_library(_: str) -> str:
    """Is `sysconfig.get_path("stdlib")`, which in a virtualenv of 2.7 names a folder of links."""
    return os.path.dirname(contextlib.__file__)


def walk_stack(frame: Any) -> Iterator[tuple[Any, int]]:
    """Is `traceback.walk_stack`."""
    while frame is not None:
        yield frame, frame.f_lineno
        frame = frame.f_back


@contextlib.contextmanager
def suppress(*kinds: Any) -> Iterator[None]:
    """Is `contextlib.suppress`."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, kinds):
            raise


class ExitStack:
    """Is `contextlib.ExitStack`, for callbacks alone."""

    def __init__(self) -> None:
        self._callbacks: list[Callable[[], object]] = []

    def callback(self, function: Callable[[], object]) -> None:
        """Has `close` call the function."""
        self._callbacks.append(function)

    def close(self) -> None:
        """Calls them all, the last first."""
        while self._callbacks:
            self._callbacks.pop()()


class Barrier:
    """Is `threading.Barrier`."""

    def __init__(self, parties: int) -> None:
        self._parties, self._arrivals, self._is_broken = parties, 0, False
        self._changed = threading.Condition()

    def wait(self) -> None:
        """Returns once all parties have called it."""
        with self._changed:
            goal = (self._arrivals // self._parties + 1) * self._parties
            self._arrivals += 1
            self._changed.notify_all()
            while self._arrivals < goal:
                if self._is_broken:
                    raise RuntimeError("The barrier is broken.")
                self._changed.wait()

    def abort(self) -> None:
        """Makes each party that waits raise an error."""
        with self._changed:
            self._is_broken = True
            self._changed.notify_all()


def update_wrapper(wrapper: Any, wrapped: Any, updated: Any = ("__dict__",)) -> Any:
    """Is `functools.update_wrapper`, which sets `__wrapped__` and passes over what is missing."""
    assigned = [name for name in functools.WRAPPER_ASSIGNMENTS if hasattr(wrapped, name)]
    functools.update_wrapper(
        wrapper, wrapped, assigned, [x for x in updated if hasattr(wrapped, x)]
    )
    wrapper.__wrapped__ = wrapped
    return wrapper


def wraps(wrapped: Any) -> Callable[[Any], Any]:
    """Is `functools.wraps`."""
    return lambda wrapper: update_wrapper(wrapper, wrapped)


class Signature:
    """Is the result of `inspect.signature`, and that of its `bind`."""

    def __init__(self, function: Any) -> None:
        while hasattr(function, "__wrapped__"):
            function = function.__wrapped__
        self._function = getattr(function, "__func__", function)
        names, rest, keywords = inspect.getargs(self._function.__code__)
        self.parameters = names + [name for name in (rest, keywords) if name]

    def bind(*given: Any, **kwargs: Any) -> Signature:
        """Sets `arguments`, with the defaults. It leaves the keyword `self` to the function."""
        self = given[0]
        found = inspect.getcallargs(self._function, *given[1:], **kwargs)
        self.arguments = collections.OrderedDict((name, found[name]) for name in self.parameters)
        return self

    def apply_defaults(self) -> None:
        """Does nothing, as `bind` has."""


def loads(text: Any, object_hook: Callable[[Any], Any] = same) -> Any:
    """Is `json.loads`, with ordered dicts and with `str` in place of Unicode."""

    def make(pairs: Any) -> Any:
        return object_hook(_with_texts(collections.OrderedDict(pairs), language.encoded))

    return json.loads(text, object_pairs_hook=make)


def load(file: Any) -> Any:
    """Is `json.load`."""
    return loads(file.read())


def dump(value: Any, file: Any) -> None:
    """Is `json.dump`, which in 2.7 fails on a message that quotes binary data."""
    json.dump(_with_texts(value, language.decoded), file)


def _with_texts(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        items = value.items()
        return collections.OrderedDict((change(k), _with_texts(x, change)) for k, x in items)
    if isinstance(value, (list, tuple)):
        return [_with_texts(item, change) for item in value]
    return change(value)
