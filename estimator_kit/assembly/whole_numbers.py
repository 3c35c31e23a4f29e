"""Tells whether whole-number labels are classes or quantities, and which classes they are."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from estimator_kit.config.options import Options
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import PlacedLabel

_logger = logging.getLogger(__name__)

MOST_GUESSED_CLASSES = 100_000
_FEW_CLASSES, _MOST_USUAL_CLASSES = 20, 100
_HIGHEST_FIRST_CLASS = 9
_LEAST_EXAMPLES_OF_A_CLASS = 3


class Values(NamedTuple):
    """The whole numbers of one label. `name` is "" for a lone one."""

    name: str
    lowest: PlacedLabel
    highest: PlacedLabel
    counts: dict[int, float] | None
    """How often each occurs, if that is known."""

    @classmethod
    def of(cls, input_fn: BuiltInputFn, name: str) -> "Values | None":
        """Returns a label's numbers as the data has them, or None unless they are whole."""
        source, extremes = input_fn.source, []
        if not name:
            extremes = source.label_extremes(read_all=True)
        for column in source.label_columns:
            if column.name == name and not column.classes:
                extremes = list(column.extremes)
        if not extremes or (not name and source.num_classes):
            return None
        return cls(name, extremes[0], extremes[1], input_fn.label_counts(name, read_all=False))

    @property
    def present(self) -> Sequence[int]:
        """The numbers that occur, or else all that may."""
        if self.counts is None:
            return range(self.lowest.label, self.highest.label + 1)
        return sorted(self.counts)

    def head_flag(self, head: str) -> str:
        """Returns the flag that gives this label a head."""
        return f"--head={self.name}={head}" if self.name else f"--head={head}"


def default_head(values: Values, is_table: bool, options: Options) -> str:
    """Returns "classification" or "regression", and says so where it could be the other.

    `is_table` says whether the features are columns. Images and texts seldom have a quantity for
    their label, and often hundreds of classes.
    """
    lowest, highest, count = values.lowest.label, values.highest.label, len(values.present)
    examples = sum(values.counts.values()) if values.counts else None
    recur = examples is None or examples >= _LEAST_EXAMPLES_OF_A_CLASS * count
    is_a_scale = -2 in values.present and -1 in values.present  # Such as from -5 to 5.
    is_few = count <= _FEW_CLASSES and (recur or highest - lowest < _MOST_USUAL_CLASSES)
    if is_few and not is_a_scale:
        return "classification"
    label = f"The label {values.name!r}" if values.name else "The label"
    found = f"{label} is a whole number from {lowest:,} to {highest:,} ({values.highest.place})"
    could_number_classes = 0 <= lowest <= _HIGHEST_FIRST_CLASS and highest < MOST_GUESSED_CLASSES
    has_gaps = count < 0.9 * highest and highest >= _MOST_USUAL_CLASSES
    if could_number_classes and not is_table:
        return "classification"
    if could_number_classes and not has_gaps and (recur or highest < _MOST_USUAL_CLASSES):
        _logger.warning(
            "%s, and counts as classes. If it is a quantity, give %s.",
            found,
            values.head_flag("regression"),
        )
        return "classification"
    if not is_table or (could_number_classes and (options.limit or not has_gaps)):
        raise UsageError(
            f"{found}, and could be classes or a quantity. Give "
            f"{values.head_flag('regression')} or {values.head_flag('classification')}."
        )
    _logger.warning(
        "%s, and counts as a quantity. If it is classes, give %s.",
        found,
        values.head_flag("classification"),
    )
    return "regression"


def classes(
    trained: Values, evaluated: Values | None, stated: int | None, is_sample: bool
) -> list[int] | None:
    """Returns the numbers that are the classes, or None if each number is its class's own.

    `stated` is their count, if the user has given it. `is_sample` says that some may be unseen.
    """
    lowest, highest = trained.lowest.label, trained.highest.label
    if stated and lowest >= 0 and highest < stated:
        return None
    if len(trained.present) > MOST_GUESSED_CLASSES:
        return None
    present = set(trained.present)
    if evaluated and evaluated.lowest.label == 0:
        present.add(0)
    if evaluated and evaluated.counts:  # A rare class may occur only there.
        present |= {each for each in evaluated.counts if 0 <= each <= highest}
    if is_sample and present != {-1, 1}:
        if lowest != 1 or highest > MOST_GUESSED_CLASSES:
            return None
        present |= set(range(1, highest))
    # Beside other classes, -1 often marks an example without a label.
    if len(present) < 2 or (lowest < 0 and present != {-1, 1} and not {-2, -1} <= present):
        return None
    if stated:
        return sorted(present) if len(present) == stated else None
    counts_from_0 = min(present) == 0 and 3 * len(present) > 2 * (highest + 1)
    return None if counts_from_0 else sorted(present)
