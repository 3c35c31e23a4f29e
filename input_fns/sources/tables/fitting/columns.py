"""Learns from a training table which columns are numbers, and the values of the others."""

from collections.abc import Mapping, Sequence

from estimator_kit.contract.errors import UsageError
from input_fns.base import data_source, vocabulary
from input_fns.base.findings import warn
from input_fns.base.settings import Settings
from input_fns.reading import files
from input_fns.sources.tables import numerals
from input_fns.sources.tables.fitting import hints, survey
from input_fns.sources.tables.fitting.roles import Roles
from input_fns.sources.tables.readers.table import Table
from input_fns.sources.tables.schema import Categorical, Date, Ids, Label, Numeric, Schema, Vector

_DEFAULT_VOCABULARY, _DEFAULT_IDS, _DEFAULT_LONGEST_LIST = 1000, 2_000_000, 64
_DEFAULT_LONGEST_VECTOR = 1024
_MAX_CLASSES = 100_000
_LEAST_ROWS_TO_SPOT_IDS = 20
# These stand for a missing number, but among labels they are more likely to name a class.
_LIKELY_CLASSES = ("none", "-", ".")


def is_missing_label(cell: str) -> bool:
    """Returns whether a text label is one of the spellings of a missing value."""
    spelled = cell.strip().lower()
    return spelled in numerals.MISSING and spelled not in _LIKELY_CLASSES


def fit(
    tables: Sequence[Table], paths: Sequence[str], roles: Roles, settings: Settings, source: str
) -> Schema:
    """Surveys the tables and returns their schema, whose numbers are yet to be measured."""
    size = settings.vocabulary_size or _DEFAULT_VOCABULARY
    most_ids = settings.vocabulary_size or _DEFAULT_IDS
    hash_sizes = roles.ids | roles.lists
    ids = {
        name: survey.IdColumn(
            None if hashed else most_ids,
            survey.separator_of(tables, name, source) if name in roles.lists else None,
        )
        for name, hashed in hash_sizes.items()
    }
    columns = {
        name: survey.Column(size, is_text=name in roles.categorical, is_label=name in roles.labels)
        for name in (*roles.features, *roles.labels)
        if name not in ids
    }
    limit = _rows_to_survey(paths, settings)
    rows = _survey(tables, {**columns, **ids}, roles, limit, source)
    # A column that began as numbers and turned out to be text has its values yet to be counted.
    uncounted = {
        name: survey.Column(size, is_text=True)
        for name, column in columns.items()
        if not column.is_counted
        and not (column.is_numeric or column.holds_dates or column.holds_vectors)
    }
    _survey(tables, uncounted, roles, limit, source)
    columns |= uncounted

    labels = [
        _label(name, columns.pop(name), name in roles.categorical, source) for name in roles.labels
    ]
    named = {*roles.buckets, *(name for cross in roles.crosses for name in cross.columns)}
    vectors = [
        _vector(name, columns.pop(name), settings, source)
        for name, column in list(columns.items())
        if column.holds_vectors and name not in named
    ]
    numeric, categorical = _features(columns, roles, size, rows, source)
    if roles.features and not (numeric or vectors or categorical or ids):
        raise UsageError(f"{source} has no feature left to learn from.")
    fitted = [
        _ids(name, column, hash_sizes[name], most_ids, settings, source)
        for name, column in ids.items()
    ]
    return Schema(
        numeric,
        categorical,
        labels,
        roles.weight,
        ids=fitted,
        crosses=roles.crosses,
        vectors=vectors,
    )


def _survey(
    tables: Sequence[Table],
    columns: Mapping[str, survey.Column | survey.IdColumn],
    roles: Roles,
    limit: int | None,
    source: str,
) -> int:
    """Surveys the columns, and returns the number of rows.

    Of a split table, the labels are surveyed on both sides, as a rare class may fall on either.
    """
    if tables[0].whole is not tables[0]:
        labels = {name: x for name, x in columns.items() if name in roles.labels}
        survey.run([table.whole for table in tables], labels, None, source)
        columns = {name: x for name, x in columns.items() if name not in labels}
    return survey.run(tables, columns, limit, source)


def _rows_to_survey(paths: Sequence[str], settings: Settings) -> int | None:
    """Returns `--limit` for a large table, and otherwise None for all rows.

    A trial on a table that is sorted by class should still know every class.
    """
    if settings.limit and sum(map(files.size, paths)) > data_source.MAX_CHECKED_BYTES // 8:
        return settings.limit
    return None


