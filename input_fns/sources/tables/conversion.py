"""Turns a table's rows into arrays, a chunk at a time."""

import collections
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from estimator_kit.contract import listing
from input_fns.base import selection
from input_fns.base.findings import BadRecord, Findings, with_progress
from input_fns.base.settings import Settings
from input_fns.base.stores import Array
from input_fns.sources.tables import fitting, numerals
from input_fns.sources.tables.columns import Schema
from input_fns.sources.tables.reader import Row, Table

_CHUNK_CELLS = 1 << 16


class Chunk(NamedTuple):
    lines: Array
    numbers: Array
    ids: Array
    labels: Array
    weights: Array
    cells: Array
    """The columns that were asked for as they are."""


class Converter:
    def __init__(
        self,
        table: Table,
        schema: Schema,
        classes: list[str] | None,
        settings: Settings,
        verbatim: Sequence[str] = (),
    ) -> None:
        self._table, self._schema, self._classes = table, schema, classes
        self.label, self.weight = (
            name if name and selection.find(name, table.names) else None
            for name in (schema.label, schema.weight)
        )
        names = [*schema.features, *filter(None, (self.label, self.weight))]
        self._positions = dict(zip(names, fitting.positions(table, names), strict=True))
        self._verbatim = fitting.positions(table, verbatim)
        self._ids = [_numbering(column.values) for column in schema.categorical]
        self._class_ids = _numbering(classes or [])
        numeric = [each.name for each in schema.numeric]
        numeric += filter(None, (None if classes else self.label, self.weight))
        sample = itertools.chain(*fitting.sampled(table, numeric).values())
        self.mark = settings.decimal_mark or numerals.mark_shown_by(sample)
        self.unknown = collections.Counter[str]()

    def chunks(self, findings: Findings, limit: float, usual_mark: str | None) -> Iterator[Chunk]:
        """Yields up to `limit` good rows."""
        self._numbers = numerals.NumberReader(self.mark or usual_mark, self._table.delimiter)
        rows = iter(with_progress(self._table.rows(findings.bad), self._table.path))
        size = max(64, _CHUNK_CELLS // len(self._table.header.cells))
        while limit > 0 and (chunk := list(itertools.islice(rows, int(min(size, limit))))):
            problems: dict[int, str] = {}
            converted = self._convert(chunk, problems)
            for index, problem in sorted(problems.items()):
                findings.bad(self._table.place(chunk[index].line), problem)
            limit -= len(chunk) - len(problems)
            yield Chunk(*(np.delete(each, list(problems), axis=0) for each in converted))

    def _convert(self, rows: list[Row], problems: dict[int, str]) -> Chunk:
        columns = list(zip(*(row.cells for row in rows), strict=False))
        cells = {name: columns[position] for name, position in self._positions.items()}

        def numbers(name: str) -> Array:
            values = self._numbers.read_plain(cells[name])
            return self._read_each(cells[name], name, rows, problems) if values is None else values

        def refuse(wrong: Array, name: str, problem: str) -> None:
            for index in np.flatnonzero(wrong).tolist():
                problems.setdefault(index, problem.replace("%r", repr(cells[name][index][:60]), 1))

        labels = weights = np.ones(len(rows))
        if self.label and self._classes:
            labels = _looked_up(cells[self.label], self._class_ids)
            missing = np.array([fitting.is_missing_label(cell) for cell in cells[self.label]])
            refuse(missing & (labels < 0), self.label, "the label is missing.")
            known = listing(self._classes)
            refuse(labels < 0, self.label, f"the label %r is not among the classes {known}.")
        elif self.label:
            labels = numbers(self.label)
            refuse(np.isnan(labels), self.label, "the label is missing.")
            if self._schema.label_is_whole:
                refuse(labels % 1 != 0, self.label, "the label %r is not a whole number.")
        if self.weight:
            weights = numbers(self.weight)
            refuse(~(weights >= 0), self.weight, "the weight is %r. Weights are 0 or more.")
        ids = [
            _looked_up(cells[column.name], numbering)
            for column, numbering in zip(self._schema.categorical, self._ids, strict=True)
        ]
        for column, found in zip(self._schema.categorical, ids, strict=True):
            self.unknown[column.name] += int((found < 0).sum())
        return Chunk(
            np.array([row.line for row in rows]),
            np.reshape([numbers(each.name) for each in self._schema.numeric], (-1, len(rows))).T,
            np.reshape(ids, (-1, len(rows))).T,
            labels,
            weights,
            np.array([columns[each] for each in self._verbatim], object).reshape(-1, len(rows)).T,
        )

    def _read_each(
        self, cells: tuple[str, ...], name: str, rows: list[Row], problems: dict[int, str]
    ) -> Array:
        values = np.full(len(cells), math.nan)
        for index, cell in enumerate(cells):
            try:
                values[index] = self._numbers.read(cell, name, self._table.place(rows[index].line))
            except BadRecord as problem:
                problems.setdefault(index, str(problem))
        return values


def _numbering(values: list[str]) -> dict[str, int]:
    return {value: number for number, value in enumerate(values)}


def _looked_up(cells: tuple[str, ...], numbering: dict[str, int]) -> Array:
    return np.array([numbering.get(cell.strip(), -1) for cell in cells])
