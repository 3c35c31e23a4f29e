"""Lists and opens a data set's files wherever `tf.io.gfile` can, as ordinary Python streams."""

import contextlib
import glob as globbing
import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem.locations import WILDCARD, local_path

DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error)
"""What reading a cut or corrupt compressed stream raises."""

_BUFFER_BYTES = 1 << 16
_CLUTTER = ("__macosx", "thumbs.db", "desktop.ini", "_success", "icon\r", "@eadir")
_SPARK_MARKERS = ("_started_", "_committed_", "_metadata", "_common_metadata", "_temporary")


def is_folder(path: str) -> bool:
    """Returns whether the path is a folder."""
    with _usage_errors(path):
        return tf.io.gfile.isdir(path)


def exists(path: str) -> bool:
    """Returns whether there is a file or a folder at the path."""
    with _usage_errors(path):
        return tf.io.gfile.exists(path)


def is_file(path: str) -> bool:
    """Returns whether the path exists and is no folder."""
    return exists(path) and not is_folder(path)


def is_clutter(name: str) -> bool:
    """Returns whether an operating system or a tool left this file, rather than a person."""
    return name.startswith((".", "~$", *_SPARK_MARKERS)) or name.lower() in _CLUTTER


def size(path: str) -> int:
    """Returns the file's size in bytes, as it is stored."""
    with _usage_errors(path):
        return tf.io.gfile.stat(path).length


def unpacked_size(path: str) -> int | None:
    """Returns the file's size in bytes, or None if it is gzipped and so does not tell."""
    return None if is_gzip(start_of(path, 3)) else size(path)


def modified(path: str) -> int:
    """Returns when the file was last changed, in nanoseconds since 1970."""
    with _usage_errors(path):
        return tf.io.gfile.stat(path).mtime_nsec


def glob(pattern: str) -> list[str]:
    """Returns the sorted matches. A folder that exists is no pattern, whatever is in its name."""
    folder = os.path.dirname(pattern)
    while WILDCARD.search(folder) and not is_folder(folder):
        folder = os.path.dirname(folder)
    if WILDCARD.search(folder) and local_path(folder) == folder:
        inside = globbing.glob(pattern[len(folder) + 1 :], root_dir=folder)
        return sorted(os.path.join(folder, name) for name in inside)
    with _usage_errors(pattern), contextlib.suppress(tf.errors.NotFoundError):
        return sorted(tf.io.gfile.glob(pattern))
    return []


def names_in(folder: str) -> list[str]:
    """Returns the entries, sorted and without clutter. Buckets end a folder's name in a slash."""
    with _usage_errors(folder):
        names = {name.rstrip("/") for name in tf.io.gfile.listdir(folder)}
    return sorted(name for name in names if name and not is_clutter(name))


def folders_in(folder: str, unless: Callable[[str], bool] = lambda _: False) -> list[str]:
    """Returns the names of the folders within, apart from those for which `unless` is true.

    A bucket's listing marks its folders, which saves a request for each file.
    """
    names = [name for name in names_in(folder) if not unless(name)]
    if not folder.startswith("gs://"):
        return [name for name in names if is_folder(os.path.join(folder, name))]
    marked = set(tf.io.gfile.listdir(folder))
    return [name for name in names if f"{name}/" in marked]


@contextlib.contextmanager
def opened(path: str, compression: str = "") -> Iterator[IO[bytes]]:
    """Opens a file as a binary stream, and reports damage to it as a UsageError.

    `compression` is "", "GZIP" or "ZLIB", as TensorFlow spells them.
    """
    local = local_path(path)
    if local and os.path.exists(local) and not os.path.isfile(local):
        raise UsageError(f"{path} is not a regular file. Data is read several times, so save it.")
    with _usage_errors(path), tf.io.gfile.GFile(path, "rb") as file:
        stream: Any = io.BufferedReader(_RawGFile(file), _BUFFER_BYTES)
        if compression == "GZIP":
            stream = gzip.GzipFile(fileobj=stream)
        elif compression == "ZLIB":
            stream = io.BufferedReader(_Inflated(stream), _BUFFER_BYTES)
        try:
            yield stream
        except DAMAGE as error:
            raise UsageError(f"{path} is damaged ({error}). Fetch it again.") from None


@contextlib.contextmanager
def unpacked(path: str) -> Iterator[IO[bytes]]:
    """Opens a file that may be gzipped, whatever its name."""
    with opened(path, "GZIP" if is_gzip(start_of(path, 3)) else "") as stream:
        yield stream


def is_gzip(start: bytes) -> bool:
    """Returns whether a file that starts with these bytes is gzipped."""
    return start.startswith(b"\x1f\x8b\x08")


def start_of(path: str, count: int) -> bytes:
    """Returns the file's first `count` bytes, as they are stored."""
    with opened(path) as stream:
        return stream.read(count)


@contextlib.contextmanager
def _usage_errors(path: str) -> Iterator[None]:
    """Turns a file system's errors about this path into UsageErrors."""
    try:
        yield
    except tf.errors.NotFoundError:
        raise UsageError(f"{path} does not exist. Check the path.") from None
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read {path}: {error.message}") from None
    except UnicodeError as error:
        local = local_path(path)
        if not local or _has_utf8_names(local):
            raise
        name = ascii(path)
        raise UsageError(f"{name}, or a file in it, has a name that is not UTF-8.") from error


def _has_utf8_names(path: str) -> bool:
    names = [path]
    if os.path.isdir(path):
        names += os.listdir(path)
    # Python keeps the bytes that it cannot decode as these surrogates.
    return not any("\udc80" <= character <= "\udcff" for name in names for character in name)


class _RawGFile(io.RawIOBase):
    """Gives a GFile the interface that `io.BufferedReader` needs."""

    def __init__(self, file: Any) -> None:
        self._file = file

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    @override
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_CUR:
            offset += self._file.tell()
        elif whence == os.SEEK_END:
            offset += self._file.size()
        if offset < 0:
            raise OSError("seek before the start")  # zipfile expects this of a short file.
        self._file.seek(offset)
        return offset

    @override
    def tell(self) -> int:
        return self._file.tell()


class _Inflated(io.RawIOBase):
    """Decompresses a zlib stream.

    The standard library has a file class for gzip, and none for zlib.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._inflater = zlib.decompressobj()

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Any) -> int:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._stream.read(_BUFFER_BYTES)
            if data := self._inflater.decompress(packed, len(buffer)):
                buffer[: len(data)] = data
                return len(data)
            if not packed and not self._inflater.eof:
                raise EOFError("the compressed data ends early")
        return 0
