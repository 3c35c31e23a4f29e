"""Tables, converted once and kept in temporary files."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import LabelColumn
from estimator_kit.contract.serving import Serving
from input_fns.base.data_source import Columns
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState, fitted_for
from input_fns.base.indexed import IndexedSource
from input_fns.base.settings import Settings
from input_fns.base.stores import Array
from input_fns.reading import fingerprints
from input_fns.sources.tables import features, serving
from input_fns.sources.tables.conversion import Chunk, Converter
from input_fns.sources.tables.fitting import hints, roles
from input_fns.sources.tables.fitting.columns import fit
from input_fns.sources.tables.gathering import Gathered
from input_fns.sources.tables.readers.table import Table
from input_fns.sources.tables.schema import Schema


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
            schema, stated = self._fit(tables, paths, name, settings)
        findings, converter = (
            Findings(settings.skip_bad_records),
            Converter(tables, schema, settings),
        )
        gathered = Gathered(schema, len(converter.labels))
        for chunk in self._chunks(schema, converter, findings, name):
            gathered.add(chunk)
        if schema.text and not like and not settings.sequence_length:
            findings.refuse_cutting_most(name, converter.count, schema.text["length"])
        findings.report(name, converter.count)
        if stated:
            schema = dataclasses.replace(
                gathered.measured(stated), decimal_marks=converter.numbers.marks
            )
            fitted = schema.to_json()
            for label, found in zip(schema.labels, gathered.label_findings, strict=True):
                hints.warn_if_labels_too_close(label.name, found.label_extremes, name)
            chooses = settings.features or settings.text_column
            unwanted = [x for table in tables for x in table.names] if chooses else []
            hints.warn_of_unread_columns(tables, settings.ignore_features or unwanted)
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
        return super().fingerprint() or fingerprints.of_arrays(self._fingerprinted())

    def finish(self, columns: Columns) -> Columns:
        made = features.of(self._schema, columns.pop("numbers", None), columns.pop("ids", None))
        return columns | made

    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        return serving.of(self._schema)

    def _fingerprinted(self) -> list[Array]:
        return self._gathered.arrays()

    def _fit(
        self, tables: Sequence[Table], paths: list[str], name: str, settings: Settings
    ) -> tuple[Schema, roles.Roles]:
        stated = roles.assign(tables[0].names, settings, tables[0].path)
        if settings.sequence_length and not stated.lists:
            raise UsageError(
                "In a table, --sequence-length is for --list-columns and --text-column. "
                "Leave it out."
            )
        return fit(tables, paths, stated, settings, name), stated

    def _chunks(
        self, schema: Schema, converter: Converter, findings: Findings, name: str
    ) -> Iterator[Chunk]:
        return converter.chunks(findings, name)
