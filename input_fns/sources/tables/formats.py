"""The formats of tables, and the choice of the source that reads one."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from input_fns.base.data_source import Source
from input_fns.base.fitted_state import FittedState, encoder_of
from input_fns.base.formats import Batch, Format, PredictionData
from input_fns.base.settings import NAMING, OF_COLUMNS, Settings
from input_fns.sources.raw_tables import Raw, RawTableEncoder, RawTableSource
from input_fns.sources.tables import raw_rows
from input_fns.sources.tables.fitting import roles
from input_fns.sources.tables.readers import delimited, json_lines, multi_file, sentences, typed
from input_fns.sources.tables.readers.headerless import ColumnNames
from input_fns.sources.tables.schema import Schema
from input_fns.sources.tables.table_encoder import TableEncoder
from input_fns.sources.tables.table_source import TableSource
from input_fns.sources.text_columns.columns import TextColumns
from input_fns.sources.text_columns.text_encoder import TextTableEncoder
from input_fns.sources.text_columns.text_source import TextTableSource

SETTINGS = (*NAMING, *OF_COLUMNS, "text_column", "sequence_length", "vocabulary_size", "date_order")


def encoder_from_json(stored: dict[str, Any], classes: list[str] | None) -> TableEncoder:
    """Returns the encoder that `data.json` describes: that of a table's columns, or of its text."""
    columns = {key: value for key, value in stored.items() if key not in ("text", "raw")}
    schema = Schema.from_json(columns, classes)
    if "text" in stored:
        return TextTableEncoder(schema, TextColumns.from_json(stored["text"]))
    if "raw" in stored:
        return RawTableEncoder(schema, {name: Raw(**x) for name, x in stored["raw"].items()})
    return TableEncoder(schema, stored)


def open_in_memory(data: Any, settings: Settings, like: FittedState | None) -> Source:
    """Opens a pandas or Arrow table."""
    table = typed.InMemory(data)
    return _source_class(settings, like)([table], [], table.path, settings, like)


def _source_class(settings: Settings, like: FittedState | None) -> type[TableSource]:
    if settings.feature_columns or encoder_of(like, RawTableEncoder):
        return RawTableSource
    return TextTableSource if settings.text_column else TableSource


def _open_files(
    read: multi_file.Reader,
    paths: list[str],
    name: str,
    settings: Settings,
    like: FittedState | None,
) -> Source:
    expected = roles.expected_names(settings)
    if trained := encoder_of(like, TableEncoder):
        expected = [*trained.schema.features, *(x.name for x in trained.schema.labels)]
    if read is sentences.Conll:
        settings = dataclasses.replace(
            settings, text_column=settings.text_column or [sentences.TEXT]
        )
    read = _with_column_names(read, settings, trained)
    tables = multi_file.open_all(
        read, paths, [*(settings.text_column or ()), *expected], settings.encoding
    )
    return _source_class(settings, like)(tables, paths, name, settings, like)


def _raw_batches(read: multi_file.Reader, data: PredictionData) -> Iterator[Batch] | None:
    """Reads a table for `predict`, unless no table can stand in for the model's data."""
    if trained := encoder_of(data.like, TableEncoder):
        return trained.encode_files(_with_column_names(read, data.settings, trained), data)
    if data.like and data.like.encoder.is_exclusive:
        return None
    read = _with_column_names(read, data.settings, None)
    return TableEncoder(raw_rows.schema_from_specs(data)).encode_files(read, data)


def _with_column_names(
    read: multi_file.Reader, settings: Settings, trained: TableEncoder | None
) -> multi_file.Reader:
    """Extends the reader of delimited files to those without a header. Others always have names."""
    if read is not delimited.open_table:
        return read
    names = ColumnNames.of(settings.column_names, trained.schema if trained else None)
    return functools.partial(delimited.open_table, column_names=names)


def _format(read: multi_file.Reader, names: str, **more: Any) -> Format:
    raw_batches = functools.partial(_raw_batches, read)
    return Format(
        functools.partial(_open_files, read), SETTINGS, names, raw_batches=raw_batches, **more
    )


CSV = _format(delimited.open_table, r"\.(csv|tsv|tab)$")._replace(
    settings=(*SETTINGS, "column_names")
)
PARQUET = _format(
    typed.open_parquet, r"\.(parquet|pq)$", recognizes=lambda x: x.startswith(b"PAR1\x15")
)
JSON_LINES = _format(json_lines.open_table, r"\.(jsonl?|ndjson)$")
CONLL = _format(sentences.Conll, r"\.(conllu?|iob2?|bio)$")
