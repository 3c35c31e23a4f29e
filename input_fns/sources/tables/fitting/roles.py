"""Gives a table's columns the roles that the settings state."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import flag
from input_fns.base import selection
from input_fns.base.settings import Settings
from input_fns.sources.tables.schema import Cross

_USUAL_LABELS = ("label", "target")
_MOST = {
    "id_columns": 2**31 - 1,
    "list_columns": 2**31 - 1,
    "crosses": 2**31 - 1,
    "bucket_columns": 10_000,
}
_SIZED = re.compile(r"(.+?)\s*:\s*(-?[\d_]+(?:e\d)?)", re.ASCII)


@dataclasses.dataclass(frozen=True)
class Roles:
    """What each column is for, by the table's own spelling of its name."""

    features: list[str]
    labels: list[str]
    weight: str | None
    categorical: list[str]
    ids: dict[str, int | None]
    """Each with the number of rows to hash into, or None for a vocabulary."""
    lists: dict[str, int | None]
    """Like `ids`, for columns with several ids in a cell."""
    buckets: dict[str, int | None]
    """Each with its number of buckets, if that is stated."""
    crosses: list[Cross]


def expected_names(settings: Settings) -> list[str]:
    """Returns names by which to know the header."""
    stated = settings.label_column
    return [stated, *split_commas(stated)] if stated else list(_USUAL_LABELS)


def assign(names: Sequence[str], settings: Settings, source: str) -> Roles:
    """Returns the roles of the columns of these names, and refuses settings that conflict."""
    labels = []
    stated = settings.label_column
    if stated and not selection.find(stated, names):  # It is no column, so it may list several.
        for each in split_commas(stated):
            label = selection.require(each, names, "--label-column", source)
            if label not in labels:
                labels.append(label)
        settings = dataclasses.replace(settings, label_column=labels[0] if labels else stated)
    chosen = selection.select(names, settings, source, _USUAL_LABELS)
    if not labels and chosen.label:
        labels = [chosen.label]
    features = [name for name in chosen.features if name not in labels]
    if not features:
        raise UsageError(f"{source} has no feature left to learn from.")

    def feature(name: str, setting: str) -> str:
        found = selection.require(name.strip(), names, flag(setting), source)
        if found not in features:
            raise UsageError(
                f"{flag(setting)} names {found!r}, which is a label, a weight or left out. "
                "It takes only features."
            )
        return found

    def sized(setting: str) -> list[tuple[str, int | None]]:
        return [_sized(entry, setting, names) for entry in getattr(settings, setting) or ()]

    kinds = {
        setting: {feature(name, setting): size for name, size in sized(setting)}
        for setting in ("id_columns", "list_columns", "bucket_columns")
    }
    kinds["categorical_columns"] = dict.fromkeys(
        selection.require(each, names, "--categorical-columns", source)
        for each in settings.categorical_columns or ()
    )
    for one, other in itertools.combinations(kinds, 2):
        if both := kinds[one].keys() & kinds[other].keys():
            raise UsageError(f"{flag(one)} and {flag(other)} both name {min(both)!r}. Choose one.")
    crosses = [
        Cross([feature(x, "crosses") for x in entry.split("+")], size)
        for entry, size in sized("crosses")
    ]
    ids, lists, buckets, categorical = kinds.values()
    for cross in crosses:
        if len(set(cross.columns)) < 2 or any(name in lists for name in cross.columns):
            raise UsageError(
                f"--crosses cannot cross {'+'.join(cross.columns)!r}. Join two or more columns "
                "that are not lists, as in town+job."
            )
    return Roles(features, labels, chosen.weight, list(categorical), ids, lists, buckets, crosses)


def _sized(entry: str, setting: str, names: Sequence[str]) -> tuple[str, int | None]:
    """Splits `NAME:N`, unless that is a column's own name."""
    match = _SIZED.fullmatch(entry)
    if not match or selection.find(entry, names):
        return entry, None
    size = float(match[2].replace("_", "") or 0)
    if not 2 <= size <= _MOST[setting]:
        raise UsageError(
            f"{flag(setting)}: the number in {entry!r} must be from 2 to {_MOST[setting]:,}."
        )
    return match[1], int(size)
