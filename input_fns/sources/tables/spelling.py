"""Spells a caller's columns as the training table did, for `Predictor` to give to an export."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from input_fns.base import selection
from input_fns.base.findings import Findings, warn
from input_fns.base.stores import Array
from input_fns.sources.tables import cells
from input_fns.sources.tables.decimals import NumberReader, Refuse
from input_fns.sources.tables.parsing import date_cells, vectors
from input_fns.sources.tables.parsing.dates import DateReader
from input_fns.sources.tables.readers import typed
from input_fns.sources.tables.schema import Schema
from input_fns.sources.tables.vocabularies import IdVocabulary, Vocabulary

# The words that `pandas.read_csv` turns into NaN, unless it is told not to.
_LOST_TO_PANDAS = {
    "", "NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NULL", "null", "None", "NaN", "nan"
}  # fmt: skip
_ADVICE = "With pandas, read the file with dtype=str and keep_default_na=False."


def texts(column: pa.Array) -> Array:
    """Returns the cells as trimmed text in NFC."""
    values, indexes = cells.distinct(cells.as_text(column))
    return cells.as_numpy(values)[indexes]


def as_trained(column: pa.Array, ids: Array, values: Sequence[str]) -> Array:
    """Returns the cells, with the known ones in their vocabulary's spelling."""
    if not values:
        return cells.as_numpy(cells.as_text(column))
    return np.where(ids < 0, texts(column), np.array(values, object)[ids])


