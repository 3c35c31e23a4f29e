"""The ways in which programs write one truth value or one whole number.

`True`, `TRUE`, `1` and `1.0` are one value, unless the column has numbers besides 0 and 1.
"""

import collections
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.base.stores import Array
from input_fns.sources.tables import cells

PATTERN = r"^(True|TRUE|true|False|FALSE|false|-?\d+(\.0)?)$"
"""Matches each value that has other spellings."""

_WORDS = {"0": ("False", "FALSE", "false"), "1": ("True", "TRUE", "true")}
_DIGIT_OF = {word: digit for digit, words in _WORDS.items() for word in words}
_HAS_OTHERS = re.compile(PATTERN, re.ASCII)


def unified(values: Iterable[str]) -> dict[str, str]:
    """Returns a new spelling for each value that is there in several.

    Truth values all become `True` and `False` then, so that the false one still sorts first.
    """
    spelled = [value for value in values if _HAS_OTHERS.fullmatch(value)]
    groups, are_truths = collections.defaultdict(list), _are_truths(spelled)
    for value in spelled:
        groups[_meaning(value, are_truths)].append(value)
    has_words = not _DIGIT_OF.keys().isdisjoint(spelled)
    is_one_style = any({*spelled} <= {*pair} for pair in zip(*_WORDS.values(), strict=True))
    if are_truths and has_words and not is_one_style:
        return {value: _WORDS[_meaning(value, True)][0] for value in spelled}
    return {value: min(group) for group in groups.values() if len(group) > 1 for value in group}


def others(values: Sequence[str]) -> dict[str, int]:
    """Returns the other spellings of a vocabulary's values, each with that value's place.

    An older run's vocabulary may have one value twice. A third spelling then belongs to neither.
    """
    spelled = {value: place for place, value in enumerate(values) if _HAS_OTHERS.fullmatch(value)}
    found: dict[str, int] = {}
    for as_numbers in (_are_truths(spelled), False):  # The closer match comes last, and so wins.
        places = collections.defaultdict(list)
        for value, place in spelled.items():
            for spelling in _spellings(_meaning(value, as_numbers), as_numbers):
                places[spelling].append(place)
        found |= {spelling: each[0] for spelling, each in places.items() if len(each) == 1}
    return {spelling: place for spelling, place in found.items() if spelling not in spelled}


def truths_as_digits(texts: pa.Array) -> pa.Array:
    """Returns trimmed texts with 1 and 0 for their truth values, if no other number is there."""
    words = cells.as_numpy(pc.index_in(texts, pa.array(list(_DIGIT_OF))).fill_null(-1))
    if (words < 0).all() or pc.any(pc.match_substring_regex(texts, r"[2-9]|\d\d|\.1")).as_py():
        return texts
    digits: Array = np.array(list(_DIGIT_OF.values()))[words]
    return pc.if_else(words < 0, texts, pa.array(digits, pa.string()))


def _are_truths(spelled: Collection[str]) -> bool:
    return all(_meaning(value, as_numbers=True) in _WORDS for value in spelled)


def _meaning(value: str, as_numbers: bool) -> str:
    """Returns one spelling for all of a value's. With `as_numbers`, that of `True` is `1`."""
    if value in _DIGIT_OF:
        return _DIGIT_OF[value] if as_numbers else value.title()
    return value.removesuffix(".0")


def _spellings(meaning: str, as_numbers: bool) -> tuple[str, ...]:
    if meaning in _DIGIT_OF:
        return _WORDS[_DIGIT_OF[meaning]]
    return (meaning, f"{meaning}.0", *(_WORDS[meaning] if as_numbers else ()))
