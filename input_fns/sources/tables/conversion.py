"""Turns a table's rows into arrays, a block at a time."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base import selection
from input_fns.base.findings import Findings, warn
from input_fns.base.settings import Settings
from input_fns.base.stores import Array
from input_fns.sources.tables import cells
from input_fns.sources.tables.decimals import NumberReader, Refuse
from input_fns.sources.tables.fitting.columns import is_missing_label
from input_fns.sources.tables.parsing import vectors
from input_fns.sources.tables.parsing.dates import DateReader
from input_fns.sources.tables.readers.table import Block, Table, blocks_of
from input_fns.sources.tables.schema import Date, Label, Schema
from input_fns.sources.tables.vocabularies import IdVocabulary, Vocabulary


class Chunk(NamedTuple):
    """The good rows of a block, converted."""

    table: Table
    places: Array
    """Each row's line or number in its table."""
    numbers: Array
    """A column for each of the schema's numeric ones, then the vectors. NaN is missing."""
    ids: Mapping[str, Array]
    """The ids of each categorical column, and of each column of ids."""
    labels: Array
    weights: Array
    columns: Mapping[str, pa.Array]
    """As the table has them."""


class Converter:
    """Converts the rows of a table's files as a schema says, and counts them."""

    def __init__(self, tables: Sequence[Table], schema: Schema, settings: Settings) -> None:
        """The tables may lack the labels, or the weight."""
        self._tables, self._schema, self._limit = tables, schema, settings.limit or math.inf
        self.labels = schema.labels if have_columns(tables, [x.name for x in schema.labels]) else []
        self.weight = (
            schema.weight if schema.weight and have_columns(tables, [schema.weight]) else None
        )
        self._names = [*schema.features, *(x.name for x in self.labels)]
        if self.weight:
            self._names.append(self.weight)
        self._classes = {
            x.name: Vocabulary(x.classes) for x in self.labels if x.classes is not None
        }
        self._lists = {x.name: IdVocabulary(x) for x in schema.ids}
        categories = {x.name: Vocabulary(x.values) for x in schema.categorical}
        self._vocabularies = categories | self._lists
        self.dates = DateReader(tables, schema.dates, settings.date_order)
        others = {*self._vocabularies, *self._classes, *self.dates.orders}
        others.update(x.name for x in schema.vectors)
        numeric = [x for x in self._names if x not in others]
        self.numbers = NumberReader(tables, numeric, settings.decimal_mark, schema.decimal_marks)
        for table in tables:
            table.treat_absent_as_missing(schema.features)
            table.own_names(self._names)
        self.count = 0

    def chunks(
        self,
        findings: Findings,
        source: str,
        also: Sequence[str] = (),
        check: Callable[[Block], dict[int, str]] = lambda block: {},
    ) -> Iterator[Chunk]:
        """Yields the good rows, up to the limit, and reports the bad ones to `findings`.

        It reads the columns in `also` too. `check` returns what is wrong with any row of those.
        """
        for table, block in blocks_of(self._tables, [*self._names, *also], f"Reading {source}"):
            problems = check(block)
            numbers, labels, weights = self._checked(table, block, problems, findings)
            good = np.delete(np.arange(len(block.places)), list(problems))
            end = math.inf  # The place of the last row within the limit, once that is reached.
            if len(good) >= self._limit - self.count:
                good = good[: int(self._limit - self.count)]
                end = block.places[good[-1]]
            refused = [(block.places[row], problem) for row, problem in problems.items()]
            for place, problem in sorted([*block.bad, *refused]):
                if place < end:
                    findings.bad(table.place(place), problem)
            columns = block.columns
            if len(good) < len(block.places):
                columns = {name: column.take(good) for name, column in columns.items()}
                numbers, labels, weights = numbers[good], labels[good], weights[good]
            if len(good):
                ids = {name: each.ids(columns[name]) for name, each in self._vocabularies.items()}
                self.count += len(good)
                yield Chunk(table, block.places[good], numbers, ids, labels, weights, columns)
            if end < math.inf:
                break
        for name, each in self._lists.items():
            findings.note_truncated(name, each.truncated, each.longest)

    def warn_of_unknown(self, source: str) -> None:
        """Warns of each column that had values outside the training vocabulary."""
        for name, each in self._vocabularies.items():
            if each.unknown and each.values:
                warn(
                    f"In {each.unknown:,} of the {self.count:,} rows of {source}, "
                    f"{name!r} has {each.complaint()}"
                )

    def _checked(
        self, table: Table, block: Block, problems: dict[int, str], findings: Findings
    ) -> tuple[Array, Array, Array]:
        """Returns the numbers, labels and weights, and notes the first problem of each bad row."""

        def refuse(name: str, wrong: Array, problem: str) -> None:
            texts = cells.as_text(block.columns[name]) if wrong.any() else pa.array([])
            for row in np.flatnonzero(wrong).tolist():
                problems.setdefault(row, problem.replace("%r", repr(texts[row].as_py()[:60]), 1))

        def numbers(name: str, is_date: bool = False) -> Array:
            column, refuse_here = block.columns[name], functools.partial(refuse, name)
            reader = self.dates if is_date else self.numbers
            return reader.read(table, name, column, block.places, refuse_here)

        count = len(block.places)
        labels = np.empty((count, len(self.labels)))
        for index, label in enumerate(self.labels):
            column, refuse_here = block.columns[label.name], functools.partial(refuse, label.name)
            is_text = label.name in self._classes
            labels[:, index] = (
                self._classes[label.name].ids(column) if is_text else numbers(label.name)
            )
            self._check_label(label, labels[:, index], column, refuse_here)
        weights = numbers(self.weight) if self.weight else np.ones(count)
        if self.weight:
            refuse(self.weight, ~(weights >= 0), "the weight is %r. Weights are 0 or more.")
        matrix = np.empty((count, self._schema.number_count), order="F")
        for index, each in enumerate(self._schema.numeric):
            matrix[:, index] = numbers(each.name, isinstance(each, Date))
        for vector, place in self._schema.vector_places:
            column, refuse_here = block.columns[vector.name], functools.partial(refuse, vector.name)
            matrix[:, place] = vectors.read(vector, column, refuse_here, findings)
        return matrix, labels, weights

    def _check_label(self, label: Label, values: Array, column: pa.Array, refuse: Refuse) -> None:
        which = f"in {label.name!r}, the label" if len(self.labels) > 1 else "the label"
        if label.classes is None:
            refuse(np.isnan(values), f"{which} is missing.")
            refuse(
                (np.floor(values) < values) & label.is_whole, f"{which} %r is not a whole number."
            )
        elif (is_unknown := values < 0).any():
            missing = np.array(list(map(is_missing_label, cells.as_text(column).to_pylist())))
            refuse(is_unknown & missing, f"{which} is missing.")
            refuse(is_unknown, f"{which} %r is not among the classes {listing(label.classes)}.")


def have_columns(tables: Sequence[Table], names: list[str]) -> bool:
    """Whether the tables have these columns. It is an error to have only some."""
    absent = [[name for name in names if not selection.find(name, x.names)] for x in tables]
    if all(each == names for each in absent):
        return False
    for table, lacked in zip(tables, absent, strict=True):
        if lacked:
            raise UsageError(
                f"{table.path} lacks {listing(lacked)}. "
                "Give every file all of the labels and the weight, or none."
            )
    return True
