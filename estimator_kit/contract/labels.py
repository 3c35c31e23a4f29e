"""What the data tells a model about its labels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class PlacedLabel(NamedTuple):
    """A whole-number label, and where the data has it, as in "train.csv, line 7"."""

    label: int
    place: str


class LabelColumn(NamedTuple):
    """One of several labels. It reaches the model as int32 if it has extremes, else as float32."""

    name: str
    classes: Sequence[str] | None
    extremes: Sequence[PlacedLabel]
    """Its lowest and highest value, if all are whole numbers or classes."""


class LabelCoding(NamedTuple):
    """What was learned about one label from the training data."""

    values: list[int] | None = None
    """The whole number of each class, where those do not simply count from 0."""
    mean: list[float] | None = None
    deviation: list[float] | None = None
    """For a quantity, the network learns (label - mean) / deviation."""
    balanced_weights: list[float] | None = None
    """For each class, the factor that gives it an equal share of the training loss."""


CODINGS_KEY = "label_codings"
"""Where `data.json` has the coding of each label by its name, which is "" for a lone one."""


def codings_in(stored: Mapping[str, Any]) -> dict[str, LabelCoding]:
    """Reads the codings from the fields of a `data.json`."""
    return {label: LabelCoding(**each) for label, each in stored.get(CODINGS_KEY, {}).items()}


def classes_by_prefix(
    classes: Sequence[str] | Mapping[str, Sequence[str]] | None,
) -> dict[str, Sequence[str]]:
    """Returns the classes' names by how their predictions' names start: "LABEL/", or "" for one."""
    if isinstance(classes, Mapping):
        return {f"{label}/": names for label, names in classes.items() if names}
    return {"": classes} if classes else {}
