"""Warns of columns that are probably not what they are read as."""

import re
from collections.abc import Sequence

from estimator_kit.contract.labels import PlacedLabel
from estimator_kit.contract.wording import listing
from input_fns.base import selection
from input_fns.base.findings import warn
from input_fns.sources.tables.fitting.survey import Column
from input_fns.sources.tables.readers.table import Table

_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(u?id|key|code|sku|zip(code)?|postcode|hash)|(user|item|movie)id)$|[a-z]I[dD]$"
)


def warn_if_id_like(name: str, column: Column, source: str) -> None:
    """Warns of whole numbers whose name or leading zeros suggest an id or a code."""
    if not column.has_fractions and (column.has_leading_zeros or _ID_NAME.search(name)):
        warn(
            f"The column {name!r} of {source} looks like an id, and is scaled as a quantity. "
            "Name it in --id-columns, --categorical-columns or --ignore-features."
        )


def warn_if_labels_too_close(name: str, extremes: Sequence[PlacedLabel], source: str) -> None:
    """Warns of labels whose range is tiny beside their size, such as dates."""
    lowest, highest = (each.label for each in extremes)
    if max(-lowest, highest) > 100_000 * (highest - lowest + 1):
        warn(
            f"The labels in {name!r} of {source} lie too close together for float32, in which "
            f"the model computes. Subtract {lowest:,} from them."
        )


def looks_like_lists(values: list[str]) -> bool:
    """Returns whether a column's values are in brackets, or are items joined by a separator."""
    if any(re.fullmatch(r"\[.*[, ].*\]", value) for value in values):
        return True
    return any(_are_joined_by(separator, values) for separator in "|;,")


def _are_joined_by(separator: str, values: list[str]) -> bool:
    lists = [value.split(separator) for value in values if separator in value]
    if not lists or 20 * len(lists) < len(values):
        return False
    if separator == "|":
        return True
    # Prose and addresses have commas too, but their first parts seldom come back further on.
    first = {items[0].strip() for items in lists}
    later = {item.strip() for items in lists for item in items[1:]}
    return 4 * len(first & later) > len(first)


def warn_of_unread_columns(tables: Sequence[Table], ignored: Sequence[str]) -> None:
    """Warns of columns without a name, and of those that only later files have."""
    first, *others = tables
    for position in first.unnamed_columns():
        warn(f"Leaving out column {position} of {first.path}, which has no name.")
    seen = set(map(selection.folded, (*first.names, *ignored)))
    for table in others:
        if extra := [name for name in table.names if selection.folded(name) not in seen]:
            seen.update(map(selection.folded, extra))
            warn(
                f"Leaving out {listing(extra)} of {table.path}, as {first.path} has no such "
                "column. Give every file the same columns."
            )
