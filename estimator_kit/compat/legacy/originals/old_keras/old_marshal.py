"""Reads a function's code as Python 3.6 and 3.7 marshalled it, which today's `marshal` cannot."""

import io
import struct
from typing import Any, NamedTuple

_IS_REFERRED_TO = 0x80
_SINGLETONS = {"N": None, "T": True, "F": False, ".": ...}


class Code(NamedTuple):
    """The fields of a code object, in the order in which they are stored."""

    positional_count: int
    keyword_only_count: int
    local_count: int
    stack_size: int
    flags: int
    instructions: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    local_names: tuple[str, ...]
    free_names: tuple[str, ...]
    cell_names: tuple[str, ...]
    file: str
    name: str
    line: int
    line_table: bytes


def read(data: bytes) -> Code | None:
    """Returns the code in `data`, or None if that has the layout of another Python."""
    try:
        code = _Reader(data).value()
    except (ValueError, IndexError, TypeError, struct.error):
        return None
    return code if isinstance(code, Code) else None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._stream = io.BytesIO(data)
        self._referred_to: list[Any] = []

    def value(self) -> Any:
        """Reads the next value."""
        tag = self._number("B")
        kind = chr(tag & ~_IS_REFERRED_TO)
        if not tag & _IS_REFERRED_TO:
            return self._of_kind(kind)
        index = len(self._referred_to)
        self._referred_to.append(None)  # A container is numbered before its items.
        self._referred_to[index] = self._of_kind(kind)
        return self._referred_to[index]

    def _of_kind(self, kind: str) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind == "r":
            return self._referred_to[self._number("i")]
        if kind in "ig":
            return self._number("i" if kind == "i" else "d")
        if kind == "y":
            return complex(self._number("d"), self._number("d"))
        if kind == "l":
            size = self._number("i")
            magnitude = sum(self._number("H") << (15 * place) for place in range(abs(size)))
            return magnitude if size >= 0 else -magnitude
        if kind in "stuaAzZ":
            text = self._stream.read(self._number("B" if kind in "zZ" else "I"))
            return text if kind == "s" else text.decode("utf-8", "surrogatepass")
        if kind in "()>":
            items = [self.value() for _ in range(self._number("B" if kind == ")" else "I"))]
            return frozenset(items) if kind == ">" else tuple(items)
        if kind == "c":
            return self._code()
        raise ValueError(f"No value is of the kind {kind!r}.")

    def _code(self) -> Code:
        fields = [self._number("i") for _ in range(5)]
        for expected in (bytes, tuple, tuple, tuple, tuple, tuple, str, str):
            fields.append(self.value())
            if not isinstance(fields[-1], expected):
                raise ValueError("The fields are those of another Python.")
        return Code._make([*fields, self._number("i"), self.value()])

    def _number(self, letter: str) -> Any:
        layout = struct.Struct(f"<{letter}")
        return layout.unpack(self._stream.read(layout.size))[0]
