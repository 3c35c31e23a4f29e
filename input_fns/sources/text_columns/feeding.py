"""Tokenizes raw text for an export, and puts its answers into words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import TOKEN_KEYS, WORD_STARTS_KEY
from estimator_kit.contract.wording import listing
from input_fns.base import selection
from input_fns.base.findings import Findings, warn
from input_fns.base.fitted_state import FittedState
from input_fns.base.formats import Batch, PredictionData
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, raw_rows
from input_fns.sources.tables.conversion import Converter
from input_fns.sources.tables.readers import multi_file, sentences, typed
from input_fns.sources.tables.schema import Schema
from input_fns.sources.text_columns import words
from input_fns.sources.text_columns.columns import TextColumns

_WORDS = "words"


class Feeder:
    """Call it with texts, pairs, or a table or dict that has the columns of text."""

    def __init__(self, data_file: str) -> None:
        self._text = TextColumns.from_json(FittedState.load(data_file).fitted["text"])

    def __call__(self, inputs: Any) -> Any:
        if isinstance(inputs, Mapping) and TOKEN_KEYS[0] in inputs:
            return inputs
        columns, text = self._columns(inputs), self._text
        encoded = text.encoded(columns, Findings())
        if cut := int((encoded.lengths > text.length).sum()):
            warn(f"{cut:,} of the {len(encoded.lengths):,} texts are cut to {text.length} tokens.")
        return encoded.features | _words_of(text, columns)

    def answer(self, inputs: Mapping[str, Any], outputs: Mapping[str, Array]) -> dict[str, Array]:
        """`inputs` are what the call returned. A caller's own tokens have no words to go by."""
        if self._text.is_by_word and _WORDS not in inputs:
            return dict(outputs)
        found = {_WORDS: inputs[_WORDS]} if self._text.is_by_word else {}
        return found | in_words(self._text, inputs, outputs)

    def _columns(self, inputs: Any) -> dict[str, pa.Array]:
        names = self._text.names
        if isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], Mapping):
            inputs = {key: [row.get(key) for row in inputs] for key in inputs[0]}
        if typed.is_table(inputs) or isinstance(inputs, Mapping):
            given = typed.InMemory(inputs).columns if typed.is_table(inputs) else inputs
            if not all(found := [selection.find(each, map(str, given)) for each in names]):
                raise UsageError(
                    f"The model takes {listing(names)}. The input has {listing(given)}."
                )
            values = [given[str(each)] for each in found]
        elif names[1:]:
            rows = _rows(inputs)
            if not all(not isinstance(x, str | bytes) and np.ndim(x) and len(x) == 2 for x in rows):
                raise UsageError(
                    f"The model takes pairs of {listing(names)}, as in [(one, other)]."
                )
            values = [[row[index] for row in rows] for index in range(2)]
        else:
            values = [inputs]
            if not self._text.is_by_word and any(isinstance(x, tuple) for x in _rows(inputs)):
                raise UsageError(f"The model takes one text, {names[0]!r}, and no pairs.")
        try:
            columns = [cells.column_of(_rows(each)) for each in values]
        except UnicodeEncodeError as error:
            raise UsageError(f"A text has half of a character ({error}). Remove it.") from None
        if len(set(map(len, columns))) > 1:
            raise UsageError(
                f"The inputs must have one row per example, and {listing(names)} differ."
            )
        for column in columns:
            is_list = cells.is_list(column.type)
            if is_list and cells.is_numeric(column.type.value_type):
                raise UsageError(f"Give text, or a dict of the tokens' {listing(TOKEN_KEYS)}.")
        return dict(zip(names, columns, strict=True))


def _rows(values: Any) -> Any:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise UsageError("The input is a single value. Give one row per example, as in [text].")
    return values.tolist() if isinstance(values, np.ndarray) else values


def batches(read: multi_file.Reader, data: PredictionData, schema: Schema) -> Iterator[Batch]:
    """Reads a table's text, or a file that has one text a line."""
    text = TextColumns.from_json(schema.text or {})
    if not (text.names[1:] or data.settings.data_format):
        read = sentences.with_plain_text_fallback(read, text.names[0])
    tables = raw_rows.opened(read, data, text.names)
    for table in tables:
        if isinstance(table, sentences.Conll):
            table.rename_text_column(text.names[0])
    converter = Converter(tables, schema, data.settings)
    for chunk in converter.chunks(data.findings, data.name, [*text.names, *data.keep]):
        told = raw_rows.identities(chunk, data) | _words_of(text, chunk.columns)
        for start in range(0, len(chunk.places), data.batch_size):
            rows = slice(start, start + data.batch_size)
            encoded = text.encoded({x: chunk.columns[x][rows] for x in text.names}, data.findings)
            yield Batch(encoded.features, {name: x[rows] for name, x in told.items()})


def in_words(
    text: TextColumns, inputs: Mapping[str, Any], outputs: Mapping[str, Array]
) -> dict[str, Array]:
    """Cuts the outputs of each text to its words, and names the classes of a list of labels."""
    found, ids = dict(outputs), outputs.get("class_ids")
    names = np.array(text.label.classes if text.label and text.label.classes else [], object)
    if text.is_by_word:
        counts = (inputs[WORD_STARTS_KEY] > 0).sum(axis=1)
        if ids is not None and ids.max(initial=0) < len(names):
            found["classes"] = names[ids]
        for name, values in found.items():
            if values.shape[1:2] == (text.length,):
                found[name] = _ragged(x[:count] for x, count in zip(values, counts, strict=True))
    elif ids is not None and len(names) and ids.shape[1:] == names.shape:
        found["classes"] = _ragged(names[row > 0] for row in ids)
    return found


def _words_of(text: TextColumns, columns: Mapping[str, pa.Array]) -> dict[str, Array]:
    return {_WORDS: _ragged(words.words_in(columns[text.names[0]]))} if text.is_by_word else {}


def _ragged(rows: Any) -> Array:
    """Returns an array with a list or an array in each place. Text comes as lists."""
    return np.fromiter((list(x) if np.asarray(x).dtype.kind == "O" else x for x in rows), object)
