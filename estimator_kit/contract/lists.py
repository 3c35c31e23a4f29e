"""Splits the comma lists of flags and arguments."""

import re

_ITEM = re.compile(r"(?:\[[^\[\]]*\]|\{[^{}]*\}|[^,])+")


def split_commas(text: str | None) -> list[str]:
    """Returns the trimmed items. A comma in brackets, as in `x[28,28]` or `\\d{1,2}`, stays."""
    return [item.strip() for item in _ITEM.findall(text or "") if item.strip()]
