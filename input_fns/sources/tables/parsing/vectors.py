"""Reads cells that hold a list of numbers: typed lists, and text such as `[0.5, 1.25]`."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base.findings import Findings
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, numerals
from input_fns.sources.tables.cells import ITEM_END
from input_fns.sources.tables.decimals import LARGEST, Refuse
from input_fns.sources.tables.schema import Vector

_BETWEEN_ITEMS = ("c(", *",;|[]{}()'\"")
_ONE_FLOAT = r"[-+]?(\d+\.\d*|\.\d+|[\d.]+e[-+]\d+)"
_STARTS_A_LIST = re.compile(rf"[-+\d.e\s,;|{ITEM_END}]*|(c\(|[\[{{(]).*", re.DOTALL)
_HAS_A_FLOAT = re.compile(rf"{_ONE_FLOAT}[\s,;|\]}})'\"{ITEM_END}]")
_SAMPLED_CELLS = 32


class Lists(NamedTuple):
    """The lists of a column."""

    values: Array
    """All items, end to end, with NaN for one that is missing or no number."""
    lengths: Array
    """The number of items in each cell. A missing cell has none."""
    is_wrong: Array
    """Whether each cell has an item that is no number."""


def may_hold_floats(texts: pa.Array) -> bool:
    """Returns whether one of the first texts looks like a list with a float. It is quick."""
    starts = (text[:1000] for text in texts[:_SAMPLED_CELLS].to_pylist())
    return any(_STARTS_A_LIST.fullmatch(x) and _HAS_A_FLOAT.search(x) for x in starts)


def lists_in(column: pa.Array) -> Lists:
    """Returns the numbers in each cell. Lists within a list are joined."""
    count = len(column)
    items, rows = column if cells.is_list(column.type) else _split(column), np.arange(count)
    while cells.is_list(items.type):
        rows = np.repeat(rows, cells.as_numpy(pc.list_value_length(items).fill_null(0)))
        items = items.flatten()
    values, is_wrong = numerals.plain(items, "point") if len(items) else np.zeros(0), rows[:0]
    if values is None:
        found = numerals.readings(cells.as_text(items))
        values, is_wrong = found.point, rows[np.isnan(found.point) & ~found.is_missing]
    return Lists(values, np.bincount(rows, minlength=count), np.isin(np.arange(count), is_wrong))


def read(vector: Vector, column: pa.Array, refuse: Refuse, findings: Findings) -> Array:
    """Returns a row of the vector's size for each cell, with NaN for what is missing."""
    values, lengths, is_wrong = lists_in(column)
    problem = f"%r in the column {vector.name!r} is not a list of "
    refuse(is_wrong, f"{problem}numbers. Correct it, or name the column in --ignore-features.")
    if vector.is_padded:
        longest = int(lengths.max(initial=0))
        findings.note_truncated(vector.name, int((lengths > vector.size).sum()), longest)
    else:
        refuse((lengths != vector.size) & (lengths > 0), f"{problem}{vector.size:,} numbers.")
    rows = np.repeat(np.arange(len(column)), lengths)
    places = np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]
    matrix, kept = np.full((len(column), vector.size), np.nan), places < vector.size
    matrix[rows[kept], places[kept]] = values[kept]
    refuse((np.abs(matrix) > LARGEST).any(axis=1), f"{problem}numbers that fit float32.")
    return matrix


def _split(column: pa.Array) -> pa.Array:
    """Returns each text as a list of texts, or as null if it is missing or an empty list."""
    texts = cells.as_text(column)
    if ITEM_END.encode() in cells.bytes_of(texts):  # A typed list, whose null items are empty.
        texts = pc.replace_substring_regex(texts, f"([^{ITEM_END}]*){ITEM_END}", r"<\1> ")
        for old, new in (("<>", "nan"), ("<", ""), (">", "")):
            texts = pc.replace_substring(texts, old, new)
    data = cells.bytes_of(texts)
    for mark in _BETWEEN_ITEMS:
        if mark.encode() in data:
            texts = pc.replace_substring(texts, mark, " ")
    texts = cells.trimmed(texts)
    is_missing = pc.is_in(pc.utf8_lower(texts), pa.array(numerals.MISSING))
    return pc.utf8_split_whitespace(pc.if_else(is_missing, None, texts))
