"""Reads files wherever `tf.io.gfile` can, and replaces them in one step."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import WriteFailed
from estimator_kit.filesystem.locations import local_path

TEMPORARY = ".tmp-"
"""In the name of whatever is still being written."""

_REFUSALS = (
    OSError,
    tf.errors.ResourceExhaustedError,
    tf.errors.PermissionDeniedError,
    tf.errors.OutOfRangeError,  # A file is above the size limit.
)


@contextlib.contextmanager
def writing(place: str) -> Iterator[None]:
    """Turns the error of a full or read-only disk into a WriteFailed that names `place`."""
    try:
        yield
    except WriteFailed:
        raise
    except _REFUSALS as error:
        lines = str(getattr(error, "strerror", None) or error).strip().splitlines()
        cause = next((line for line in reversed(lines) if "; " in line), lines[0])
        raise WriteFailed(
            f"Cannot write {place}: {cause.rpartition('; ')[2].strip()}. Nothing that was saved "
            "before is lost. Make room or allow access, then run the same command again."
        ) from error


@contextlib.contextmanager
def _then_renamed(path: str, durable: bool) -> Iterator[str]:
    """Yields a temporary name to write under, which becomes `path` if all goes well."""
    unfinished = f"{path}{TEMPORARY}{secrets.token_hex(4)}"
    with writing(path):
        tf.io.gfile.makedirs(os.path.dirname(path))
        try:
            yield unfinished
            if durable:
                sync(unfinished)
            tf.io.gfile.rename(unfinished, path, overwrite=True)
        except BaseException:
            remove(unfinished)
            raise


@contextlib.contextmanager
def replacing(path: str, durable: bool = True) -> Iterator[Any]:
    """Yields a file for bytes, which replaces `path` at the end.

    No reader sees half of it, and if `durable`, that holds after a power cut too.
    """
    with _then_renamed(path, durable) as unfinished, tf.io.gfile.GFile(unfinished, "wb") as file:
        yield file


def copy(source: str, path: str) -> None:
    """Copies a file, so that no reader sees half of it."""
    with _then_renamed(path, durable=False) as unfinished:
        tf.io.gfile.copy(source, unfinished)


def move(source: str, path: str) -> None:
    """Gives a file another name, and makes the folder for it."""
    with writing(path):
        tf.io.gfile.makedirs(os.path.dirname(path))
        tf.io.gfile.rename(source, path, overwrite=True)


def replace(path: str, content: str | bytes, durable: bool = True) -> None:
    """Writes a whole file in one step, as `replacing` does."""
    with replacing(path, durable) as file:
        file.write(tf.compat.as_bytes(content))


def try_to_link(existing: str, path: str) -> bool:
    """Gives a file a second name. Returns False where the file system cannot."""
    old, new = local_path(existing), local_path(path)
    if old and new:
        with contextlib.suppress(OSError):
            os.link(old, new)
            return True
    return False


def sync(path: str) -> None:
    """Waits until a local file is on the disk."""
    if local := local_path(path):
        with open(local, "rb") as file:
            os.fsync(file.fileno())


def read(path: str) -> bytes | None:
    """Returns a file's content, or None if there is no such file."""
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read()
    except tf.errors.NotFoundError:
        return None


def names_in(folder: str) -> list[str]:
    """Returns the sorted names in a folder. A missing one has none."""
    try:
        return sorted({name.rstrip("/") for name in tf.io.gfile.listdir(folder)})
    except tf.errors.NotFoundError:
        return []


def remove(path: str) -> None:
    """Deletes a file or a whole folder, if it exists."""
    with contextlib.suppress(tf.errors.NotFoundError):
        if tf.io.gfile.isdir(path):
            tf.io.gfile.rmtree(path)
        else:
            tf.io.gfile.remove(path)
