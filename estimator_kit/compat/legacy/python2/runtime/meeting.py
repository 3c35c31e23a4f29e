"""Lets text and bytes meet in a string's methods, where Python 3 would raise a TypeError.

The bytes become text, so `line.split(",")` gives texts for a line that was read in binary.
"""

import os
import re
from collections.abc import Callable
from typing import Any

from estimator_kit.compat.legacy.python2.runtime import text

METHODS_OF_BYTES = (
    "endswith", "lstrip", "partition", "replace", "rpartition", "rsplit", "rstrip", "split",
    "startswith", "strip",
)  # fmt: skip
"""Those that take a text. `find` and its kin are left out, as a position would count characters."""

_MAY_BE_A_BYTE = re.compile("[\x80-\xff]")


def method_of_bytes(name: str) -> Callable[..., Any]:
    """Returns a function that calls this method, on the bytes' text if it is given a text."""

    def call(content: bytes, *args: Any, **kwargs: Any) -> Any:
        first = args[0] if args else None
        if _has_text(first if isinstance(first, tuple) else args):
            return getattr(text.decoded(content), name)(*map(text.decoded, args), **kwargs)
        return getattr(content, name)(*args, **kwargs)

    return call


def join(separator: str, parts: Any) -> str:
    """Is `str.join`, which took bytes."""
    parts = list(parts)
    try:
        return separator.join(parts)
    except TypeError:
        if not _has_text([separator, *parts]):
            raise
    return separator.join(map(text.decoded, parts))


def join_paths(*parts: Any) -> Any:
    """Is `os.path.join`, which took the bytes that an export returns together with a text."""
    if any(isinstance(part, str) for part in parts):
        parts = tuple(map(text.decoded, parts))
    return os.path.join(*parts)


def is_plain_text(value: Any) -> bool:
    r"""Returns whether a value is a text that cannot stand for other bytes, as "\xff" does."""
    return isinstance(value, str) and not _MAY_BE_A_BYTE.search(value)


def _has_text(values: Any) -> bool:
    """Returns whether there are texts among the values, and all of them are plain."""
    texts = [value for value in values if isinstance(value, str)]
    return bool(texts) and all(map(is_plain_text, texts))
