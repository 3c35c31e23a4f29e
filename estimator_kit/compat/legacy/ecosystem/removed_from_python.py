"""Python's removed functions that have no namesake today."""

import collections
import contextlib
import html
import inspect
import platform
from typing import Any

ArgSpec = collections.namedtuple("ArgSpec", "args varargs keywords defaults")


def getargspec(function: Any) -> ArgSpec:
    """Returns a function's arguments as `inspect.getargspec` did, without keyword-only ones."""
    return ArgSpec(*inspect.getfullargspec(function)[:4])


def escape(text: str, quote: bool = False) -> str:
    """Escapes HTML as `cgi.escape` did, which left single quotes alone."""
    escaped = html.escape(text, quote=False)
    return escaped.replace('"', "&quot;") if quote else escaped


def linux_distribution(*_: Any, **__: Any) -> tuple[str, ...]:
    """Returns the distribution's name, version and code name, each empty if unknown."""
    release: dict[str, str] = {}
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()
    return tuple(release.get(key, "") for key in ("NAME", "VERSION_ID", "VERSION_CODENAME"))
