"""Reads a table's columns as they are, for an export that encodes them itself."""

import dataclasses
import math
from collections.abc import Iterator

import tensorflow as tf

from estimator_kit.contract import UsageError, listing
from input_fns.base import selection
from input_fns.base.fitted_state import fitted_for
from input_fns.base.formats import Batch, PredictionData
from input_fns.sources.tables.columns import Categorical, Numeric, Schema
from input_fns.sources.tables.conversion import Converter
from input_fns.sources.tables.reader import Table


def batches(data: PredictionData) -> Iterator[Batch] | None:
    return _rows(data) if data.like is None or data.like.kind == "table" else None


def _rows(data: PredictionData) -> Iterator[Batch]:
    schema, left = _schema(data), data.settings.limit or math.inf
    size, texts = data.batch_size, [each.name for each in schema.categorical]
    for path in data.paths:
        table = Table.open(path, schema.features, data.settings.encoding)
        kept = [selection.require(x, table.names, "--keep-columns", path) for x in data.keep]
        converter = Converter(table, schema, None, data.settings, verbatim=[*texts, *kept])
        for chunk in converter.chunks(
            data.findings, left, schema.decimal_marks.get(table.delimiter)
        ):
            left -= len(chunk.lines)
            numbers = dict(zip((x.name for x in schema.numeric), chunk.numbers.T, strict=True))
            inputs = numbers | dict(zip(texts, chunk.cells.T, strict=False))
            places = {"file": [path] * len(chunk.lines)} if data.paths[1:] else {}
            copies = dict(zip(data.keep, chunk.cells.T[len(texts) :], strict=True))
            batch = Batch(inputs, places | {"line": chunk.lines} | copies)
            yield from (batch.rows(x, x + size) for x in range(0, batch.size, size))


def _schema(data: PredictionData) -> Schema:
    if fitted := fitted_for("table", data.like):
        return dataclasses.replace(Schema.from_json(fitted), label=None, weight=None)
    if wide := [name for name, x in data.specs.items() if x.shape[1:] not in ([], [1])]:
        raise UsageError(
            f"{data.name} is a table, but the model's {listing(wide)} takes more than one "
            "value an example. Give arrays or records."
        )
    numeric = [Numeric(name) for name, x in data.specs.items() if x.dtype != tf.string]
    texts = [Categorical(name, []) for name, x in data.specs.items() if x.dtype == tf.string]
    return Schema(numeric, texts, label=None, label_is_whole=False, weight=None)
