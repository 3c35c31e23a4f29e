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
    features: list[str]
    labels: list[str]
    weight: str | None
    categorical: list[str]
    ids: dict[str, int | None]
    """With the size to hash into, if any. So are the lists."""
    lists: dict[str, int | None]
    buckets: dict[str, int | None]
    crosses: list[Cross]


def expected_names(settings: Settings) -> list[str]:
    """Returns names by which to know the header."""
    stated = settings.label_column
    return [stated, *split_commas(stated)] if stated else list(_USUAL_LABELS)


def assign(names: Sequence[str], settings: Settings, source: str) -> Roles:
    labels = []
    if (stated := settings.label_column) and not selection.find(stated, names):
        labels = [
            selection.require(x, names, "--label-column", source) for x in split_commas(stated)
        ]
        labels = list(dict.fromkeys(labels))
        settings = dataclasses.replace(settings, label_column=next(iter(labels), stated))
    chosen = selection.select(names, settings, source, _USUAL_LABELS)
    labels = labels or list(filter(None, [chosen.label]))
    features = [name for name in chosen.features if name not in labels]
    if not features:
        raise UsageError(f"{source} has no feature left to learn from.")

    def feature(name: str, setting: str) -> str:
        if (found := selection.require(name.strip(), names, flag(setting), source)) not in features:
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
    for cross in crosses:
        if len(set(cross.columns)) < 2 or not kinds["list_columns"].keys().isdisjoint(
            cross.columns
        ):
            raise UsageError(
                f"--crosses cannot cross {'+'.join(cross.columns)!r}. Join two or more columns "
                "that are not lists, as in town+job."
            )
    ids, lists, buckets, categorical = kinds.values()
    return Roles(features, labels, chosen.weight, list(categorical), ids, lists, buckets, crosses)


def _sized(entry: str, setting: str, names: Sequence[str]) -> tuple[str, int | None]:
    """Splits `NAME:N`, unless that is a column's own name."""
    if selection.find(entry, names) or not (match := _SIZED.fullmatch(entry)):
        return entry, None
    size = float(match[2].replace("_", "") or 0)
    if not 2 <= size <= _MOST[setting]:
        raise UsageError(
            f"{flag(setting)}: the number in {entry!r} must be from 2 to {_MOST[setting]:,}."
        )
    return match[1], int(size)
