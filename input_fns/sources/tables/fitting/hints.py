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
    if not column.has_fractions and (column.has_leading_zeros or _ID_NAME.search(name)):
        warn(
            f"The column {name!r} of {source} looks like an id, and is scaled as a quantity. "
            "Name it in --id-columns, --categorical-columns or --ignore-features."
        )


def warn_if_labels_too_close(name: str, extremes: Sequence[PlacedLabel], source: str) -> None:
    lowest, highest = (each.label for each in extremes)
    if max(-lowest, highest) > 100_000 * (highest - lowest + 1):
        warn(
            f"The labels in {name!r} of {source} lie too close together for float32, in which "
            f"the model computes. Subtract {lowest:,} from them."
        )


def looks_like_lists(values: list[str]) -> bool:
    """Prose and addresses have commas too, but their parts seldom come back in other company."""
    if any(re.fullmatch(r"\[.*[, ].*\]", value) for value in values):
        return True
    for separator in "|;,":
        joined = [value.split(separator) for value in values if separator in value]
        first, later = (
            {x.strip() for each in joined for x in each[part]}
            for part in (slice(1), slice(1, None))
        )
        if 20 * len(joined) >= len(values) > 0 and (
            separator == "|" or 4 * len(first & later) > len(first)
        ):
            return True
    return False


def warn_of_unread_columns(tables: Sequence[Table], ignored: Sequence[str]) -> None:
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
