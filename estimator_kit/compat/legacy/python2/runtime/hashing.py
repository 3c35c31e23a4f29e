"""Python 2's hashes, and the order of a dict's keys that follows from them.

A dict is put in that order once, as it is made. So every way to go through it agrees, which it
would not if only `keys` and `values` were changed. Keys that are added later come last.
"""

import functools
from typing import Any

from estimator_kit.compat.legacy.python2.runtime import text

_WORD = 2**64
_MULTIPLIER = 1_000_003
_FEWEST_SLOTS = 8
_MOST_KEYS = 50_000  # More would take seconds.
_MOST_KEYS_TO_REMEMBER = 100


def of(value: Any) -> int | None:
    """Returns the hash on 64-bit Linux of a text, an integer or a tuple of such, or else None."""
    if isinstance(value, str | bytes):
        return _of_text(text.encoded(value))
    if isinstance(value, int):
        return _signed(value) if abs(value) < _WORD // 2 else None
    if not isinstance(value, tuple):
        return None
    found, multiplier = 0x345678, _MULTIPLIER
    for index, item in enumerate(value):
        own = of(item)
        if own is None:
            return None
        found = (found ^ own) * multiplier % _WORD
        multiplier += 82_520 + 2 * (len(value) - 1 - index)
    return _signed(found + 97_531)


@functools.lru_cache(2**16)
def _of_text(content: bytes) -> int:
    found = content[0] << 7 if content else 0
    for byte in content:
        found = (found * _MULTIPLIER ^ byte) % _WORD
    return _signed(found ^ len(content))


def _signed(number: int) -> int:
    signed = (number + _WORD // 2) % _WORD - _WORD // 2
    return -2 if signed == -1 else signed


def in_order(made: Any, spelled_out: int = 0) -> Any:
    """Returns a new dict in Python 2's order. `spelled_out` is the size of a literal."""
    if type(made) is not dict or not 1 < len(made) <= _MOST_KEYS:
        return made
    keys = tuple(made)
    if not all(isinstance(key, str | bytes | int | tuple) for key in keys):
        return made
    find = _remembered_order if len(keys) <= _MOST_KEYS_TO_REMEMBER else _order
    items = list(made.items())
    return dict(items[index] for index in find(keys, spelled_out))


def of_keywords(made: Any) -> Any:
    """Does the same for `dict(a=1, b=2)`: a copy of the keywords, which were taken last first."""
    if type(made) is not dict:
        return made
    keywords = in_order(dict(reversed(made.items())))
    is_enlarged_first = len(made) * 3 >= _FEWEST_SLOTS * 2
    return in_order(keywords, len(made) * 2 if is_enlarged_first else 0)


def _order(keys: tuple[Any, ...], spelled_out: int) -> list[int]:
    """Returns the keys' positions in the order of their slots, had they been added in turn."""
    hashes = [of(key) for key in keys]
    if None in hashes:
        return list(range(len(keys)))
    slots = _empty_slots(spelled_out)
    for count, entry in enumerate(enumerate(hashes), 1):
        _insert(slots, entry)
        if count * 3 >= len(slots) * 2:
            entries, slots = slots, _empty_slots(count * 4)
            for each in filter(None, entries):
                _insert(slots, each)
    return [index for index, _ in filter(None, slots)]


_remembered_order = functools.lru_cache(1024)(_order)


def _empty_slots(more_than: int) -> list[Any]:
    return [None] * max(_FEWEST_SLOTS, 2 ** more_than.bit_length())


def _insert(slots: list[Any], entry: tuple[int, Any]) -> None:
    place = rest = entry[1] % _WORD
    while slots[place % len(slots)]:
        place = 5 * place + rest + 1
        rest >>= 5
    slots[place % len(slots)] = entry
