"""Reads a table's raw columns in serialized Examples, in an export's graph.

`tf.io.parse_example` takes each feature as one type only, while a writer may well give a number
or an id as a float, as an int64 or as text. So this decodes the protocol buffers itself.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from input_fns.base import hashing
from input_fns.base.data_source import Columns
from input_fns.sources.tables.cells import ITEM_END
from input_fns.sources.tables.schema import Date, Schema, Vector

_KINDS = {
    "bytes_list": ("BytesList", tf.string),
    "float_list": ("FloatList", tf.float32),
    "int64_list": ("Int64List", tf.int64),
}
_LARGEST_EXACT = 2.0**24


class _Values(NamedTuple):
    """The values of some features, a row for each. All rows are padded, to one value at least."""

    texts: tf.Tensor
    floats: tf.Tensor
    integers: tf.Tensor
    text_counts: tf.Tensor
    float_counts: tf.Tensor
    integer_counts: tf.Tensor

    @property
    def counts(self) -> tf.Tensor:
        """How many values each feature has. They are all of one type."""
        return self.text_counts + self.float_counts + self.integer_counts


def columns_in(schema: Schema, examples: tf.Tensor) -> Columns:
    """Parses serialized Examples into the raw columns. One that is left out counts as missing."""
    numbers = [x for x in schema.numeric if not isinstance(x, Date)]
    plain = [x.name for x in numbers if not x.is_precise]
    precise = [x.name for x in numbers if x.is_precise]
    lists = [x.name for x in schema.ids if x.separator]
    others = {*plain, *precise, *lists, *(x.name for x in schema.vectors)}
    texts = [name for name in schema.features if name not in others]
    places = {name: place for place, name in enumerate(schema.features)}
    # An empty Example is added, and dropped at the end, as decoding refuses an empty batch.
    features = _features(tf.concat([examples, [""]], 0), schema.features)

    def values_of(names: Sequence[str]) -> _Values:
        return _values(tf.reshape(tf.gather(features, [places[x] for x in names], axis=1), [-1]))

    columns: Columns = {}
    # Columns of one kind go together, so that the graph does not grow with their number.
    for names, read in ((plain, _float32), (precise, _float64), (texts, _text)):
        if names:
            values = values_of(names)
            check = _check(values.counts > 1, names, "An Example has several values for")
            with tf.control_dependencies([check]):
                matrix = tf.reshape(read(values, names), [-1, len(names)])
            columns |= dict(zip(names, tf.unstack(matrix[:-1], axis=1), strict=True))
    for name in lists:
        columns[name] = _list(values_of([name]), name)[:-1]
    for vector in schema.vectors:
        columns[vector.name] = _vector(values_of([vector.name]), vector)[:-1]
    return columns


def _features(examples: tf.Tensor, names: Sequence[str]) -> tf.Tensor:
    """Returns each example's serialized Feature of each name, which is empty if it has none."""

    def field(messages: tf.Tensor, kind: str, name: str) -> tf.Tensor:
        return tf.io.decode_proto(messages, f"tensorflow.{kind}", [name], [tf.string]).values[0]

    entries = field(field(examples, "Example", "features")[:, 0], "Features", "feature")
    keys, values = tf.io.decode_proto(
        entries, "tensorflow.Features.FeatureEntry", ["key", "value"], [tf.string, tf.string]
    ).values
    count, width = tf.shape(entries)[0], len(names) + 1  # One more, for all other features.
    keys, values = tf.reshape(keys, [count, -1]), tf.reshape(values, [-1])
    columns = hashing.Lookup(names, np.arange(len(names)), unknown=len(names)).in_graph(keys)
    cells = tf.reshape(columns + width * tf.range(count)[:, None], [-1])
    # Of two entries with one key, the last counts. 0 stands for none.
    last = tf.math.unsorted_segment_max(tf.range(tf.size(cells)) + 1, cells, count * width)
    return tf.reshape(tf.gather(tf.concat([[""], values], 0), tf.maximum(last, 0)), [count, width])


