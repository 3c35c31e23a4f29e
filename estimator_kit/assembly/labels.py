"""Chooses a head, its size and its weight for each of several labels."""

import contextlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

from estimator_kit.assembly.whole_numbers import MOST_GUESSED_CLASSES
from estimator_kit.config.options import Options
from estimator_kit.contract import parts
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import LabelCoding, LabelColumn
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import listing


class Choice(NamedTuple):
    """One label's head, and its number of classes where that is known."""

    head: str
    classes: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Choice":
        """Reads `regression`, `classification:5` or `module:attr`, whose name is no number."""
        head, _, count = text.rpartition(":")
        return cls(head, int(count)) if head and count.isdecimal() else cls(text)

    @property
    def counts_classes(self) -> bool:
        """Whether the head's size is a number of classes. That of a user's own head is."""
        return self.head not in parts.HEADS or parts.HEADS[self.head].size == "classes"

    def __str__(self) -> str:
        return self.head if self.classes is None else f"{self.head}:{self.classes}"


def by_label(head: str | None) -> dict[str, Choice]:
    """Reads a `--head` such as `click=binary,price=regression`. A lone head gives nothing."""
    items = [item.rpartition("=") for item in split_commas(head)]
    if not any(label for label, _, _ in items):
        return {}
    return {label.strip(): Choice.parse(text.strip()) for label, _, text in items}


def chosen(
    options: Options, columns: Sequence[LabelColumn], for_whole_numbers: Callable[[str], str]
) -> dict[str, Choice]:
    """Returns each label's head in the labels' order: the one given, or one that suits it.

    `for_whole_numbers` returns the head for a label of those, given its name.
    """
    names = [column.name for column in columns]
    given = by_label(options.head)
    if unknown := [name for name in given if name not in names]:
        raise UsageError(
            f"--head names the label {listing(unknown)}, but the labels are {listing(names)}. "
            f"Write it as in --head={names[0]}=binary,{names[-1]}=regression."
        )
    if options.num_classes:
        raise UsageError(
            "--num-classes is for one label. With several, write it as in "
            f"--head={names[0]}=classification:{options.num_classes}."
        )
    if options.head and not given:
        given = dict.fromkeys(names, Choice.parse(options.head))
    choices = {}
    for column in columns:
        if column.name in given:
            choices[column.name] = given[column.name]
        elif column.extremes:
            choices[column.name] = Choice(for_whole_numbers(column.name))
        else:
            is_yes_or_no = asks_for(options, f"{column.name}/auc")
            choices[column.name] = Choice("binary" if is_yes_or_no else "regression")
    return choices


def weights(options: Options) -> dict[str, float]:
    """Reads `--head-weights` into a factor for each label that it names."""
    return dict(_label_and_weight(item) for item in options.head_weights or ())


def _label_and_weight(item: str) -> tuple[str, float]:
    label, _, number = item.rpartition("=")
    if label:
        with contextlib.suppress(ValueError):
            return label.strip(), float(number)
    raise UsageError(
        f"--head-weights takes labels and numbers, as in click=1,price=0.1, not {item!r}."
    )


def asks_for(options: Options, metric: str) -> bool:
    """Returns whether the best checkpoint or the plateau schedule goes by this metric."""
    return metric in (options.best_metric, options.plateau_metric)


def with_class_count(choice: Choice, column: LabelColumn, coding: LabelCoding | None) -> Choice:
    """Adds the number of classes to a label's head if it has any. Refuses an unfit head."""
    name, part = column.name, parts.HEADS.get(choice.head)
    if part and part.size == "quantities" and column.classes:
        raise UsageError(
            f"The label {name!r} has classes such as {column.classes[0]!r}, and {choice.head} "
            f"needs quantities. Give --head={name}=classification."
        )
    if not choice.counts_classes:
        if choice.classes is not None:
            raise UsageError(f"--head: {choice.head} takes no number of classes. Leave it out.")
        return choice
    if choice.classes is not None or (not column.extremes and not part):
        return choice
    if coding and coding.values:
        return Choice(choice.head, len(coding.values))
    if column.classes:
        return Choice(choice.head, max(2, len(column.classes)))
    if not column.extremes:
        raise UsageError(
            f"The label {name!r} has fractions, and {choice.head} needs classes. "
            f"Give --head={name}=regression."
        )
    for label, place in column.extremes:
        if not 0 <= label < MOST_GUESSED_CLASSES:
            raise UsageError(
                f"{place} has {label} in {name!r}, which is no class. For a quantity, give "
                f"--head={name}=regression."
            )
    return Choice(choice.head, max(2, column.extremes[-1].label + 1))
