"""Learns from a training table which columns are numbers, and the values of the others."""

from collections.abc import Sequence

from estimator_kit.contract.errors import UsageError
from input_fns.base import data_source, vocabulary
from input_fns.base.findings import warn
from input_fns.base.settings import Settings
from input_fns.reading import files
from input_fns.sources.tables import numerals
from input_fns.sources.tables.fitting import hints, survey
from input_fns.sources.tables.fitting.roles import Roles
from input_fns.sources.tables.readers.table import Table
from input_fns.sources.tables.schema import Categorical, Ids, Label, Numeric, Schema

_DEFAULT_VOCABULARY, _DEFAULT_IDS, _DEFAULT_LONGEST_LIST = 1000, 2_000_000, 64
_MAX_CLASSES = 100_000
_LEAST_ROWS_TO_SPOT_IDS = 20


def is_missing_label(cell: str) -> bool:
    return (spelled := cell.strip().lower()) in numerals.MISSING and spelled not in (
        "none",
        "-",
        ".",
    )


def fit(
    tables: Sequence[Table], paths: Sequence[str], roles: Roles, settings: Settings, source: str
) -> Schema:
    """Returns the schema, whose numbers are yet to be measured."""
    size, most_ids = (settings.vocabulary_size or x for x in (_DEFAULT_VOCABULARY, _DEFAULT_IDS))
    sizes = roles.ids | roles.lists
    ids = {
        name: survey.IdColumn(
            None if hashed else most_ids,
            survey.separator_of(tables, name, source) if name in roles.lists else None,
        )
        for name, hashed in sizes.items()
    }
    columns = {
        name: survey.Column(size, is_text=name in roles.categorical)
        for name in (*roles.features, *roles.labels)
        if name not in ids
    }
    # A trial on a table that is sorted by class should still know every class.
    is_large = settings.limit and sum(map(files.size, paths)) > data_source.MAX_CHECKED_BYTES // 8
    limit = settings.limit if is_large else None
    rows = survey.run(tables, {**columns, **ids}, limit, source)
    late = {
        k: survey.Column(size, True)
        for k, x in columns.items()
        if not (x.is_numeric or x.is_counted)
    }
    survey.run(tables, late, limit, source)
    columns |= late

    labels = [
        _label(name, columns.pop(name), name in roles.categorical, source) for name in roles.labels
    ]
    numeric, categorical = [], []
    needed = {*roles.categorical, *(name for cross in roles.crosses for name in cross.columns)}
    for name, column in columns.items():
        if name in roles.buckets and (column.holds_lists or not column.is_numeric):
            raise UsageError(
                f"--bucket-columns takes numbers, and {name!r} in {source} holds none."
            )
        if column.holds_lists:
            problem = f"The column {name!r} of {source} holds lists. Name it in --list-columns"
            if name in needed:
                raise UsageError(f"{problem} alone.")
            warn(f"{problem}, or it is left out.")
        elif column.is_numeric:
            hints.warn_if_id_like(name, column, source)
            numeric.append(Numeric(name))
        elif values := _categories(
            name, column.counts, size, 0 if name in needed else rows, source
        ):
            categorical.append(Categorical(name, values))
    if roles.features and not (numeric or categorical or ids):
        raise UsageError(f"{source} has no feature left to learn from.")
    fitted = [_ids(name, x, sizes[name], most_ids, settings, source) for name, x in ids.items()]
    return Schema(numeric, categorical, labels, roles.weight, ids=fitted, crosses=roles.crosses)


def _label(name: str, column: survey.Column, is_literal: bool, source: str) -> Label:
    """`is_literal` lets NA be North America."""
    if column.holds_lists:
        raise UsageError(f"The label {name!r} of {source} holds lists. Give each label a column.")
    if column.is_numeric:
        return Label(name, None, False)
    if len(column.counts) > _MAX_CLASSES:
        raise UsageError(
            f"The label {name!r} of {source} has over {_MAX_CLASSES:,} values. "
            "Check --label-column."
        )
    values = column.counts.most_common(_MAX_CLASSES)
    vocabulary.warn_of_spellings(values[:_DEFAULT_VOCABULARY], f"the column {name!r} of {source}")
    return Label(
        name, sorted(x for x in values if x and (is_literal or not is_missing_label(x))), True
    )


def _categories(name: str, counts: survey.Counts, size: int, rows: int, source: str) -> list[str]:
    """Returns none if nearly each of the `rows` has its own."""
    values = counts.most_common(size)
    if hints.looks_like_lists(values):
        warn(
            f"The column {name!r} of {source} looks like lists, and each whole cell counts as one "
            "value. Name it in --list-columns."
        )
    singletons = (counts.totals()[1] == 1).sum()
    if rows >= _LEAST_ROWS_TO_SPOT_IDS and singletons > 0.9 * min(rows, vocabulary.LEAST_KEPT):
        warn(
            f"Leaving out the column {name!r} of {source}: nearly every row has its own text. "
            "--id-columns would keep it as an id, and --text-column as prose."
        )
        return []
    vocabulary.warn_of_spellings(values, f"the column {name!r} of {source}")
    if len(counts) > size:
        warn(
            f"The column {name!r} of {source} has over {size:,} values, so the rarer ones count "
            "as unknown. If it is an id, name it in --id-columns. --vocabulary-size keeps more."
        )
    return sorted(values)


def _ids(
    name: str,
    column: survey.IdColumn,
    hashed: int | None,
    most: int,
    settings: Settings,
    source: str,
) -> Ids:
    length = settings.sequence_length or min(column.longest, _DEFAULT_LONGEST_LIST)
    length = length if column.separator else 1
    if hashed:
        return Ids(name, hashed, None, column.separator, length, column.needs_text)
    if len(column.counts) > most:
        warn(
            f"The column {name!r} of {source} has over {most:,} ids, so the rarer ones count as "
            f"unknown. Hash them, as in {name}:{most}, or raise --vocabulary-size."
        )
    values = column.counts.most_common(most)
    return Ids(name, len(values) + 1, values, column.separator, length)
