"""Tables, converted once and kept in temporary files."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import LabelColumn
from estimator_kit.contract.serving import Serving
from input_fns.base.data_source import Columns
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState, encoder_of
from input_fns.base.indexed import IndexedSource
from input_fns.base.settings import Settings
from input_fns.base.stores import Array
from input_fns.reading import fingerprints
from input_fns.sources.tables import export_graph, features
from input_fns.sources.tables.conversion import Chunk, Converter
from input_fns.sources.tables.fitting import hints, roles
from input_fns.sources.tables.fitting.columns import fit
from input_fns.sources.tables.gathering import Gathered
from input_fns.sources.tables.readers import sides
from input_fns.sources.tables.readers.table import Table
from input_fns.sources.tables.schema import Schema
from input_fns.sources.tables.table_encoder import TableEncoder


class TableSource(IndexedSource):
    """A source of a table's rows, which it fits, converts and stores when it is opened."""

    def __init__(
        self,
        tables: list[Table],
        paths: list[str],
        name: str,
        settings: Settings,
        like: FittedState | None,
    ) -> None:
        if settings.side:
            tables = sides.on_side(tables, settings.side, name)
            name = settings.side.named(name)
        self._tables = tables
        stated = None  # The columns' roles, if this is the training data.
        encoder = encoder_of(like, TableEncoder)
        if encoder is None:
            encoder, stated = self._fit(tables, paths, name, settings)
        schema = encoder.schema
        findings = Findings(settings.skip_bad_records)
        converter = Converter(tables, schema, settings)
        gathered = Gathered(schema, len(converter.labels))
        for chunk in self._chunks(encoder, converter, findings, name):
            gathered.add(chunk)
        findings.report(name, converter.count)
        if stated:
            if settings.side:
                _note_labels_of_both_sides(tables, schema, settings, gathered)
            schema = dataclasses.replace(
                gathered.measured(stated, converter.dates.orders),
                decimal_marks=converter.numbers.marks,
                column_names=settings.column_names,
            )
            encoder = encoder.with_schema(schema)
            for label, found in zip(schema.labels, gathered.label_findings, strict=True):
                hints.warn_if_labels_too_close(label.name, found.label_extremes, name)
            unwanted = []
            # With any of these, no other column is missed.
            if settings.features or settings.text_column or settings.feature_columns:
                unwanted = [column for table in tables for column in table.names]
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
        self.fitted_itself = stated is not None
        self.id_counts = schema.id_counts
        self._schema, self._gathered = schema, gathered
        fitted_state = FittedState(encoder, settings.shaping(), schema.classes)
        super().__init__(
            name, fitted_state, findings, gathered.store(schema, bool(converter.weight))
        )

    @override
    def fingerprint(self) -> str | None:
        return super().fingerprint() or fingerprints.of_arrays(self._fingerprinted())

    @override
    def finish(self, columns: Columns) -> Columns:
        made = features.model_features(
            self._schema, columns.pop("numbers", None), columns.pop("ids", None)
        )
        return columns | made

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        return export_graph.serving_for(self._schema)

    def _fingerprinted(self) -> list[Array]:
        """Returns the arrays that tell a table in memory from another."""
        return self._gathered.arrays()

    def _fit(
        self, tables: Sequence[Table], paths: list[str], name: str, settings: Settings
    ) -> tuple[TableEncoder, roles.Roles]:
        """Surveys the training table, and returns its encoder and its columns' roles."""
        stated = roles.assign(tables[0].names, settings, tables[0].path)
        schema = fit(tables, paths, stated, settings, name)
        is_padded = any(vector.is_padded for vector in schema.vectors)
        if settings.sequence_length and not (stated.lists or is_padded):
            raise UsageError(
                "In a table, --sequence-length is for --list-columns and --text-column. "
                "Leave it out."
            )
        return TableEncoder(schema), stated

    def _chunks(
        self, encoder: TableEncoder, converter: Converter, findings: Findings, name: str
    ) -> Iterator[Chunk]:
        """Converts the rows. A subclass may keep more of them on the way."""
        return converter.chunks(findings, name)


def _note_labels_of_both_sides(
    tables: Sequence[Table], schema: Schema, settings: Settings, gathered: Gathered
) -> None:
    """Lets the held-out labels count for the kind and the range of the labels.

    The held-out side reports its bad rows itself, when it is opened.
    """
    if any(label.classes is None for label in schema.labels):
        wholes, labels = [table.whole for table in tables], Schema([], [], schema.labels, None)
        converter = Converter(wholes, labels, dataclasses.replace(settings, limit=None))
        for chunk in converter.chunks(Findings(skip_bad_records=True), "the labels"):
            gathered.note_labels(chunk)
