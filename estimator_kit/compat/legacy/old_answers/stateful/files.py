"""Has files made, and their errors raised, at the moments of the old releases."""

import os
import re
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores
from estimator_kit.compat.patches import Patch, Scope

_CLOSE = Patch(
    "python.lib.io.file_io:FileIO.close",
    Scope.LEGACY,
    "Closing a file that nothing was written to neither made it nor emptied it",
)
_AT_FIRST_READ = "it was a generator, which opened its file at the first read and could be closed"


_HERE = "a pattern that names no folder before its first wildcard gave paths that start with `./`"


def restore() -> None:
    """Patches what changed after 2.15."""
    _CLOSE.wrap(_close)


def _close(today: Function, file: Any) -> None:
    file._closed = True  # Only a file that is not marked so is made by closing it.
    today(file)


@restores("io.tf_record_iterator", _AT_FIRST_READ)
def _records(today: Function, path: Any, options: Any = None) -> Iterator[bytes]:
    yield from today(path, options)


@restores("train.summary_iterator", _AT_FIRST_READ)
def _events(today: Function, path: Any) -> Iterator[Any]:
    yield from today(path)


@restores("gfile.Glob", _HERE)
@restores("io.gfile.glob", _HERE)
def _glob(today: Function, *args: Any, **kwargs: Any) -> list[str]:
    (given,) = [*args, *kwargs.values()]
    patterns = [given] if isinstance(given, str | bytes | os.PathLike) else given
    found = []
    for pattern in map(os.fsdecode, patterns):
        if not pattern.endswith("/"):
            found += today(_with_a_folder(pattern))
    return found


@restores("io.matching_files", _HERE)
def _matching_files(today: Function, pattern: Any, name: str | None = None) -> Any:
    return today(_with_a_folder(pattern) if isinstance(pattern, str) else pattern, name)


def _with_a_folder(pattern: str) -> str:
    fixed_start = re.split(r"[*?\[\\]", pattern)[0]
    return f"./{pattern}" if pattern and "/" not in fixed_start else pattern


@restores("gfile.DeleteRecursively", "it refused to delete a file")
@restores("io.gfile.rmtree", "it refused to delete a file")
def _delete_folder(today: Function, *args: Any, **kwargs: Any) -> None:
    (path,) = [*args, *kwargs.values()]
    if tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path):
        raise tf.errors.FailedPreconditionError(None, None, f"{path}; Not a directory")
    today(path)


@restores("gfile.MakeDirs", "it passed over a file of that name")
@restores("io.gfile.makedirs", "it passed over a file of that name")
def _make_folders(today: Function, *args: Any, **kwargs: Any) -> None:
    (path,) = [*args, *kwargs.values()]
    if not os.path.isfile(path):
        today(path)
