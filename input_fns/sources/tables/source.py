"""Tables, converted once and kept in temporary files."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract import WEIGHT_KEY, LabelColumn, Serving, UsageError
from input_fns.base.data_source import LABELS, Columns, Source
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState, fitted_for
from input_fns.base.formats import Format
from input_fns.base.indexed import IndexedSource
from input_fns.base.settings import NAMING, OF_COLUMNS, Settings
from input_fns.base.stores import Array, Rows, Spool
from input_fns.reading import fingerprints
from input_fns.sources.tables import features, raw_rows, serving
from input_fns.sources.tables.conversion import Chunk, Converter
from input_fns.sources.tables.fitting import hints, moments, roles
from input_fns.sources.tables.fitting.columns import fit
from input_fns.sources.tables.readers import delimited, json_lines, parts, typed
from input_fns.sources.tables.readers.table import Table
from input_fns.sources.tables.schema import Schema

SETTINGS = (*NAMING, *OF_COLUMNS, "sequence_length", "vocabulary_size")

_DEFAULT_BUCKETS, _SAMPLED_CELLS = 10, 1 << 21


def open_in_memory(data: Any, settings: Settings, like: FittedState | None) -> Source:
    table = typed.InMemory(data)
    return TableSource([table], [], table.path, settings, like)


def _open_files(
    read: parts.Reader, paths: list[str], name: str, settings: Settings, like: FittedState | None
) -> Source:
    expected = roles.expected_names(settings)
    if like and (fitted := fitted_for("table", like)):
        schema = Schema.from_json(fitted, like.classes)
        expected = [*schema.features, *(x.name for x in schema.labels)]
    tables = parts.open_all(read, paths, expected, settings.encoding)
    return TableSource(tables, paths, name, settings, like)


class TableSource(IndexedSource):
    def __init__(
        self,
        tables: list[Table],
        paths: list[str],
        name: str,
        settings: Settings,
        like: FittedState | None,
    ) -> None:
        stated = None
        if like and (fitted := fitted_for("table", like)):
            schema = Schema.from_json(fitted, like.classes)
        else:
            stated = roles.of(tables[0].names, settings, tables[0].path)
            if settings.sequence_length and not stated.lists:
                raise UsageError(
                    "In a table, --sequence-length is for --list-columns. Leave it out."
                )
            schema = fit(tables, paths, stated, settings, name)
        findings, converter = (
            Findings(settings.skip_bad_records),
            Converter(tables, schema, settings),
        )
        gathered = _Gathered(schema, len(converter.labels))
        for chunk in converter.chunks(findings, name):
            gathered.add(chunk)
        findings.report(name, converter.count)
        if stated:
            schema = dataclasses.replace(
                gathered.measured(stated), decimal_marks=converter.numbers.marks
            )
            fitted = schema.to_json()
            for label, found in zip(schema.labels, gathered.label_findings, strict=True):
                hints.of_label(label.name, found.label_extremes, name)
            unwanted = [x for table in tables for x in table.names] if settings.features else []
            hints.of_unread_columns(tables, settings.ignore_features or unwanted)
        else:
            converter.warn_of_unknown(name)

        labels = [
            LabelColumn(x.name, x.classes, found.label_extremes if x.is_whole else [])
            for x, found in zip(schema.labels, gathered.label_findings, strict=False)
        ]
        if len(labels) == 1:
            findings.label_extremes = list(labels[0].extremes)
        self.label_columns = labels if len(labels) > 1 else []
        self.fitted_itself, self.id_counts = stated is not None, schema.id_counts
        self._schema, self._gathered = schema, gathered
        fitted_state = FittedState("table", settings.shaping(), schema.classes, fitted or {})
        super().__init__(
            name, fitted_state, findings, gathered.store(schema, bool(converter.weight))
        )

    def fingerprint(self) -> str | None:
        return super().fingerprint() or self._gathered.fingerprint()

    def finish(self, columns: Columns) -> Columns:
        made = features.of(self._schema, columns.pop("numbers", None), columns.pop("ids", None))
        return columns | made

    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        return serving.of(self._schema)


class _Numbers(Spool):
    """Keeps float64, and gives each value less its column's offset."""

    offsets: Any = 0.0

    def __getitem__(self, numbers: Array) -> Array:
        return super().__getitem__(numbers) - self.offsets


