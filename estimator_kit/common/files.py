"""Replaces files in one step, and reads our own state back."""

import contextlib
import json
import math
import os
import secrets
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract import UsageError, WriteFailed

TEMPORARY = ".tmp-"
"""In the name of whatever is still being written."""

_REFUSALS = (
    OSError,
    tf.errors.ResourceExhaustedError,
    tf.errors.PermissionDeniedError,
    tf.errors.OutOfRangeError,  # A file is above the size limit.
)


def is_local(path: str) -> bool:
    return "://" not in path


def temporary_name(path: str) -> str:
    return f"{path}{TEMPORARY}{secrets.token_hex(4)}"


@contextlib.contextmanager
def writing(place: str) -> Iterator[None]:
    """Puts a full or read-only disk into words."""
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
def replacing(path: str, durable: bool = True) -> Iterator[Any]:
    """Yields a file for bytes. No reader sees half of it, nor after a power cut if `durable`."""
    unfinished = temporary_name(path)
    with writing(path):
        tf.io.gfile.makedirs(os.path.dirname(path))
        try:
            with tf.io.gfile.GFile(unfinished, "wb") as file:
                yield file
            if durable:
                sync(unfinished)
            tf.io.gfile.rename(unfinished, path, overwrite=True)
        except BaseException:
            remove(unfinished)
            raise


def replace(path: str, content: str | bytes, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        file.write(tf.compat.as_bytes(content))


def linked(existing: str, path: str) -> bool:
    """Gives a file a second name, where the file system can."""
    with contextlib.suppress(OSError):
        if is_local(path):
            os.link(existing, path)
            return True
    return False


def sync(path: str) -> None:
    if is_local(path):
        with open(path, "rb") as file:
            os.fsync(file.fileno())


def read(path: str) -> bytes | None:
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read()
    except tf.errors.NotFoundError:
        return None


def names_in(folder: str) -> list[str]:
    try:
        return sorted({name.rstrip("/") for name in tf.io.gfile.listdir(folder)})
    except tf.errors.NotFoundError:
        return []


def remove(path: str) -> None:
    with contextlib.suppress(tf.errors.NotFoundError):
        (tf.io.gfile.rmtree if tf.io.gfile.isdir(path) else tf.io.gfile.remove)(path)


def write_state(path: str, version: int, fields: Mapping[str, Any]) -> None:
    content = _null_where_not_finite({"format": version, **fields})
    replace(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_state(path: str, version: int) -> dict[str, Any] | None:
    """Returns the fields that `write_state` was given, or None if there is no such file."""
    if (content := read(path)) is None:
        return None
    try:
        fields = json.loads(content)
        found = fields.pop("format")
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise damaged(path, error) from None
    if found != version:
        raise UsageError(f"{path} has format {found}. Upgrade estimator-kit to read it.")
    return fields


def damaged(path: str, cause: object) -> UsageError:
    return UsageError(f"{path} is damaged ({cause}). Restore it, or delete it to go on without.")


def _null_where_not_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _null_where_not_finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_null_where_not_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