def _features(
    columns: Mapping[str, survey.Column], roles: Roles, size: int, rows: int, source: str
) -> tuple[list[Numeric], list[Categorical]]:
    """Sorts the columns into numbers and categories, and leaves out those that are neither."""
    numeric: list[Numeric] = []
    categorical = []
    needed = {*roles.categorical, *(name for cross in roles.crosses for name in cross.columns)}
    for name, column in columns.items():
        if column.holds_vectors:
            raise UsageError(
                f"The column {name!r} of {source} holds lists of numbers. Leave it out of "
                "--bucket-columns and --crosses."
            )
        is_quantity = column.is_numeric or column.holds_dates
        if name in roles.buckets and (column.holds_lists or not is_quantity):
            raise UsageError(
                f"--bucket-columns takes numbers, and {name!r} in {source} holds none."
            )
        if column.holds_lists:
            problem = f"The column {name!r} of {source} holds lists. Name it in --list-columns"
            if name in needed:
                raise UsageError(f"{problem} alone.")
            warn(f"{problem}, or it is left out.")
        elif column.holds_dates:
            numeric.append(Date(name))
        elif column.is_numeric:
            hints.warn_if_id_like(name, column, source)
            numeric.append(Numeric(name))
        else:
            # A column that the user named is kept, however many values it has.
            values = _categories(name, column.counts, size, 0 if name in needed else rows, source)
            if values:
                categorical.append(Categorical(name, values))
    return numeric, categorical


def _vector(name: str, column: survey.Column, settings: Settings, source: str) -> Vector:
    """Returns a column of lists of numbers, which are padded if they differ in length."""
    lengths = sorted(length for length in column.vectors.lengths if length)
    if len(lengths) == 1:
        return Vector(name, lengths[0], is_padded=False)
    size = settings.sequence_length or min(lengths[-1], _DEFAULT_LONGEST_VECTOR)
    if not settings.sequence_length:
        warn(
            f"The lists in {name!r} of {source} have from {lengths[0]:,} to {lengths[-1]:,} "
            f"numbers, and are padded to {size:,}. --sequence-length={size} confirms that."
        )
    return Vector(name, size, is_padded=True)


def _label(name: str, column: survey.Column, is_literal: bool, source: str) -> Label:
    """Returns the label, with its sorted classes if it is text.

    With `is_literal` no spelling stands for a missing value, so that NA can be North America.
    """
    if column.holds_lists:
        raise UsageError(f"The label {name!r} of {source} holds lists. Give each label a column.")
    if column.is_numeric:
        return Label(name, None, False)
    if len(column.counts) > _MAX_CLASSES:
        raise UsageError(
            f"The label {name!r} of {source} has over {_MAX_CLASSES:,} values. "
            "Check --label-column."
        )
    column.counts.unify_spellings()
    values = column.counts.most_common(_MAX_CLASSES)
    vocabulary.warn_of_spellings(values[:_DEFAULT_VOCABULARY], f"the column {name!r} of {source}")
    classes = [value for value in values if value and (is_literal or not is_missing_label(value))]
    return Label(name, sorted(classes), True)


def _categories(name: str, counts: survey.Counts, size: int, rows: int, source: str) -> list[str]:
    """Returns the `size` most common values, or none if nearly each of `rows` has its own."""
    counts.unify_spellings()
    values = counts.most_common(size)
    if hints.looks_like_lists(values):
        warn(
            f"The column {name!r} of {source} looks like lists, and each whole cell counts as one "
            "value. Name it in --list-columns."
        )
    _, occurrences = counts.totals()
    singletons = (occurrences == 1).sum()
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
    """Returns a column of ids: hashed into `hashed` rows, or else with its `most` common values."""
    length = 1
    if column.separator:
        length = settings.sequence_length or min(column.longest, _DEFAULT_LONGEST_LIST)
    others = column.other_separators
    if hashed:
        return Ids(name, hashed, None, column.separator, length, column.needs_text, others)
    if len(column.counts) > most:
        warn(
            f"The column {name!r} of {source} has over {most:,} ids, so the rarer ones count as "
            f"unknown. Hash them, as in {name}:{most}, or raise --vocabulary-size."
        )
    values = column.counts.most_common(most)
    return Ids(name, len(values) + 1, values, column.separator, length, other_separators=others)
