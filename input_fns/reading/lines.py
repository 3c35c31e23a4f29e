"""Reads a text file line by line, with any line ending."""

import functools
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator

import chardet
import numpy as np

from estimator_kit.contract.errors import UsageError
from input_fns.base.findings import warn
from input_fns.reading import files

MAX_LINE_CHARACTERS = 1 << 24
BLOCK_CHARACTERS = 1 << 22

# Any bytes make sense in some other encoding, and a wrong guess would be a silent misread.
_DETECTED = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BLOCK_BYTES, _MOST_BLOCKS = 1 << 16, 1 << 10
_UNDECODED = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile(rb"[\x80-\xff]")
_RUN_BEYOND_ASCII = re.compile(rb"[\x80-\xff]+")
_ADVICE = "Give its --encoding, such as cp1252, or save it as UTF-8."


def guess_encoding(sample: bytes) -> str | None:
    """Returns the likeliest of the encodings that we detect, or None if it is not text."""
    found = chardet.detect(sample, include_encodings=_DETECTED, no_match_encoding=None)
    return found["encoding"]


def encoding_of(path: str, stated: str | None) -> str:
    """Returns the stated encoding, or that of the file's start and first block beyond ASCII."""
    if stated:
        return stated
    with files.unpacked(path) as stream:
        blocks = iter(functools.partial(stream.read, _BLOCK_BYTES), b"")
        sample = next(blocks, b"")
        if sample.isascii():
            later = itertools.islice(blocks, _MOST_BLOCKS)
            sample += next(itertools.filterfalse(bytes.isascii, later), b"")
        sample += next(blocks, b"")
    encoding = guess_encoding(sample)
    if encoding == "Windows-1252":
        if _is_mostly_utf_8(sample):
            return "utf-8"  # Reading it names the line with a stray byte.
        if _has_another_script(sample):
            raise UsageError(
                f"{path} is not UTF-8, and does not look like Windows-1252. Give its --encoding, "
                "such as cp1251, gbk or cp1252, or save it as UTF-8."
            )
        warn(f"{path} is not UTF-8. Reading Windows-1252. If it is another, give --encoding.")
    return "utf-8" if encoding in (None, "ascii") else str(encoding)


def _is_mostly_utf_8(sample: bytes) -> bool:
    """Returns whether most bytes beyond ASCII form UTF-8 characters, which chance seldom does."""
    stray = _UNDECODED.findall(sample.decode(errors="surrogateescape"))
    return 2 * len(stray) < len(_BEYOND_ASCII.findall(sample))


def _has_another_script(sample: bytes) -> bool:
    """Returns whether most bytes beyond ASCII form whole words. Western accents stand alone."""
    # A repeated sign, such as a price range in euro signs, is no word.
    in_words = sum(len(run) for run in _RUN_BEYOND_ASCII.findall(sample) if len(set(run)) > 2)
    return 2 * in_words > len(_BEYOND_ASCII.findall(sample))


def lines(path: str, encoding: str, *, split_long: bool = False) -> Iterator[str]:
    """Yields each line with its ending, which is always "\\n".

    Args:
        split_long: yields a line above the limit in pieces, instead of refusing it.
    """
    number = 1
    with files.unpacked(path) as stream:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        try:
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                if problem := _problem(line, encoding, split_long):
                    raise UsageError(f"{path}, line {number}: {problem}")
                yield line.removeprefix("\ufeff")  # Also where files were joined.
                if line.endswith("\n"):
                    number += 1
        except UnicodeError:
            raise _undecodable(path, number, encoding) from None


def blocks(path: str, encoding: str, size: int | None = None, skip: int = 0) -> Iterator[str]:
    """Yields whole lines many at a time, after the first `skip`. They end as those of `lines` do.

    The text is in NFC, as macOS splits accented letters.
    """
    number = skip + 1
    size = min(size or BLOCK_CHARACTERS, MAX_LINE_CHARACTERS)
    with files.unpacked(path) as stream:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        try:
            for _ in range(skip):
                text.readline()
            while block := text.read(size):
                # Read on to the end of the line that the block stops in.
                begun = len(block) - block.rfind("\n") - 1
                rest = text.readline(MAX_LINE_CHARACTERS + 1 - begun) if begun else ""
                block += rest
                is_too_long = begun + len(rest) > MAX_LINE_CHARACTERS
                if is_too_long or _problem(block, encoding, split_long=True):
                    _check_each_line(block, path, number, encoding)
                number += count_lines(block)
                if not block.isascii():  # Files that were joined may each have had a BOM.
                    block = re.sub("(?m)^\ufeff", "", unicodedata.normalize("NFC", block))
                if block:
                    yield block
        except UnicodeError:
            raise _undecodable(path, number, encoding) from None


def _check_each_line(block: str, path: str, first_number: int, encoding: str) -> None:
    """Raises a UsageError that names the block's first bad line."""
    for number, line in enumerate(block.split("\n"), first_number):
        if problem := _problem(line, encoding, split_long=False):
            raise UsageError(f"{path}, line {number}: {problem}")


def count_lines(text: str) -> int:
    """Counts the lines, several times as fast as `str.count`."""
    ends = np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n"))
    return int(ends) if text.endswith("\n") else int(ends) + 1


def _undecodable(path: str, line: int, encoding: str) -> UsageError:
    return UsageError(f"{path}, line {line} or later: this is not valid {encoding}. {_ADVICE}")


def _problem(line: str, encoding: str, split_long: bool) -> str | None:
    """Returns what is wrong with the line, or None."""
    if len(line) > MAX_LINE_CHARACTERS and not line.endswith("\n") and not split_long:
        return (
            f"it is longer than the limit of {MAX_LINE_CHARACTERS:,} characters. "
            "Running text needs --data-format=corpus."
        )
    if "\0" in line:
        return "it has a NUL byte, so this is not text, or damaged."
    if not line.isascii() and _UNDECODED.search(line):
        return f"this is not valid {encoding}. {_ADVICE}"
    return None
