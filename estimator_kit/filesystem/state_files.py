"""Writes and reads our own JSON files, each of which carries the number of its format."""

import json
import math
from collections.abc import Mapping
from typing import Any

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files


def as_text(version: int, fields: Mapping[str, Any], indent: int = 2) -> str:
    """Returns the JSON of the fields and the format's number, with null for NaN and infinity."""
    content = _null_where_not_finite({"format": version, **fields})
    return json.dumps(content, indent=indent, allow_nan=False) + "\n"


def write(path: str, version: int, fields: Mapping[str, Any]) -> None:
    """Replaces a state file in one step."""
    files.replace(path, as_text(version, fields))


def read(path: str, version: int, if_deleted: str = "go on without") -> dict[str, Any] | None:
    """Returns the fields that `write` was given, or None if there is no such file."""
    if (content := files.read(path)) is None:
        return None
    try:
        fields = json.loads(content)
        found = fields.pop("format")
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise damaged(path, error, if_deleted) from None
    if found != version:
        raise UsageError(f"{path} has format {found}. Upgrade estimator-kit to read it.")
    return fields


def damaged(path: str, cause: object, if_deleted: str = "go on without") -> UsageError:
    """Returns the error for an unreadable file. `if_deleted` says what deleting it would do."""
    return UsageError(f"{path} is damaged ({cause}). Restore it, or delete it to {if_deleted}.")


def _null_where_not_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _null_where_not_finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_null_where_not_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
