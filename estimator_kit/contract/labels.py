"""What the data tells a model about its labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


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


def classes_by_prefix(
    classes: Sequence[str] | Mapping[str, Sequence[str]] | None,
) -> dict[str, Sequence[str]]:
    """Returns the classes' names by how their predictions' names start: "LABEL/", or "" for one."""
    if isinstance(classes, Mapping):
        return {f"{label}/": names for label, names in classes.items() if names}
    return {"": classes} if classes else {}
