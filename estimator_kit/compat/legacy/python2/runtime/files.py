"""Files that take text and bytes alike, and the modules that read and write them."""

import builtins
import codecs
import csv
import functools
import io
import os
import pickle
from collections.abc import Iterable
from typing import Any

from estimator_kit.compat.legacy.python2.runtime import text


def open_file(name: Any, mode: str = "r", buffering: int = -1, *args: Any, **kwargs: Any) -> Any:
    """Is `open`. In text mode it takes any byte, and changes line ends only for the mode U."""
    if "b" in mode and "U" not in mode:
        return builtins.open(name, mode, buffering, *args, **kwargs)
    if not args:
        newline = None if "U" in mode else "\n"
        kwargs = {"encoding": "utf-8", "errors": "surrogateescape", "newline": newline, **kwargs}
    mode = mode.replace("U", "").replace("b", "") or "r"
    return builtins.open(name, mode, buffering or 1, *args, **kwargs)


class _StandsForFiles(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, io.IOBase)


class File(metaclass=_StandsForFiles):
    """Is the type `file`."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Opens a file."""
        return open_file(*args, **kwargs)


def fdopen(descriptor: int, mode: str = "r", buffering: int = -1) -> Any:
    """Is `os.fdopen`, by which scripts ask for an output without a buffer."""
    return open_file(os.dup(descriptor) if descriptor <= 2 else descriptor, mode, buffering)


class StringIO(io.BytesIO):
    """Is `StringIO.StringIO`. It gives text, until it has been given bytes."""

    def __init__(self, content: Any = "") -> None:
        super().__init__(text.encoded(content))
        self.gives_text = isinstance(content, str)

    def write(self, content: Any) -> int:
        """Writes text or bytes."""
        self.gives_text = self.gives_text and isinstance(content, str)
        return super().write(text.encoded(content))

    def read(self, size: int | None = -1) -> Any:
        """Reads up to `size` bytes, and of a text the rest of its last character."""
        content = super().read(size)
        while self.gives_text and content and self._is_within_a_character():
            content += super().read(1)
        return self._as_given(content)

    def readline(self, size: int | None = -1) -> Any:
        """Reads a line."""
        return self._as_given(super().readline(size))

    def readlines(self, hint: int | None = -1) -> list[Any]:
        """Reads all lines."""
        return list(self)

    def __next__(self) -> Any:
        return self._as_given(super().__next__())

    def getvalue(self) -> Any:
        """Returns all that it holds."""
        return self._as_given(super().getvalue())

    def _is_within_a_character(self) -> bool:
        with self.getbuffer() as whole:
            return self.tell() < len(whole) and whole[self.tell()] >> 6 == 0b10

    def _as_given(self, content: bytes) -> Any:
        return text.decoded(content) if self.gives_text else content


class _Writer:
    """Gives a library that writes text a file that may be open in binary."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, content: Any) -> Any:
        return text.write(self._file, content)


class _RowWriter:
    """Stands for a `csv.writer`, which today would write bytes as `b'...'`."""

    def __init__(self, writer: Any) -> None:
        self._writer = writer
        self.dialect = writer.dialect

    def writerow(self, row: Iterable[Any]) -> Any:
        return self._writer.writerow(map(text.decoded, row))

    def writerows(self, rows: Iterable[Iterable[Any]]) -> None:
        for row in rows:
            self.writerow(row)


def csv_reader(lines: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
    """Is `csv.reader`, whose file was to be open in binary."""
    return csv.reader(map(text.decoded, lines), *args, **kwargs)


def csv_dict_reader(lines: Iterable[Any], *args: Any, **kwargs: Any) -> Any:
    """Is `csv.DictReader`."""
    return csv.DictReader(map(text.decoded, lines), *args, **kwargs)


def csv_writer(file: Any, *args: Any, **kwargs: Any) -> Any:
    """Is `csv.writer`."""
    return _RowWriter(csv.writer(_Writer(file), *args, **kwargs))


def csv_dict_writer(file: Any, *args: Any, **kwargs: Any) -> Any:
    """Is `csv.DictWriter`."""
    writer: Any = csv.DictWriter(_Writer(file), *args, **kwargs)
    writer.writer = _RowWriter(writer.writer)
    return writer


def getreader(encoding: str) -> Any:
    """Is `codecs.getreader`, which scripts put around `sys.stdin`."""
    return functools.partial(_around_bytes, codecs.getreader(encoding))


def getwriter(encoding: str) -> Any:
    """Is `codecs.getwriter`, which scripts put around `sys.stdout`."""
    return functools.partial(_around_bytes, codecs.getwriter(encoding))


def _around_bytes(kind: Any, stream: Any, errors: str = "strict") -> Any:
    coder = kind(_in_binary(stream), errors)
    coder.given_stream = stream  # A text file closes its buffer when it is dropped.
    return coder


def dump_pickle(value: Any, file: Any, *args: Any, **kwargs: Any) -> None:
    """Is `pickle.dump`, whose file could be open as text."""
    pickle.dump(value, _in_binary(file), *args, **kwargs)


def load_pickle(file: Any, **kwargs: Any) -> Any:
    """Is `pickle.load`. Python 2's strings become text: UTF-8 if all are, and else Latin-1.

    NumPy's arrays need the latter.
    """
    binary = _in_binary(file)
    if kwargs or not (hasattr(binary, "seekable") and binary.seekable()):
        return pickle.load(binary, **{"encoding": "latin-1", **kwargs})
    start = binary.tell()
    try:
        return pickle.load(binary, encoding="utf-8")
    except ValueError:
        binary.seek(start)
    return pickle.load(binary, encoding="latin-1")


def load_pickle_from_text(content: Any, **kwargs: Any) -> Any:
    """Is `pickle.loads`."""
    return load_pickle(io.BytesIO(text.encoded(content)), **kwargs)


def _in_binary(file: Any) -> Any:
    if isinstance(file, io.TextIOWrapper):
        file.flush()
        return file.buffer
    if hasattr(file, "_binary_mode"):  # One of TensorFlow's.
        file._binary_mode = True
    return file
