"""A label that is a list: a tag for each word, a set of classes, or a row of numbers."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LABEL_MASK_KEY
from estimator_kit.contract.wording import listing
from input_fns.base import vocabulary
from input_fns.base.data_source import LABELS
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, id_cells
from input_fns.sources.tables.fitting import survey
from input_fns.sources.tables.readers.table import Table, blocks_of
from input_fns.sources.text_columns import words

_MOST_CLASSES = 10_000
_UNLABELLED = "-100"
"""Marks a word that does not count, in data that was made for PyTorch."""
_FLAGS = {"0": 0, "1": 1, "False": 0, "True": 1, "false": 0, "true": 1}
_SPAN_TAG = re.compile(r"[BI]-\w+")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.ASCII | re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class ListLabel:
    """A column of labels whose cells are lists, as it was fitted to the training data."""

    name: str
    kind: Literal["tags", "set", "flags", "numbers"]
    """A tag for each word, any number of classes, a fixed row of 0 and 1, or one of numbers."""
    separator: str
    classes: list[str] | None
    size: int
    """How many classes or numbers there are."""

    def problems(self, column: pa.Array, text: Callable[[], list[list[str]]]) -> dict[int, str]:
        """Returns what is wrong with each bad row. `text` returns the rows' words."""
        rows = items_in(column, self.separator)
        counts = [self.size] * len(rows)
        known = set(self.classes or _FLAGS)
        if self.kind == "tags":
            counts = [len(sentence) for sentence in text()]
            known.add(_UNLABELLED)
        is_valid = _NUMBER.fullmatch if self.kind == "numbers" else known.__contains__
        found = {}
        for row, (items, count) in enumerate(zip(rows, counts, strict=True)):
            if self.kind == "tags" and len(items) != count:
                found[row] = f"it has {count} words and {len(items)} labels. Give each word one."
            elif self.kind != "set" and len(items) != count:
                found[row] = f"its label has {len(items)} values, and the others have {count}."
            elif wrong := next((each for each in items if not is_valid(each)), None):
                among = "a number" if self.kind == "numbers" else f"among {listing(sorted(known))}"
                found[row] = f"the label {wrong!r} is not {among}."
        return found

    def encoded(self, column: pa.Array, word_starts: Array | None) -> dict[str, Array]:
        """Returns good rows' labels as arrays. Tags need `word_starts`, and get a mask."""
        rows = items_in(column, self.separator)
        if self.kind == "flags":
            return {LABELS: np.array([[_FLAGS[each] for each in row] for row in rows], np.int32)}
        if self.classes is None:
            return {LABELS: np.array(rows, np.float32)}
        numbers = {_UNLABELLED: -1} | {name: number for number, name in enumerate(self.classes)}
        if word_starts is None:
            flags = np.zeros((len(rows), self.size), np.uint8)
            for row, items in zip(flags, rows, strict=True):
                row[[numbers[each] for each in items]] = 1
            return {LABELS: flags}
        tags = np.full(word_starts.shape, -1, np.int32)
        for row, items, count in zip(tags, rows, (word_starts > 0).sum(axis=1), strict=True):
            row[:count] = [numbers[each] for each in items[:count]]
        return {LABELS: tags.clip(0), LABEL_MASK_KEY: (tags >= 0).astype(np.uint8)}


def items_in(column: pa.Array, separator: str) -> list[list[str]]:
    """Returns each cell's items."""
    if separator == " " and not cells.is_list(column.type):  # A tag may be a comma or a bracket.
        return words.words_in(column)
    values, indexes, rows = id_cells.in_column(column, separator)
    items = cells.as_numpy(values)[indexes]
    return [x.tolist() for x in np.split(items, np.searchsorted(rows, range(1, len(column))))]


def separator_of_tags(text: pa.Array, labels: pa.Array) -> str | None:
    """Returns what separates the tags, if these rows have one for each word, or None."""
    counts = [len(each) for each in words.words_in(text)]
    for separator in (" ", id_cells.separator_shown_by(labels) or " "):
        rows = items_in(labels, separator)
        if any(map(_is_bracketed, rows)):
            continue
        long = [(count, items) for count, items in zip(counts, rows, strict=True) if count > 1]
        # Tags of spans are known even where the words are split otherwise, so that a message shows.
        has_spans = any("O" in x and any(map(_SPAN_TAG.fullmatch, x)) for _, x in long)
        is_aligned = 2 * sum(count == len(items) for count, items in long) > len(long)
        if has_spans or (is_aligned and (cells.is_list(text.type) or _cannot_be_classes(long))):
            return separator
    return None


def _is_bracketed(items: list[str]) -> bool:
    """Returns whether these are the pieces of a printed list of numbers, such as `[1 2]`."""
    if not items or items[0] == "[":  # A lone bracket may be a tag.
        return False
    return items[0].startswith("[") and items[-1].endswith("]")


def _cannot_be_classes(rows: list[tuple[int, list[str]]]) -> bool:
    """Returns whether some label repeats a word, or matches a text of three words or more.

    A class of two words, such as `very good`, may happen to go with texts of two words.
    """
    matches_a_long_text = any(count > 2 and len(items) == count for count, items in rows)
    return matches_a_long_text or any(len(set(items)) < len(items) for _, items in rows)


def fit(tables: Sequence[Table], name: str, tag_separator: str | None, source: str) -> ListLabel:
    """Surveys a column of lists for its kind and classes. With `tag_separator`, they are tags."""
    separator = tag_separator or survey.separator_of(tables, name, source)
    seen, lengths = set[str](), set[int]()
    for _, block in blocks_of(tables, [name], f"Surveying {source}"):
        rows = items_in(block.columns[name], separator) if len(block.places) else []
        lengths.update(map(len, rows))
        if len(seen) <= _MOST_CLASSES:
            seen.update(each for items in rows for each in items)
    if not tag_separator and len(lengths) == 1 and min(lengths) > 1:
        size = min(lengths)
        if seen <= _FLAGS.keys():
            return ListLabel(name, "flags", separator, None, size)
        if all(map(_NUMBER.fullmatch, seen)) and not all(map(str.isdecimal, seen)):
            return ListLabel(name, "numbers", separator, None, size)
    if tag_separator:
        seen.discard(_UNLABELLED)
    if not 2 <= len(seen) <= _MOST_CLASSES:
        raise UsageError(
            f"The lists in {name!r} of {source} must hold from 2 to {_MOST_CLASSES:,} different "
            "labels. Check --label-column."
        )
    vocabulary.warn_of_spellings(seen, f"the column {name!r} of {source}")
    classes = sorted(seen)
    are_numbers = all(x.isascii() and x.isdecimal() and str(int(x[:9])) == x for x in seen)
    # Labels that are numbers keep them, even if some in between never occur.
    if are_numbers and max(map(int, seen)) < _MOST_CLASSES:
        classes = [str(number) for number in range(max(map(int, seen)) + 1)]
    return ListLabel(name, "tags" if tag_separator else "set", separator, classes, len(classes))