def _values(features: tf.Tensor) -> _Values:
    lists = tf.io.decode_proto(features, "tensorflow.Feature", list(_KINDS), [tf.string] * 3).values
    decoded = [
        tf.io.decode_proto(each[:, 0], f"tensorflow.{kind}", ["value"], [dtype])
        for each, (kind, dtype) in zip(lists, _KINDS.values(), strict=True)
    ]
    return _Values(*(x.values[0] for x in decoded), *(x.sizes[:, 0] for x in decoded))


def _float32(values: _Values, names: Sequence[str]) -> tf.Tensor:
    return tf.where(values.float_counts > 0, values.floats[:, 0], _not_floats(values, tf.float32))


def _float64(values: _Values, names: Sequence[str]) -> tf.Tensor:
    problem = "A float has too few digits, so give an int64 or text for"
    with tf.control_dependencies([_check(values.float_counts > 0, names, problem)]):
        return _not_floats(values, tf.float64)


def _not_floats(values: _Values, dtype: tf.DType) -> tf.Tensor:
    """Returns the numbers that came as integers or as text, and NaN for the other features."""
    texts = tf.where(tf.equal(values.texts[:, 0], ""), "nan", values.texts[:, 0])
    integers = tf.cast(values.integers[:, 0], dtype)
    return tf.where(values.integer_counts > 0, integers, tf.strings.to_number(texts, dtype))


def _text(values: _Values, names: Sequence[str]) -> tf.Tensor:
    """Returns each feature's value as text. A float must be whole, or NaN for a missing value."""
    floats = values.floats[:, 0]
    is_float = (values.float_counts > 0) & ~tf.math.is_nan(floats)
    is_exact = tf.equal(floats, tf.floor(floats)) & (tf.abs(floats) <= _LARGEST_EXACT)
    check = _check(is_float & ~is_exact, names, "Give text or an int64, and no float, for")
    with tf.control_dependencies([check]):
        wholes = tf.where(is_float, tf.cast(floats, tf.int64), values.integers[:, 0])
    is_whole = is_float | (values.integer_counts > 0)
    return tf.where(is_whole, tf.strings.as_string(wholes), values.texts[:, 0])


def _list(values: _Values, name: str) -> tf.Tensor:
    """Returns one text for each list. A lone text is a whole list already."""

    def joined(items: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        is_item = tf.sequence_mask(counts, tf.shape(items)[1])
        return tf.strings.reduce_join(tf.where(is_item, items + ITEM_END, ""), axis=1)

    items = joined(values.texts, values.text_counts)
    items += joined(tf.strings.as_string(values.integers), values.integer_counts)
    check = _check(values.float_counts > 0, [name], "Give text or int64s, and no floats, for")
    with tf.control_dependencies([check]):
        return tf.where(tf.equal(values.text_counts, 1), values.texts[:, 0], items)


def _vector(values: _Values, vector: Vector) -> tf.Tensor:
    name, size = vector.name, vector.size

    def fitted(items: tf.Tensor) -> tf.Tensor:
        return tf.pad(tf.cast(items, tf.float32), [[0, 0], [0, size]])[:, :size]

    is_wrong = values.text_counts > 0
    if not vector.is_padded:
        is_wrong |= (values.counts > 0) & tf.not_equal(values.counts, size)
    numbers = fitted(values.floats) + fitted(values.integers)  # The padding of each is 0.
    with tf.control_dependencies([_check(is_wrong, [name], f"Give {size:,} numbers for")]):
        found = tf.where(tf.sequence_mask(values.counts, size), numbers, math.nan)
    return tf.reshape(found, [-1, size])


def _check(is_wrong: tf.Tensor, names: Sequence[str], problem: str) -> tf.Operation:
    """Returns an op that fails if any feature is wrong, and names its column."""
    by_column = tf.reduce_any(tf.reshape(is_wrong, [-1, len(names)]), axis=0)
    wrong = tf.boolean_mask(tf.constant(names), by_column)
    return tf.raw_ops.Assert(condition=~tf.reduce_any(by_column), data=[problem, wrong])
