"""Puts flags, lists and TensorFlow's errors into the words of our messages."""

import re
from collections.abc import Iterable


def flag(name: str) -> str:
    """Returns an option's name as a flag: `--batch-size` for `batch_size`."""
    return "--" + name.replace("_", "-")


def gist(message: str) -> str:
    """Returns the line of a TensorFlow error that says what happened, without the stack traces."""
    if message.startswith("in user code:"):  # AutoGraph puts the error below its stack.
        return re.findall(r"(?m)^    (?:\w+: )?(\S.*)$", re.sub(r"(?m)^    File .*", "", message))[
            0
        ]
    lines = [line for line in message.splitlines() if line.strip() and not line[0].isspace()]
    headings = ("Detected at", "From /job:", "Graph execution", "Node: ")
    told = (line for line in lines if not line.startswith(headings))
    return re.sub(r"^\{\{.*\}\} ", "", next(told, message))


def listing(names: Iterable[object], most: int = 12) -> str:
    """Returns the first `most` names, quoted and joined by commas, and how many more there are."""
    shown = [repr(name) for name in names]
    text = ", ".join(shown[:most])
    if len(shown) > most:
        text += f" and {len(shown) - most:,} more"
    return text


def counted(count: int, noun: str) -> str:
    """Returns a number with its noun, such as "1 batch" or "1,200 batches"."""
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"
