"""Reads the environment variables that launchers fill with JSON.

An error names the variable and the field, and never the content, which may hold credentials.
"""

import json
import os
import re
from typing import Any

from estimator_kit.contract.errors import UsageError

PEER_TIMEOUT = "ESTIMATOR_KIT_PEER_TIMEOUT"
STALL_TIMEOUT = "ESTIMATOR_KIT_STALL_TIMEOUT"

_KINDS: dict[type, str] = {dict: "a JSON object", list: "a JSON list", str: "text"}


def text(name: str) -> str | None:
    """Returns a variable's value, or None if it is unset or blank, as launchers often leave it."""
    return os.environ.get(name, "").strip() or None


def seconds(given: str, name: str) -> float:
    """Reads a number of seconds. `name` is the variable or flag that an error names."""
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", given):
        raise UsageError(f"{name} takes a number of seconds, not {given!r}.")
    return float(given)


def json_value(name: str, kind: type) -> Any:
    """Returns a variable's JSON, which must be of that kind. An unset one gives an empty value."""
    if (content := text(name)) is None:
        return kind()
    try:
        value = json.loads(content)
    except json.JSONDecodeError as error:
        problem = f"{error.msg} at character {error.pos + 1}"
    except (ValueError, RecursionError):
        problem = "a value is too large"
    else:
        if not isinstance(value, kind):
            raise UsageError(f"{name} must be {_KINDS[kind]}. Correct it, or unset it.")
        return value
    raise UsageError(f"{name} is not valid JSON: {problem}. Correct it, or unset it.")


def field(variable: str, parent: dict[str, Any], path: str, kind: type) -> Any:
    """Returns the field of `parent` that the last part of the dotted path names.

    It must be of that kind, and a missing one gives an empty value.
    """
    value = parent.get(path.rpartition(".")[2])
    if value is not None and not isinstance(value, kind):
        raise malformed(variable, path, f"must be {_KINDS[kind]}")
    return value or kind()


def malformed(variable: str, path: str, problem: str) -> UsageError:
    """Returns the error for a field of a variable's JSON."""
    return UsageError(f"{variable}: the field {path} {problem}. Correct it, or unset {variable}.")
