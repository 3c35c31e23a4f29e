"""The encoder of a table's text: it tokenizes for an export, and puts the answers into words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from typing_extensions import override

from estimator_kit.contract.encoder import Arrays
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import TOKEN_KEYS, WORD_STARTS_KEY
from estimator_kit.contract.wording import listing
from estimator_kit.pretrained.model import TOKENIZER_FILE
from input_fns.base import selection
from input_fns.base.findings import Findings, warn
from input_fns.base.formats import Batch, PredictionData
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, raw_rows
from input_fns.sources.tables.conversion import Converter
from input_fns.sources.tables.readers import multi_file, sentences, typed
from input_fns.sources.tables.schema import Schema
from input_fns.sources.tables.table_encoder import TableEncoder
from input_fns.sources.text_columns import words
from input_fns.sources.text_columns.columns import TextColumns

_WORDS = "words"


class TextTableEncoder(TableEncoder):
    """Tokenizes a table's one or two columns of text, which are its only features."""

    def __init__(self, schema: Schema, text: TextColumns) -> None:
        super().__init__(schema)
        self.text = text

    @override
    def with_schema(self, schema: Schema) -> "TextTableEncoder":
        return TextTableEncoder(schema, self.text)

    @override
    def to_json(self) -> dict[str, Any]:
        columns = self.schema.to_json()
        label = {key: columns.pop(key) for key in ("label", "label_is_whole")}
        return columns | {"text": self.text.to_json()} | label

    @override
    def sidecars(self) -> Mapping[str, str]:
        files = {TOKENIZER_FILE: self.text.tokenizer_json}
        if vocabulary := self.text.tokenizer.vocabulary_file():
            files["vocab.txt"] = vocabulary
        return files

    @override
    def encode(self, inputs: Any) -> Any:
        """Tokenizes texts, pairs, or a table or dict with the columns. Tokens pass as they are."""
        if isinstance(inputs, Mapping) and TOKEN_KEYS[0] in inputs:
            return inputs
        columns, text = self._columns(inputs), self.text
        encoded = text.encoded(columns, Findings())
        if cut := int((encoded.lengths > text.length).sum()):
            warn(f"{cut:,} of the {len(encoded.lengths):,} texts are cut to {text.length} tokens.")
        return encoded.features | _words_of(text, columns)

    @override
    def encode_files(self, read: multi_file.Reader, data: PredictionData) -> Iterator[Batch]:
        """Tokenizes a table's text, or a file that has one text a line."""
        text = self.text
        is_a_table = data.settings.data_format or data.settings.column_names
        if len(text.names) == 1 and not is_a_table:
            read = sentences.with_plain_text_fallback(read, text.names[0])
        tables = raw_rows.opened(read, data, text.names)
        for table in tables:
            if isinstance(table, sentences.Conll):
                table.rename_text_column(text.names[0])
        converter = Converter(tables, self.schema.without_labels(), data.settings)
        for chunk in converter.chunks(data.findings, data.name, [*text.names, *data.keep]):
            places = raw_rows.identities(chunk, data)
            for start in range(0, len(chunk.places), data.batch_size):
                rows = slice(start, start + data.batch_size)
                columns = {name: chunk.columns[name][rows] for name in text.names}
                encoded = text.encoded(columns, data.findings).features | _words_of(text, columns)
                identities = {name: values[rows] for name, values in places.items()}
                yield Batch(encoded, identities | self.identities(encoded))

    @override
    def decode(self, encoded: Any, outputs: Arrays) -> Arrays:
        """Cuts the outputs of each text to its words, and names the classes of a list of labels."""
        if self.text.is_by_word and _WORDS not in encoded:
            return outputs  # A caller's own tokens have no words to go by.
        return _in_words(self.text, encoded, outputs)

    @override
    def identities(self, encoded: Any) -> Arrays:
        if self.text.is_by_word and _WORDS in encoded:
            return {_WORDS: encoded[_WORDS]}
        return {}

    def _columns(self, inputs: Any) -> dict[str, pa.Array]:
        """Returns a caller's input as a column for each text, and refuses any other form."""
        names = self.text.names
        values = self._values_by_text(inputs)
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

    def _values_by_text(self, inputs: Any) -> list[Any]:
        """Returns the caller's values for each column of text, in the columns' order."""
        names = self.text.names
        if isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], Mapping):
            inputs = {key: [row.get(key) for row in inputs] for key in inputs[0]}
        if typed.is_table(inputs):
            inputs = typed.InMemory(inputs).columns
        if isinstance(inputs, Mapping):
            found = [selection.find(each, map(str, inputs)) for each in names]
            if not all(found):
                raise UsageError(
                    f"The model takes {listing(names)}. The input has {listing(inputs)}."
                )
            return [inputs[str(each)] for each in found]
        if len(names) == 2:
            rows = _rows(inputs)
            if not all(map(_is_pair, rows)):
                raise UsageError(
                    f"The model takes pairs of {listing(names)}, as in [(one, other)]."
                )
            return [[row[index] for row in rows] for index in range(2)]
        if not self.text.is_by_word and any(isinstance(row, tuple) for row in _rows(inputs)):
            raise UsageError(f"The model takes one text, {names[0]!r}, and no pairs.")
        return [inputs]


def _is_pair(row: Any) -> bool:
    return not isinstance(row, str | bytes) and np.ndim(row) > 0 and len(row) == 2


def _rows(values: Any) -> Any:
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise UsageError("The input is a single value. Give one row per example, as in [text].")
    return values.tolist() if isinstance(values, np.ndarray) else values


def _in_words(
    text: TextColumns, inputs: Mapping[str, Any], outputs: Mapping[str, Array]
) -> dict[str, Array]:
    """Returns the outputs with the classes' names, and each text's cut to its words."""
    found, ids = dict(outputs), outputs.get("class_ids")
    names = np.array(text.label.classes if text.label and text.label.classes else [], object)
    if text.is_by_word:
        counts = (inputs[WORD_STARTS_KEY] > 0).sum(axis=1)
        if ids is not None and ids.max(initial=0) < len(names):
            found["classes"] = names[ids]
        for name, values in found.items():
            if values.shape[1:2] == (text.length,):
                found[name] = _ragged(x[:count] for x, count in zip(values, counts, strict=True))
    elif ids is not None and len(names) > 0 and ids.shape[1:] == names.shape:
        found["classes"] = _ragged(names[row > 0] for row in ids)
    return found


def _words_of(text: TextColumns, columns: Mapping[str, pa.Array]) -> dict[str, Array]:
    return {_WORDS: _ragged(words.words_in(columns[text.names[0]]))} if text.is_by_word else {}


def _ragged(rows: Any) -> Array:
    """Returns an array with a list or an array in each place. Text comes as lists."""
    return np.fromiter((list(x) if np.asarray(x).dtype.kind == "O" else x for x in rows), object)
