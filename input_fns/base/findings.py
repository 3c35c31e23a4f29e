"""What a pass over the data notes: bad records, cut sequences and the extremes of the labels."""

import collections
import logging
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy.typing as npt
from tqdm import tqdm

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import PlacedLabel

_Item = TypeVar("_Item")

# Under the logger that the command line shows.
_logger = logging.getLogger("estimator_kit.input_fns")


class BadRecord(Exception):
    """Says what is wrong with one record, row or image. The reader adds where it is."""


def warn(message: str) -> None:
    """Logs a warning that the command line shows."""
    _logger.warning("%s", message)


def with_progress(items: Iterable[_Item], name: str, unit: str = "") -> Iterable[_Item]:
    """Shows a counter on a terminal, once a pass has lasted long enough to need one."""
    return tqdm(items, f"Reading {name}", unit=unit, delay=2, leave=False, disable=None)


def progress_bar(activity: str, total: int | None) -> "tqdm[Any]":
    """Like `with_progress`, for work that is counted with `update`."""
    form = "{l_bar}{bar}| {elapsed}<{remaining}" if total else "{desc}: {elapsed}"
    return tqdm(desc=activity, total=total, bar_format=form, delay=1, leave=False, disable=None)


class Findings:
    """The notes of one pass over a data set, and the warnings and errors that follow from them."""

    def __init__(self, skip_bad_records: bool = False) -> None:
        self._skips = skip_bad_records
        self._first_skipped = ""
        self._longest: dict[str, int] = {}
        self.most_tokens: int | None = None
        """Set if the model limits the sequence length."""
        self.skipped = 0
        self.truncated: collections.Counter[str] = collections.Counter()
        self.label_extremes: list[PlacedLabel] = []

    def bad(self, place: str, problem: object) -> None:
        """Counts the record as skipped, or raises UsageError if skipping was not asked for."""
        message = f"{place}: {problem}"
        if not self._skips:
            raise UsageError(f"{message} --skip-bad-records leaves such records out.")
        self.skipped += 1
        self._first_skipped = self._first_skipped or message

    def note_length(self, feature: str, length: int, limit: int) -> None:
        """Counts one example's feature as truncated, if it is longer than the limit."""
        if length > limit:
            self.note_truncated(feature, 1, length)

    def note_truncated(self, feature: str, count: int, longest: int) -> None:
        """Counts several examples as truncated, of which the longest had `longest` values."""
        if count:
            self.truncated[feature] += count
            self._longest[feature] = max(longest, self._longest.get(feature, 0))

    def note_label(self, label: int, place: str) -> None:
        """Keeps the label and its place, if it is the lowest or the highest so far."""
        if not self.label_extremes:
            self.label_extremes = [PlacedLabel(label, place)] * 2
        elif label < self.label_extremes[0].label:
            self.label_extremes[0] = PlacedLabel(label, place)
        elif label > self.label_extremes[1].label:
            self.label_extremes[1] = PlacedLabel(label, place)

    def note_labels(self, labels: npt.NDArray[Any], place_of_row: Callable[[int], str]) -> None:
        """Does `note_label` for a batch, if its labels are whole numbers."""
        if labels.size and labels.dtype.kind in "biu":
            per_row = labels.size // len(labels)
            for position in (int(labels.argmin()), int(labels.argmax())):
                self.note_label(int(labels.flat[position]), place_of_row(position // per_row))

    def refuse_cutting_most(self, name: str, examples: int, length: int) -> None:
        """Raises UsageError if a sequence length that nobody chose cuts most of the examples."""
        for feature, count in self.truncated.items():
            enough = min(self._longest[feature], self.most_tokens or self._longest[feature])
            if 2 * count > examples and enough > length:
                raise UsageError(
                    f"{feature!r} is longer than the default of {length} tokens in {count:,} of "
                    f"the {examples:,} examples of {name}. Give --sequence-length: {enough} keeps "
                    f"the most, and {length} accepts the cut."
                )

    def report(self, name: str, examples: int) -> None:
        """Warns of what was lost, and refuses data of which nothing is left."""
        if not examples:
            cause = f" All were skipped, first {self._first_skipped}" if self.skipped else ""
            raise UsageError(f"There are no examples in {name}.{cause}")
        if self.skipped:
            warn(
                f"Skipped {self.skipped:,} bad and kept {examples:,} good records of {name}. "
                f"The first was {self._first_skipped}"
            )
        for feature, count in self.truncated.items():
            advice = f"--sequence-length={self._longest[feature]} would keep everything."
            if self.most_tokens and self._longest[feature] > self.most_tokens:
                advice = f"The model takes {self.most_tokens} at most as --sequence-length."
            warn(
                f"{feature!r} is truncated in {count:,} of the {examples:,} examples of {name}. "
                + advice
            )
