"""Brings Arrow columns of any type to the text that a CSV file of them would hold."""

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base.stores import Array

ITEM_END = "\x01"
"""Ends each item of a typed list, which may then hold any separator."""

_TRAILING_ZEROS = r"(?:(\.\d*[1-9])0+|\.0+|^(0)E-\d+)(Z|[+-]\d{4})?$"
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def whole(column: pa.ChunkedArray) -> pa.Array:
    """Returns a chunked column as one array, without a copy if it has one chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def as_numpy(column: pa.Array) -> Array:
    """Returns an Arrow array as a NumPy one, which may be a copy."""
    return column.to_numpy(zero_copy_only=False)


def column_of(values: Any) -> pa.Array:
    """Returns a list, an array or a Series as an Arrow array. One of several types becomes text."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return whole(values) if isinstance(values, pa.ChunkedArray) else values
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array([_text_of(each) for each in values], pa.string())
    return whole(column) if isinstance(column, pa.ChunkedArray) else column


def is_numeric(kind: pa.DataType) -> bool:
    """Returns whether an Arrow type is one of integers, floats or decimals."""
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list(kind: pa.DataType) -> bool:
    """Returns whether an Arrow type is any of the kinds of list."""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def as_text(column: pa.Array) -> pa.Array:
    """Returns a column's cells as text.

    A missing value becomes empty. The text does not depend on a type's unit or scale.
    """
    kind = column.type
    if pa.types.is_dictionary(kind):
        column = as_text(column.dictionary).take(column.indices)
    elif is_list(kind):
        lengths = as_numpy(pc.list_value_length(column).fill_null(0))
        items = pc.binary_join_element_wise(as_text(column.flatten()), "", ITEM_END)
        column = pc.binary_join(pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], items), "")
    elif pa.types.is_boolean(kind):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_floating(kind):
        column = _floats_as_text(column if kind == pa.float64() else column.cast(pa.float32()))
    elif pa.types.is_duration(kind):
        column = _floats_as_text(pa.array(in_seconds(column)))
    elif pa.types.is_decimal(kind) or pa.types.is_temporal(kind):
        column = pc.replace_substring_regex(column.cast(pa.string()), _TRAILING_ZEROS, r"\1\2\3")
        column = pc.replace_substring_regex(column, " 00:00:00$", "")
    elif kind != pa.string():
        try:
            column = column.cast(pa.string())
        except pa.ArrowException:  # Bytes, maps and the like.
            column = pa.array(list(map(_text_of, column.to_pylist())), pa.string())
    return column.fill_null("") if column.null_count else column


def in_seconds(column: pa.Array) -> Array:
    """Returns durations, or timestamps from 1970 on, as seconds. A missing one is NaN."""
    return as_numpy(column.cast(pa.int64())) / _PER_SECOND[column.type.unit]


def trimmed(texts: pa.Array) -> pa.Array:
    """Returns the texts without the white space around them."""
    return pc.utf8_trim_whitespace(texts)


def distinct(texts: pa.Array) -> tuple[pa.Array, Array]:
    """Returns the different cells, trimmed and in NFC, and each row's index among them."""
    encoded = texts.dictionary_encode()
    values = trimmed(encoded.dictionary)
    if not bytes_of(values).isascii():
        values = pa.array([unicodedata.normalize("NFC", x) for x in as_numpy(values)], pa.string())
    return values, as_numpy(encoded.indices)


def bytes_of(texts: pa.Array) -> bytes:
    """Returns all cells end to end, for a quick look at which characters they have."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return b""
    start, stop = np.frombuffer(offsets, np.int32)[[texts.offset, texts.offset + len(texts)]]
    return data[int(start) : int(stop)].to_pybytes()


def _floats_as_text(column: pa.Array) -> pa.Array:
    """Writes whole floats without a fraction, and NaN as an empty cell."""
    values = as_numpy(column)
    is_whole = (np.abs(values) < 2**63) & (values == np.floor(values))
    wholes = pa.array(np.where(is_whole, values, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(np.isnan(values), "", pc.if_else(is_whole, wholes, column.cast(pa.string())))


def _text_of(value: Any) -> str | None:
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float):
        return None if value != value else str(value).removesuffix(".0")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
