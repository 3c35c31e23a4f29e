"""Puts flags, lists and TensorFlow's errors into the words of our messages."""

import re
from collections.abc import Iterable


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def gist(message: str) -> str:
    """Returns the line of a TensorFlow error that says what happened, without the stack traces."""
    lines = [line for line in message.splitlines() if line.strip() and not line[0].isspace()]
    headings = ("Detected at", "From /job:", "Graph execution", "Node: ")
    told = (line for line in lines if not line.startswith(headings))
    return re.sub(r"^\{\{.*\}\} ", "", next(told, message))


def listing(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")
