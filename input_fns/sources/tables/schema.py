"""A table's columns as they were fitted to the training data. `data.json` keeps them."""

import dataclasses
import math
from typing import Any

from estimator_kit.contract.keys import CROSS_PREFIX, ID_PREFIX

_DEFAULT_CROSS_SIZE = 100_000


@dataclasses.dataclass(frozen=True)
class Numeric:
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
        return self.mean if self.is_precise else 0.0


@dataclasses.dataclass(frozen=True)
class Categorical:
    name: str
    values: list[str]


@dataclasses.dataclass(frozen=True)
class Ids:
    name: str
    size: int
    values: list[str] | None
    """Those of the ids from 1 on, or None if they are hashed."""
    separator: str | None = None
    """Set for a list."""
    length: int = 1
    needs_text: bool = False
    """Whether hashed ids, such as `007` or `NA`, would change if read as anything but text."""


@dataclasses.dataclass(frozen=True)
class Cross:
    columns: list[str]
    most: int | None

    @property
    def key(self) -> str:
        return CROSS_PREFIX + "+".join(self.columns)


@dataclasses.dataclass(frozen=True)
class Label:
    name: str
    classes: list[str] | None
    is_whole: bool


_KINDS = {
    "numeric": Numeric,
    "categorical": Categorical,
    "ids": Ids,
    "crosses": Cross,
    "labels": Label,
}


@dataclasses.dataclass(frozen=True)
class Schema:
    numeric: list[Numeric]
    categorical: list[Categorical]
    labels: list[Label]
    weight: str | None
    decimal_marks: dict[str, str] = dataclasses.field(default_factory=dict)
    """By delimiter, for a file whose own cells prove nothing."""
    ids: list[Ids] = dataclasses.field(default_factory=list)
    crosses: list[Cross] = dataclasses.field(default_factory=list)

    @classmethod
    def from_json(cls, stored: dict[str, Any], classes: list[str] | None) -> "Schema":
        fields: dict[str, Any] = {
            k: [_KINDS[k](**each) for each in x] if k in _KINDS else x for k, x in stored.items()
        }
        label, is_whole = fields.pop("label"), fields.pop("label_is_whole")
        fields.setdefault("labels", [Label(label, classes, is_whole)] if label else [])
        return cls(**fields)

    def to_json(self) -> dict[str, Any]:
        """A lone label has fields of its own, and its classes are the data set's."""
        fields = {k: list(map(vars, x)) if k in _KINDS else x for k, x in vars(self).items()}
        if len(self.labels) > 1:
            return fields | {"label": None, "label_is_whole": False}
        (label,) = fields.pop("labels") or [{"name": None, "is_whole": False}]
        return fields | {"label": label["name"], "label_is_whole": label["is_whole"]}

    def without_labels(self) -> "Schema":
        """Returns the schema of the features alone, for data to predict from."""
        return dataclasses.replace(self, labels=[], weight=None)

    @property
    def classes(self) -> list[str] | None:
        return self.labels[0].classes if len(self.labels) == 1 else None

    @property
    def features(self) -> list[str]:
        return [each.name for kind in (self.numeric, self.categorical, self.ids) for each in kind]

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
        sizes, one_hot = self.sizes, {x.name for x in self.categorical}
        return {ID_PREFIX + name: x for name, x in sizes.items() if name not in one_hot} | {
            x.key: min(math.prod(sizes[name] for name in x.columns), x.most or _DEFAULT_CROSS_SIZE)
            for x in self.crosses
        }
