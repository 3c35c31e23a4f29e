"""Tables, converted once and kept in a temporary file."""

import collections
import dataclasses
import math
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from estimator_kit.contract import INPUTS_KEY, WEIGHT_KEY, Serving, UsageError, listing
from input_fns.base import selection
from input_fns.base.data_source import LABELS, Columns
from input_fns.base.findings import Findings, warn
from input_fns.base.fitted_state import FittedState, fitted_for
from input_fns.base.formats import Format
from input_fns.base.indexed import IndexedSource
from input_fns.base.settings import NAMING, Settings
from input_fns.base.stores import Array, Rows, Spool
from input_fns.sources.tables import fitting, raw_rows
from input_fns.sources.tables.columns import Moments, Schema
from input_fns.sources.tables.conversion import Chunk, Converter
from input_fns.sources.tables.reader import Table


class TableSource(IndexedSource):
    def __init__(
        self, paths: list[str], name: str, settings: Settings, like: FittedState | None
    ) -> None:
        fitted = fitted_for("table", like)
        self.fitted_itself = fitted is None
        if like and fitted:
            schema, classes = Schema.from_json(fitted), like.classes
            tables = [Table.open(path, schema.features, settings.encoding) for path in paths]
        else:
            expected = [settings.label_column] if settings.label_column else fitting.USUAL_LABELS
            tables = [Table.open(path, expected, settings.encoding) for path in paths]
            schema, classes = fitting.fit(tables, settings, name)

        findings, gathered = Findings(settings.skip_bad_records), _Gathered(schema)
        converters = [Converter(table, schema, classes, settings) for table in tables]
        _check_same_roles(tables, converters)
        pairs = list(zip(tables, converters, strict=True))
        marks = {x.delimiter: each.mark for x, each in pairs if each.mark} | schema.decimal_marks
        for table, converter in pairs:
            wanted = (settings.limit or math.inf) - gathered.count
            for chunk in converter.chunks(findings, wanted, marks.get(table.delimiter)):
                gathered.add(chunk)
                if converter.label and not (chunk.labels % 1).any():
                    _note_labels(chunk, table, findings)
        findings.report(name, gathered.count)

        labels = np.concatenate(gathered.labels)
        if self.fitted_itself:
            numeric = gathered.moments.columns([each.name for each in schema.numeric])
            is_whole = not (labels % 1).any() and np.abs(labels).max() < 2**31
            schema = dataclasses.replace(
                schema, numeric=numeric, label_is_whole=bool(is_whole), decimal_marks=marks
            )
            _warn_of_unnamed(tables[0])
        else:
            _warn_of_unknown(converters, gathered.count, name)
        store = {key: spool for key, spool in gathered.spools.items() if spool.shape[1]}
        if converters[0].label:
            store[LABELS] = labels.astype(np.int32 if schema.label_is_whole else np.float32)
        if not schema.label_is_whole:
            findings.label_extremes = []
        if converters[0].weight:
            store[WEIGHT_KEY] = np.concatenate(gathered.weights).astype(np.float32)
        self._schema = schema
        fitted_state = FittedState("table", settings.shaping(), classes, dataclasses.asdict(schema))
        super().__init__(name, fitted_state, findings, store)

    def finish(self, columns: Columns) -> Columns:
        matrix = self._schema.matrix(columns.pop("numbers", None), columns.pop("ids", None))
        return columns | {INPUTS_KEY: matrix}

    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        return self._schema.served()


class _Gathered:
    def __init__(self, schema: Schema) -> None:
        self._numbers = Spool(np.float32, len(schema.numeric))
        self._ids = Spool(np.int32, len(schema.categorical))
        self.spools: dict[str, Rows] = {"numbers": self._numbers, "ids": self._ids}
        self.moments = Moments(len(schema.numeric))
        self.labels: list[Array] = []
        self.weights: list[Array] = []
        self.count = 0

    def add(self, chunk: Chunk) -> None:
        self._numbers.append(chunk.numbers)
        self._ids.append(chunk.ids)
        self.moments.add(chunk.numbers)
        self.labels.append(chunk.labels)
        self.weights.append(chunk.weights.astype(np.float32))
        self.count += len(chunk.lines)


def _note_labels(chunk: Chunk, table: Table, findings: Findings) -> None:
    labels = chunk.labels.clip(-(2**62), 2**62).astype(np.int64)
    findings.note_labels(labels, lambda row: table.place(chunk.lines[row]))


def _check_same_roles(tables: list[Table], converters: list[Converter]) -> None:
    roles = {name for each in converters for name in (each.label, each.weight) if name}
    for table in tables:
        if absent := [name for name in sorted(roles) if not selection.find(name, table.names)]:
            raise UsageError(f"{table.path} lacks {listing(absent)}, which the other files have.")


def _warn_of_unknown(converters: list[Converter], rows: int, name: str) -> None:
    for column, count in sum((each.unknown for each in converters), collections.Counter()).items():
        warn(
            f"In {count:,} of the {rows:,} rows of {name}, {column!r} has a value that is not in "
            "the training vocabulary."
        )


def _warn_of_unnamed(table: Table) -> None:
    row = next(table.rows(on_bad=None), None)
    first = row.cells if row else []
    for position, (name, cell) in enumerate(zip(table.header.cells, first, strict=False), 1):
        if name not in table.names and cell.strip():
            warn(f"Leaving out column {position} of {table.path}, which has no name.")


_SETTINGS = (*NAMING, "categorical_columns", "vocabulary_size")
CSV = Format(TableSource, _SETTINGS, r"\.(csv|tsv|tab)$", raw_batches=raw_rows.batches)
