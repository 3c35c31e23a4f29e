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
    """Launchers leave a variable empty as often as they leave it out."""
    return os.environ.get(name, "").strip() or None


def seconds(given: str, name: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?", given):
        raise UsageError(f"{name} takes a number of seconds, not {given!r}.")
    return float(given)


def json_value(name: str, kind: type) -> Any:
    """Returns an empty one of that kind if the variable is not set."""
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
    """Returns an empty one of that kind if `parent` lacks the last part of the dotted path."""
    value = parent.get(path.rpartition(".")[2])
    if value is not None and not isinstance(value, kind):
        raise malformed(variable, path, f"must be {_KINDS[kind]}")
    return value or kind()


def malformed(variable: str, path: str, problem: str) -> UsageError:
    return UsageError(f"{variable}: the field {path} {problem}. Correct it, or unset {variable}.")
