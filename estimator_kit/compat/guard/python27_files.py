"""Sends through the overlay those functions of Python 2.7 that open a file from C.

In Python 3 they all take an opener, which `python_files` gives them.
"""

from __future__ import annotations

import builtins
import os
from typing import Any

from . import hooks, overlay, python_files

_File: Any = getattr(builtins, "file", object)


class _NamedFile(_File):
    """A file that has the name by which the script has asked for it."""

    name: Any = None


def _locate(name: Any, mode: str) -> str:
    path = os.fsdecode(name)
    if set(mode) & set("wa+"):
        return overlay.to_write(path, keeps_content="w" not in mode)
    return overlay.to_read(path)


def _open_file(_real: Any, name: Any, mode: str = "r", buffering: int = -1) -> Any:
    with python_files.errors_naming(name):
        file = _NamedFile(_locate(name, mode), mode, buffering)
    file.name = name
    python_files.note_descriptor(file.fileno(), name)
    return file


def _open_stream(real: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if isinstance(file, int):
        return real(file, mode, *args, **kwargs)
    with python_files.errors_naming(file):
        stream = real(_locate(file, mode), mode, *args, **kwargs)
    binary = getattr(stream, "buffer", stream)
    getattr(binary, "raw", binary).name = file
    python_files.note_descriptor(stream.fileno(), file)
    return stream


if hooks.IS_PYTHON_2:
    hooks.replaces("__builtin__:file,open", None)(_open_file)
    hooks.replaces("io:FileIO,open", None)(_open_stream)
    hooks.replaces("os:getcwdu", None)(lambda _: os.fsencode(os.getcwd()).decode())
