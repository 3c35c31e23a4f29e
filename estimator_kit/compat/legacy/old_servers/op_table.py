"""Knows the ops of TensorFlow 1.15, from `ops.txt`."""

import dataclasses
import functools
import pathlib


@dataclasses.dataclass(frozen=True)
class Attribute:
    """An attribute of an op in 1.15."""

    has_default: bool
    values: frozenset[int | bytes]
    """The only types or words that a CPU runs. It is empty where there is no limit."""


@functools.cache
def attributes(op: str) -> dict[str, Attribute] | None:
    """Returns the op's attributes by name, or None if 1.15 lacks the op."""
    words = _table().get(op)
    return None if words is None else dict(map(_parse_attribute, words))


@functools.cache
def _table() -> dict[str, list[str]]:
    lines = pathlib.Path(__file__).with_name("ops.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return {op: words for op, *words in rows}


def _parse_attribute(word: str) -> tuple[str, Attribute]:
    name, _, listed = word.partition("=")
    values: set[int | bytes] = set()
    for value in listed.split(",") if listed else []:
        first, _, last = value.partition("-")
        if first.isdecimal():
            values.update(range(int(first), int(last or first) + 1))
        else:
            values.add(value.encode())
    return name.rstrip("?"), Attribute(name.endswith("?"), frozenset(values))
