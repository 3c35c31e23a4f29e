"""Reads text as people save it: with a BOM, in UTF-16, in Windows-1252, with any line ending."""

import codecs
import io
from collections.abc import Iterator

from estimator_kit.contract import UsageError
from input_fns.base.findings import warn
from input_fns.reading import files

MAX_LINE_CHARACTERS = 1 << 24

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16",
}  # fmt: skip


def lines(path: str, *, quiet: bool = False, split_long: bool = False) -> Iterator[str]:
    """Yields each line with its ending, which is always "\\n".

    Args:
        quiet: leaves out the warning about the encoding, for all but one pass over a file.
        split_long: yields a line above the limit in pieces, instead of refusing it.
    """
    with files.unpacked(path) as stream:
        encoding = encoding_of(stream.read(64))
        stream.seek(0)
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        number = 1
        while line := _read_line(text, f"{path}, line {number}"):
            if len(line) > MAX_LINE_CHARACTERS and not line.endswith("\n") and not split_long:
                raise UsageError(
                    f"{path}, line {number}: it is longer than the limit of "
                    f"{MAX_LINE_CHARACTERS:,} characters. Running text needs --data-format=corpus."
                )
            if "\0" in line:
                raise UsageError(
                    f"{path}, line {number}: it has a NUL byte, so this is not text, or damaged."
                )
            if not line.isascii():
                line = line.removeprefix("\ufeff")  # Also where files were joined.
                if not _is_unicode(line):
                    line = line.encode(errors="surrogateescape").decode("cp1252", "replace")
                    if not quiet:
                        warn(f"{path}, line {number}: this is not UTF-8. Reading Windows-1252.")
                    quiet = True
            yield line
            number += line.endswith("\n")


def encoding_of(start: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if start.startswith(mark):
            return encoding
    if len(start) > 3 and not any(start[1:8:2]) and all(start[:8:2]):
        return "utf-16-le"
    if len(start) > 3 and not any(start[:8:2]) and all(start[1:8:2]):
        return "utf-16-be"
    return "utf-8"


def _read_line(text: io.TextIOWrapper, place: str) -> str:
    try:
        return text.readline(MAX_LINE_CHARACTERS + 1)
    except UnicodeError:
        raise UsageError(
            f"{place} or later: this is not valid {text.encoding}. Save the file as UTF-8."
        ) from None


def _is_unicode(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True