class _Gathered:
    def __init__(self, schema: Schema, labels: int) -> None:
        self._schema, self._moments = schema, moments.Moments(len(schema.numeric))
        self._numbers = _Numbers(np.float64, len(schema.numeric))
        self._ids = Spool(np.int32, len(schema.categorical) + sum(x.length for x in schema.ids))
        self._labels, self._weights = Spool(np.float64, labels), Spool(np.float32, 1)
        self._are_whole = np.ones(labels, bool)
        self.label_findings = [Findings() for _ in range(labels)]

    def add(self, chunk: Chunk) -> None:
        self._numbers.append(chunk.numbers)
        self._moments.add(chunk.numbers)
        if chunk.ids:
            self._ids.append(np.column_stack(list(chunk.ids.values())))
        self._labels.append(chunk.labels)
        self._weights.append(chunk.weights[:, None])
        # Several labels travel as one matrix of float32.
        largest = 2**24 if len(self._are_whole) > 1 else 2**31
        self._are_whole &= (
            (np.floor(chunk.labels) == chunk.labels) & (np.abs(chunk.labels) < largest)
        ).all(axis=0)
        wholes = chunk.labels.clip(-(2**62), 2**62).astype(np.int64)
        for found, labels in zip(self.label_findings, wholes.T, strict=True):
            found.note_labels(labels, lambda row: chunk.table.place(chunk.places[row]))

    def measured(self, stated: roles.Roles) -> Schema:
        """Returns the schema with what only the converted values can tell."""
        schema, rows = self._schema, len(self._weights)
        numeric = self._moments.columns([each.name for each in schema.numeric])
        buckets = (
            dict.fromkeys(x for cross in schema.crosses for x in cross.columns) | stated.buckets
        )
        if bucketed := [i for i, each in enumerate(numeric) if each.name in buckets]:
            count = min(rows, _SAMPLED_CELLS // max(len(numeric), 32))
            sample = self._numbers[np.random.default_rng(0).choice(rows, count, replace=False)]
            for index in bucketed:
                wanted = buckets[numeric[index].name] or _DEFAULT_BUCKETS
                numeric[index] = moments.with_buckets(numeric[index], sample[:, index], wanted)
        labels = [
            dataclasses.replace(label, is_whole=is_whole)
            for label, is_whole in zip(schema.labels, self._are_whole.tolist(), strict=True)
        ]
        return dataclasses.replace(schema, numeric=numeric, labels=labels)

    def store(self, schema: Schema, has_weights: bool) -> dict[str, Rows]:
        self._numbers.offsets = np.array([each.offset for each in schema.numeric])
        spools = {"numbers": self._numbers, "ids": self._ids}
        store: dict[str, Rows] = {key: x for key, x in spools.items() if x.shape[1]}
        if (count := self._labels.shape[1]) == 1:
            store[LABELS] = self._labels.mapped(
                np.int32 if schema.labels[0].is_whole else np.float32
            )[:, 0]
        elif count:
            store[LABELS] = self._labels.mapped(np.float32)
        if has_weights:
            store[WEIGHT_KEY] = self._weights.mapped()[:, 0]
        return store

    def fingerprint(self) -> str:
        spools: Sequence[Spool] = self._numbers, self._ids, self._labels, self._weights
        return fingerprints.of_arrays([each.mapped() for each in spools if each.shape[1]])


def _format(read: parts.Reader, names: str, **more: Any) -> Format:
    raw_batches = functools.partial(raw_rows.batches, read)
    return Format(
        functools.partial(_open_files, read), SETTINGS, names, raw_batches=raw_batches, **more
    )


CSV = _format(delimited.open_table, r"\.(csv|tsv|tab)$")
PARQUET = _format(
    typed.open_parquet, r"\.(parquet|pq)$", recognizes=lambda x: x.startswith(b"PAR1\x15")
)
JSON_LINES = _format(json_lines.open_table, r"\.(jsonl?|ndjson)$")
