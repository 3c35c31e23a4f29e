"""A table's columns as they were fitted to the training data. `data.json` keeps them."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from estimator_kit.contract.keys import CROSS_PREFIX, ID_PREFIX

_DEFAULT_CROSS_SIZE = 100_000

CYCLES = {"day": (86_400, 2), "week": (604_800, 3), "year": (31_556_952, 2)}
"""Each cycle's length in seconds, and its number of waves. Three can tell all weekdays apart."""


@dataclasses.dataclass(frozen=True)
class Numeric:
    """A column of numbers, which the model gets standardized, and perhaps in buckets too."""

    name: str
    mean: float = 0.0
    deviation: float = 1.0
    has_missing: bool = False
    is_precise: bool = False
    """Whether its values lie too close for float32, and so are centred as float64."""
    boundaries: list[float] | None = None
    """Where each bucket after the first begins. A missing value has a bucket after them all."""

    @property
    def offset(self) -> float:
        """What is subtracted from each value before it is narrowed to float32."""
        return self.mean if self.is_precise else 0.0


@dataclasses.dataclass(frozen=True)
class Date(Numeric):
    """A column of dates or times. Its numbers are seconds since 1970, in UTC."""

    is_precise: bool = True
    limits: list[float] = dataclasses.field(default_factory=list)
    """The earliest and the latest time that the model gets, however far off a date is."""
    cycles: list[str] = dataclasses.field(default_factory=list)
    """Those of the `CYCLES` in which the model also gets each date's place."""
    order: str | None = None
    """"dmy" or "mdy", if the training data had dates such as 01/02/2024."""

    @property
    def periods(self) -> list[float]:
        """The length in seconds of each wave, whose sine and cosine the model gets."""
        chosen = [CYCLES[name] for name in self.cycles]
        return [length / (wave + 1) for length, waves in chosen for wave in range(waves)]


@dataclasses.dataclass(frozen=True)
class Vector:
    """A column of lists of numbers. The model gets each place of the list standardized."""

    name: str
    size: int
    is_padded: bool
    """Whether the lists may have other lengths, and are then padded with NaN or cut."""
    means: list[float] = dataclasses.field(default_factory=list)
    deviations: list[float] = dataclasses.field(default_factory=list)
    has_missing: bool = False


@dataclasses.dataclass(frozen=True)
class Categorical:
    """A column of a few different texts, which the model gets one-hot."""

    name: str
    values: list[str]


@dataclasses.dataclass(frozen=True)
class Ids:
    """A table's column of ids, or of lists of ids. Each id selects a row of an embedding."""

    name: str
    size: int
    values: list[str] | None
    """Those of the ids from 1 on, or None if they are hashed."""
    separator: str | None = None
    """Set for a list."""
    length: int = 1
    needs_text: bool = False
    """Whether hashed ids, such as `007` or `NA`, would change if read as anything but text."""
    other_separators: str = ""
    """Those that no item had in training, and that can therefore only stand between items."""

    @property
    def separators(self) -> str:
        """What may separate a list's items. A cell is split at the first of these that it has."""
        if self.separator == " ":  # A space may also follow any other.
            return self.other_separators + self.separator
        return (self.separator or "") + self.other_separators


@dataclasses.dataclass(frozen=True)
class Cross:
    """A combination of columns, which gets `most` different ids at most."""

    columns: list[str]
    most: int | None

    @property
    def key(self) -> str:
        """The name of its feature."""
        return CROSS_PREFIX + "+".join(self.columns)


@dataclasses.dataclass(frozen=True)
class Label:
    """A column to predict: of classes if it is text, and otherwise of numbers."""

    name: str
    classes: list[str] | None
    is_whole: bool


_KINDS: dict[str, Callable[..., Any]] = {
    "numeric": lambda **fields: Date(**fields) if "cycles" in fields else Numeric(**fields),
    "vectors": Vector,
    "categorical": Categorical,
    "ids": Ids,
    "crosses": Cross,
    "labels": Label,
}


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns of a table by their roles, with what was learned about each."""

    numeric: list[Numeric]
    categorical: list[Categorical]
    labels: list[Label]
    weight: str | None
    decimal_marks: dict[str, str] = dataclasses.field(default_factory=dict)
    """By delimiter, for a file whose own cells prove nothing."""
    ids: list[Ids] = dataclasses.field(default_factory=list)
    crosses: list[Cross] = dataclasses.field(default_factory=list)
    vectors: list[Vector] = dataclasses.field(default_factory=list)
    column_names: list[str] | None = None
    """Those of `--column-names`, for other files without a header."""

    @classmethod
    def from_json(cls, stored: dict[str, Any], classes: list[str] | None) -> "Schema":
        """Reads what `to_json` returned. `classes` are those of a lone label."""
        fields = dict(stored)
        for key in fields.keys() & _KINDS.keys():
            fields[key] = [_KINDS[key](**column) for column in fields[key]]
        label, is_whole = fields.pop("label"), fields.pop("label_is_whole")
        fields.setdefault("labels", [Label(label, classes, is_whole)] if label else [])
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        """Returns the schema as `data.json` holds it.

        A lone label has fields of its own, and its classes are stored as the data set's.
        """
        fields = dict(vars(self))
        for key in _KINDS:
            fields[key] = [vars(column) for column in fields[key]]
        for key in ("vectors", "column_names"):
            if not fields[key]:
                del fields[key]
        if len(self.labels) <= 1:
            del fields["labels"]
        if len(self.labels) != 1:
            return fields | {"label": None, "label_is_whole": False}
        return fields | {"label": self.labels[0].name, "label_is_whole": self.labels[0].is_whole}

    def without_labels(self) -> "Schema":
        """Returns the schema of the features alone, for data to predict from."""
        return dataclasses.replace(self, labels=[], weight=None)

    @property
    def classes(self) -> list[str] | None:
        """The classes of the label, if there is only one and it is text."""
        return self.labels[0].classes if len(self.labels) == 1 else None

    @property
    def features(self) -> list[str]:
        """The names of the columns that the model learns from."""
        kinds = self.numeric, self.vectors, self.categorical, self.ids
        return [each.name for kind in kinds for each in kind]

    @property
    def dates(self) -> list[Date]:
        """Those of the numeric columns that hold dates."""
        return [column for column in self.numeric if isinstance(column, Date)]

    @property
    def number_count(self) -> int:
        """How many numbers a row has: one for each numeric column, and then the vectors'."""
        return len(self.numeric) + sum(vector.size for vector in self.vectors)

    @property
    def vector_places(self) -> list[tuple[Vector, slice]]:
        """Each vector, and where it is among a row's numbers."""
        places, start = [], len(self.numeric)
        for vector in self.vectors:
            places.append((vector, slice(start, start + vector.size)))
            start += vector.size
        return places

    @property
    def sizes(self) -> dict[str, int]:
        """How many ids each column has, other than a plain number."""
        return (
            {x.name: len(x.boundaries) + 2 for x in self.numeric if x.boundaries is not None}
            | {x.name: len(x.values) + 1 for x in self.categorical}
            | {x.name: x.size for x in self.ids}
        )

    @property
    def id_counts(self) -> dict[str, int]:
        """How many different ids each feature of ids or crosses can hold."""
        sizes, one_hot = self.sizes, {x.name for x in self.categorical}
        counts = {ID_PREFIX + name: size for name, size in sizes.items() if name not in one_hot}
        for cross in self.crosses:
            combinations = math.prod(sizes[name] for name in cross.columns)
            counts[cross.key] = min(combinations, cross.most or _DEFAULT_CROSS_SIZE)
        return counts
