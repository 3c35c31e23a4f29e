"""Copies a checkpoint from a bucket to this machine, and lets one command use that copy again.

TensorFlow's reader fetches 64 MiB for each jump in a bucket's file, and a copy makes no jump.
"""

import contextlib
import contextvars
import os
import tempfile
from collections.abc import Iterator, Sequence

import tensorflow as tf

_kept: contextvars.ContextVar[dict[str, tempfile.TemporaryDirectory[str]] | None]
_kept = contextvars.ContextVar("kept", default=None)


@contextlib.contextmanager
def keeping_last_copy() -> Iterator[None]:
    """Within the block, the latest copy stays until the next is made or it is discarded."""
    token = _kept.set({})
    try:
        yield
    finally:
        discard()
        _kept.reset(token)


@contextlib.contextmanager
def copy_of(path: str, files: Sequence[str]) -> Iterator[str]:
    """Yields the local prefix of the checkpoint `path`, which consists of these files."""
    discard()
    with contextlib.ExitStack() as stack:
        holder = tempfile.TemporaryDirectory()
        folder = stack.enter_context(holder)
        for each in files:
            tf.io.gfile.copy(each, os.path.join(folder, os.path.basename(each)))
        yield os.path.join(folder, os.path.basename(path))
        if (kept := _kept.get()) is not None:
            kept[path] = holder
            stack.pop_all()


def copy_or_original(path: str) -> str:
    """Returns the copy of a checkpoint if one is kept, and else the path itself."""
    holder = (_kept.get() or {}).get(path)
    return os.path.join(holder.name, os.path.basename(path)) if holder else path


def discard() -> None:
    """Deletes the copy that is kept, if any."""
    kept = _kept.get()
    while kept:
        _, holder = kept.popitem()
        holder.cleanup()
