"""Reads option names and values as people type them, in flags and config files alike."""

import decimal
import difflib
from collections.abc import Iterable
from typing import Any

from estimator_kit.config import options
from estimator_kit.config.values import checked, value_type

_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


def field_name(spelling: str) -> str:
    return spelling.lstrip("-").replace("-", "_")


def near_misses(name: str, known: Iterable[str]) -> list[str]:
    """Returns the known names that `name` probably misspells or shortens."""
    name, known = name.lower(), list(known)
    shortened = [each for each in known if len(name) > 2 and f"_{name}" in f"_{each}"]
    shuffled = [each for each in known if sorted(each) == sorted(name)]
    return shortened or difflib.get_close_matches(name, known, n=1, cutoff=0.8) or shuffled


def parse_value(name: str, text: str) -> Any:
    field = options.FIELDS[name]
    kind = value_type(field)
    # How job launchers spell a null. For a path, "None" could be a name.
    is_null = text == "" or (text == "None" and field.metadata["metavar"] != "DATA")
    if is_null and field.default is None:
        return None
    value: Any = text
    if kind is bool:
        value = _BOOLEANS.get(text.strip().lower(), text)
    elif kind is not str:
        value = _number(text, kind)
    return checked(field, value)


def _number(text: str, kind: type) -> Any:
    """Accepts 1e3 and 1000.0 as whole numbers. Returns text that is no number as it is."""
    try:
        number = decimal.Decimal(text)
    except decimal.InvalidOperation:
        return text
    if not number.is_finite() or number.adjusted() > 30:
        return text
    if kind is int:
        return int(number) if number == int(number) else text
    return float(number)
