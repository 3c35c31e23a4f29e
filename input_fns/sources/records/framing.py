"""Reads TFRecord framing in Python, which can tell which record is damaged and read on past it."""

import contextlib
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import google_crc32c

from input_fns.reading import files

MAX_RECORD_BYTES = 1 << 30
OVERHEAD_BYTES = 16

_HEADER_BYTES = 12


class Record(NamedTuple):
    """One record of a file, or a damaged place where one should be."""

    number: int
    """Counted from 1 in its file."""
    end: int
    """Where the next record starts, in the uncompressed stream."""
    data: bytes
    damage: str | None = None
    is_last_readable: bool = False


def is_header(start: bytes) -> bool:
    """Returns whether these bytes begin with a record's length and its checksum."""
    return len(start) >= _HEADER_BYTES and start[8:12] == _checksum(start[:8])


def compression_of(path: str) -> str:
    """Returns "", "GZIP" or "ZLIB", by the file's first bytes."""
    start = files.start_of(path, 512)
    if is_header(start):  # A plain record's length may look like any magic number.
        return ""
    if files.is_gzip(start):
        return "GZIP"
    with contextlib.suppress(zlib.error):
        if len(start) > 2 and start[0] & 0x0F == zlib.DEFLATED:
            zlib.decompressobj().decompress(start[:2])
            return "ZLIB"
    return ""


def records(path: str, compression: str) -> Iterator[Record]:
    """Yields each record of the file. A damaged one comes with the reason, and raises nothing."""
    number, end = 1, 0
    with files.opened(path, compression) as stream:
        try:
            while header := stream.read(_HEADER_BYTES):
                length = _length(header, number)
                data, checksum = stream.read(length), stream.read(4)
                if len(checksum) < 4:
                    raise EOFError("the file is cut short here")
                end += length + OVERHEAD_BYTES
                damage = None if checksum == _checksum(data) else "it is corrupt (wrong checksum)."
                yield Record(number, end, data, damage)
                number += 1
        except files.DAMAGE as error:
            cause = str(error).replace("Compressed file", "the compressed file")
            yield Record(number, end, b"", f"{cause}, and nothing after it can be read.", True)


def _length(header: bytes, number: int) -> int:
    if len(header) < _HEADER_BYTES:
        raise EOFError("the file is cut short here")
    if not is_header(header):
        if number == 1:
            raise EOFError("it is corrupt, or this is not a TFRecord file")
        raise EOFError("it is corrupt")
    length = int.from_bytes(header[:8], "little")
    if length > MAX_RECORD_BYTES:
        raise EOFError(f"it has {length:,} bytes, above the limit of 1 GiB for a record")
    return length


def _checksum(data: bytes) -> bytes:
    """Returns TFRecord's masked CRC-32C of the data."""
    crc = google_crc32c.value(data)
    return ((((crc >> 15) | (crc << 17)) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(4, "little")
