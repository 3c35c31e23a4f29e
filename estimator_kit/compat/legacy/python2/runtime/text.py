"""Prints and formats as Python 2 did: bytes as their text, and floats with twelve digits."""

import contextlib
import io
import numbers
import sys
import weakref
from typing import Any

_owed_a_space: weakref.WeakSet[Any] = weakref.WeakSet()
"""The files on which the last `print` ended in a comma."""


class _Float(float):
    """A float that shows twelve digits where no format is given."""

    def __str__(self) -> str:
        return float.__format__(self, ".12")

    def __format__(self, spec: str) -> str:
        return float.__format__(self, spec) if spec else str(self)


class _StandsForStr(type):
    """Makes a class stand for `str` in comparisons of types."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, str) if cls is Unicode else super().__instancecheck__(value)

    def __eq__(cls, other: object) -> bool:
        return cls is other or (cls is Unicode and other is str)

    def __hash__(cls) -> int:
        return hash(str)


class Unicode(str, metaclass=_StandsForStr):
    """Is `unicode`, whose call decodes bytes, and takes text as decoded already."""

    def __new__(cls, value: Any = "", encoding: str = "utf-8", errors: str = "strict") -> Any:
        """Returns a plain `str`, unless a subclass is called."""
        if isinstance(value, bytes):
            value = value.decode(encoding, errors)
        elif hasattr(type(value), "__unicode__"):
            value = value.__unicode__()
        return str(for_str(value)) if cls is Unicode else super().__new__(cls, value)


def decoded(value: Any) -> Any:
    """Returns bytes as text, from which `encoded` gives them back, and other values as they are."""
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else value


def encoded(value: Any) -> Any:
    """Returns text as bytes, and other values as they are."""
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value


def all_encoded(values: Any) -> Any:
    """Returns a text, or each in a list or an array, as bytes."""
    if isinstance(values, str | bytes | dict) or not hasattr(values, "__iter__"):
        return encoded(values)
    return list(map(encoded, values))


def for_str(value: Any) -> Any:
    """Returns a value of which `str` gives what it gave of this one."""
    return _Float(value) if type(value) is float else decoded(value)


def for_bytes(value: Any) -> Any:
    """Does the same for `bytes`, which was `str`. Today `bytes(3)` is three zeros."""
    return encoded(str(for_str(value))) if isinstance(value, str | numbers.Real) else value


def for_percent(values: Any) -> Any:
    """Does as `for_str` does, for the right side of `%`."""
    if type(values) is dict:
        return {key: for_str(value) for key, value in values.items()}
    return tuple(map(for_str, values)) if type(values) is tuple else for_str(values)


def percent(left: Any, right: Any) -> Any:
    """Returns `left % right`."""
    return left % (for_percent(right) if isinstance(left, str) else right)


def write(file: Any, content: Any) -> Any:
    """Writes text or bytes to a file, in whichever of the two it takes."""
    if isinstance(file, io.TextIOBase):
        return file.write(decoded(content))
    if isinstance(file, io.BufferedIOBase | io.RawIOBase) and not hasattr(file, "gives_text"):
        return file.write(encoded(content))
    return file.write(content)


def print_statement(*values: Any, file: Any = None, end: str = "\n") -> None:
    """Is the statement `print`. A comma at its end, given as `end`, leaves a space for later."""
    file = sys.stdout if file is None else file
    is_owed = False
    with contextlib.suppress(TypeError):  # Some objects take no weak reference.
        is_owed = file in _owed_a_space
        _owed_a_space.discard(file)
    line = ""
    for value in values:
        shown = str(for_str(value))
        line += f" {shown}" if is_owed else shown
        is_owed = not shown.endswith(("\n", "\t", "\r"))
    write(file, f"{line}\n" if end == "\n" else line)
    if is_owed and end != "\n":
        with contextlib.suppress(TypeError):
            _owed_a_space.add(file)