class Speller:
    """Spells a caller's columns as the training table did, and warns once of each mismatch."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._ids = {x.name: x for x in schema.ids}
        self._precise = {x.name for x in schema.numeric if x.is_precise}
        self._known = {
            x.name: frozenset(x.values or ())
            for kind in (schema.categorical, schema.ids)
            for x in kind
        }
        self._vocabularies = {x.name: Vocabulary(x.values) for x in schema.categorical}
        self._vectors = {x.name: x for x in schema.vectors}
        self._spellers: dict[str, Callable[[str, Any], Any]] = {
            **dict.fromkeys(self._known, self._text),
            **dict.fromkeys(self._vectors, self._vector),
            **{x.name: self._date for x in schema.dates},
        }
        self._id_vocabularies: dict[str, IdVocabulary] = {}
        self._said: set[tuple[str, str]] = set()

    def spelled(self, inputs: Any) -> Any:
        """Returns a table or a dict as a dict of columns. It leaves alone what is not a column."""
        is_table = typed.is_table(inputs)
        if not (is_table or isinstance(inputs, Mapping)):
            return inputs
        is_arrow = is_table and not hasattr(inputs, "iloc")
        given = {} if is_arrow else {str(name): inputs[name] for name in inputs}
        if is_table and not given.keys() >= set(self._schema.features):
            given = typed.InMemory(inputs).columns | given  # A record's fields, or an index.
        for name in self._schema.features:
            found = name if name in given else selection.find(name, given)
            if found is None or not _is_column(given[found]):
                continue
            spell = self._spellers.get(name, self._numbers)
            given[name] = spell(name, given[found])
        return given

    def _numbers(self, name: str, values: Any) -> Any:
        """Returns a numeric column, with any text in it read as training read it."""
        dtype = getattr(values, "dtype", None)
        if name in self._precise and str(dtype).lower() == "float32":
            message = f"The values of {name!r} lie too close together for float32. Give float64."
            self._warn(name, "precision", message)
        if isinstance(dtype, np.dtype) and dtype.kind in "biufM":
            return values
        if isinstance(values, list | tuple) and not any(isinstance(x, str) for x in values):
            return values
        column = cells.column_of(values)
        if pa.types.is_boolean(column.type) or pa.types.is_nested(column.type):
            return values
        table = typed.InMemory(pa.table({name: column}))
        usual = {table.delimiter: next(iter(self._schema.decimal_marks.values()), "point")}
        refuse = _refusal(column, "Give numbers that fit the model's float32.")
        reader = NumberReader([table], [name], None, usual)
        return reader.read(table, name, column, np.arange(len(column)), refuse)

    def _date(self, name: str, values: Any) -> Array:
        """Returns a column of dates as ISO text."""
        column = cells.column_of(values)
        table = typed.InMemory(pa.table({name: column}))
        refuse = _refusal(column, "Give a date, or text such as 2024-01-31.")
        reader = DateReader([table], self._schema.dates, None)
        return date_cells.as_iso(reader.read(table, name, column, np.arange(len(column)), refuse))

    def _vector(self, name: str, values: Any) -> Array:
        """Returns a column of lists of numbers as a matrix."""
        column, findings = cells.column_of(values), Findings()
        refuse = _refusal(column, "Give lists like those in training.")
        matrix = vectors.read(self._vectors[name], column, refuse, findings)
        if findings.truncated:
            self._warn(name, "cut", f"Lists in {name!r} are cut to {matrix.shape[1]:,} numbers.")
        return matrix

    def _text(self, name: str, values: Any) -> Any:
        """Returns a column of categories or ids as text, and warns of unknown values."""
        known = self._known[name]
        is_arrow = isinstance(values, pa.ChunkedArray | pa.Array)
        if not is_arrow and all(isinstance(x, str) and x in known for x in values):
            return values
        column = cells.column_of(values)
        if column.null_count and hasattr(values, "iloc"):
            column = self._without_nulls(name, column)
        if name in self._ids:
            vocabulary, spelled = self._checked_ids(name, column), texts(column)
        else:
            vocabulary = self._vocabularies[name]
            spelled = as_trained(column, vocabulary.ids(column), vocabulary.values)
        if vocabulary.unknown and (name, "unknown") not in self._said:
            self._warn(name, "unknown", f"The column {name!r} has {vocabulary.complaint()}")
        return spelled

    def _checked_ids(self, name: str, column: pa.Array) -> Vocabulary:
        """Warns of ids that their type has changed. Returns the column's vocabulary."""
        if name not in self._id_vocabularies:
            self._id_vocabularies[name] = IdVocabulary(self._ids[name])
        vocabulary = self._id_vocabularies[name]
        vocabulary.check_digits(column)
        vocabulary.check_separator(column)
        if vocabulary.values and (name, "unknown") not in self._said:
            vocabulary.ids(column)  # Only to count the unknown ones.
        is_converted = cells.is_numeric(column.type) or pa.types.is_boolean(column.type)
        if self._ids[name].needs_text and (is_converted or column.null_count):
            self._warn(
                name,
                "text",
                f"In training, {name!r} had ids such as 007, true or NA, which are others unless "
                f"they come as text. {_ADVICE}",
            )
        return vocabulary

    def _without_nulls(self, name: str, column: pa.Array) -> pa.Array:
        """Returns the column with the word that its NaN stood for, where only one can be meant."""
        lost = sorted(_LOST_TO_PANDAS & self._known[name])
        if lost in ([], [""]) or cells.is_list(column.type):
            return column
        filled = cells.as_text(column)
        if not set(lost).isdisjoint(filled.filter(column.is_valid()).unique().to_pylist()):
            return column  # These words have survived, so NaN is something else.
        if len(lost) == 1:
            return pa.array(
                np.where(cells.as_numpy(column.is_null()), lost[0], cells.as_numpy(filled))
            )
        self._warn(
            name,
            "nulls",
            f"The column {name!r} has NaN, which is taken for an empty cell. In training it had "
            f"the values {', '.join(map(repr, lost))}, and pandas reads all of those as NaN. "
            f"{_ADVICE}",
        )
        return column

    def _warn(self, name: str, topic: str, message: str) -> None:
        if (name, topic) not in self._said:
            self._said.add((name, topic))
            warn(message)


def _refusal(column: pa.Array, advice: str) -> Refuse:
    """Returns a function that raises UsageError for the first wrong cell of a caller's column."""

    def refuse(wrong: Array, problem: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            cell = repr(column[row].as_py())[:80]
            cause = problem.partition(" Correct")[0].replace("%r", cell, 1)
            raise UsageError(f"Row {row:,}: {cause} {advice}")

    return refuse


def _is_column(values: Any) -> bool:
    is_listed = isinstance(values, list | tuple | pa.ChunkedArray | pa.Array)
    return (
        (is_listed or getattr(values, "ndim", 0) == 1)
        and not tf.is_tensor(values)
        and len(values) > 0
    )
