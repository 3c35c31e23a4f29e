"""Learns from a training table which columns are numbers, and the values of the others."""

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from estimator_kit.contract import UsageError, listing
from input_fns.base import data_source, selection, vocabulary
from input_fns.base.findings import warn, with_progress
from input_fns.base.settings import Settings
from input_fns.reading import files
from input_fns.sources.tables import numerals
from input_fns.sources.tables.columns import Categorical, Numeric, Schema
from input_fns.sources.tables.reader import Table

USUAL_LABELS = ("label", "target")

_SAMPLED_ROWS, _SAMPLED_CELLS = 10_000, 200_000
_DEFAULT_VOCABULARY = 1000
_MAX_CLASSES = 100_000
_LEAST_ROWS_TO_SPOT_IDS = 20


def positions(table: Table, names: Sequence[str]) -> list[int]:
    exact = {name: index for index, name in enumerate(table.header.cells)}
    found = [name if name in exact else selection.find(name, table.names) for name in names]
    if absent := [name for name, match in zip(names, found, strict=True) if match is None]:
        raise UsageError(
            f"{table.place(table.header.line)}: the header lacks {listing(absent)}, which the "
            f"training data has. It has {listing(table.names)}."
        )
    return [exact[str(name)] for name in found]


def sampled(table: Table, names: Sequence[str]) -> dict[str, list[str]]:
    count = min(_SAMPLED_ROWS, max(100, _SAMPLED_CELLS // max(len(names), 1)))
    rows = list(itertools.islice(table.rows(on_bad=None), count))
    return {
        name: [row.cells[position] for row in rows]
        for name, position in zip(names, positions(table, names), strict=True)
    }


def is_missing_label(cell: str) -> bool:
    return numerals.is_missing(cell) and cell.strip().lower() not in ("none", "-")


def fit(tables: list[Table], settings: Settings, name: str) -> tuple[Schema, list[str] | None]:
    """Returns the schema, whose numbers are yet to be measured, and the classes' names."""
    first = tables[0]
    chosen = selection.select(first.names, settings, first.path, USUAL_LABELS)
    stated = [
        selection.require(each, first.names, "--categorical-columns", first.path)
        for each in settings.categorical_columns or ()
    ]
    typed = chosen.features + ([chosen.label] if chosen.label else [])
    sample = sampled(first, typed)
    textual = [each for each in typed if each in stated or not _is_numeric(sample[each])]
    size = settings.vocabulary_size or _DEFAULT_VOCABULARY
    # A trial on a table that is sorted by class should still know every class.
    is_small = sum(files.size(table.path) for table in tables) <= data_source.MAX_CHECKED_BYTES // 8
    counts, rows = _count_values(tables, textual, None if is_small else settings.limit, name)

    for column in textual:
        _warn_of_spellings(column, vocabulary.most_common(counts[column], size), name)

    categorical = []
    for column in (each for each in textual if each != chosen.label):
        is_id = rows >= _LEAST_ROWS_TO_SPOT_IDS and _singletons(counts[column]) > 0.9 * min(
            rows, vocabulary.LEAST_KEPT
        )
        if is_id and column not in stated:
            warn(f"Leaving out the column {column!r} of {name}: nearly every row has its own text.")
            continue
        if len(counts[column]) > size:
            warn(
                f"The column {column!r} of {name} has over {size:,} values, so the rarer ones "
                "count as unknown. --vocabulary-size keeps more."
            )
        categorical.append(
            Categorical(column, sorted(vocabulary.most_common(counts[column], size)))
        )
    numeric = [Numeric(each) for each in chosen.features if each not in textual]
    if not numeric and not categorical:
        raise UsageError(f"{name} has no feature left to learn from.")
    schema = Schema(numeric, categorical, chosen.label, True, chosen.weight)
    if chosen.label not in counts:
        return dataclasses.replace(schema, label_is_whole=False), None
    is_literal = chosen.label in stated  # So that NA can be North America.
    classes = sorted(
        x for x in counts[chosen.label] if x and (is_literal or not is_missing_label(x))
    )
    if len(classes) > _MAX_CLASSES:
        raise UsageError(
            f"The label {chosen.label!r} of {name} has over {_MAX_CLASSES:,} values. "
            "Check --label-column."
        )
    return schema, classes


def _is_numeric(cells: list[str]) -> bool:
    """More than half are numbers, so that a stray word is an error and not a new category."""
    present = collections.Counter(cell for cell in cells if not numerals.is_missing(cell))
    numbers = sum(count for cell, count in present.items() if numerals.is_number(cell))
    return not present or 2 * numbers > present.total()


def _warn_of_spellings(column: str, values: list[str], source: str) -> None:
    """They are not merged, as `a` and `A` may well be two classes."""
    spellings = collections.defaultdict(list)
    for value in values:
        spellings[selection.folded(value).rstrip(".")].append(value)
    if alike := next((group for group in spellings.values() if len(group) > 1), None):
        warn(
            f"In the column {column!r} of {source}, {listing(alike)} count as different values. "
            "If they are one, spell them alike."
        )


def _singletons(counts: collections.Counter[str]) -> int:
    return sum(count == 1 for count in counts.values())


def _count_values(
    tables: list[Table], names: list[str], limit: int | None, source: str
) -> tuple[dict[str, collections.Counter[str]], int]:
    def cells() -> Iterator[list[str]]:
        for table in tables if names else ():
            wanted = positions(table, names)
            for row in table.rows(on_bad=None):
                yield [row.cells[position].strip() for position in wanted]

    counts = {name: collections.Counter[str]() for name in names}
    rows, remaining = 0, iter(with_progress(itertools.islice(cells(), limit), source))
    while chunk := list(itertools.islice(remaining, 1024)):
        rows += len(chunk)
        for name, values in zip(names, zip(*chunk, strict=True), strict=True):
            vocabulary.count(counts[name], values, _MAX_CLASSES)
    return counts, rows
