"""From a batch of serialized Examples to columns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.base import sequences
from input_fns.base.data_source import Columns, Stage
from input_fns.sources.records.fields import Field


def loaded(fields: Mapping[str, Field], records: tf.Tensor) -> Columns:
    parsers = {name: x for field in fields.values() for name, x in field.parsers().items()}
    parsed = tf.io.parse_example(records, parsers)
    columns: Columns = {}
    for key, field in fields.items():
        values = parsed[field.name]
        if field.is_padded:
            columns |= sequences.padded_batch(key, values, field.shape[0], records.shape[0])
            continue
        columns[key] = field.unpack(values)
        if field.resizes and field.shape_features:
            stated = tf.concat([parsed[name] for name in field.shape_features], axis=1)
            size = stated.to_tensor(shape=[None, 2])
            columns[_size_key(key)] = tf.ensure_shape(size, [records.shape[0], 2])
    return columns


def decoder(fields: Mapping[str, Field]) -> Stage | None:
    encoded = {key: field for key, field in fields.items() if field.decodes_each}

    def decode(example: Columns) -> Columns:
        sizes = {key: example.pop(_size_key(key), None) for key in encoded}
        return example | {key: x.decode(example[key], sizes[key]) for key, x in encoded.items()}

    return decode if encoded else None


def values_named(records: Iterable[bytes], names: Sequence[str]) -> dict[str, list[Any]]:
    """Returns each record's one value, its list of several, or None if it has no such feature."""
    columns: dict[str, list[Any]] = {name: [] for name in names}
    for record in records if names else ():
        features = tf.train.Example.FromString(record).features.feature
        for name, column in columns.items():
            kind = features[name].WhichOneof("kind")
            values = list(getattr(features[name], kind).value) if kind else [None]
            column.append(values[0] if len(values) == 1 else values)
    return columns


def _size_key(key: str) -> str:
    return f"<size of {key}>"
