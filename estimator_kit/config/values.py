"""Checks one option's value against its field."""

import dataclasses
import math
import numbers
import os
import typing
from typing import Any

from estimator_kit.contract import UsageError, flag

_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_ACCEPTED = {bool: bool, int: numbers.Integral, float: numbers.Real, str: str}
_LARGEST_INTEGER = 2**63 - 1


def value_type(field: dataclasses.Field[Any]) -> type:
    return typing.cast(type, (typing.get_args(field.type) or [field.type])[0])


def checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """Returns the value as a plain Python one, or raises UsageError."""
    if value is None and field.default is None:
        return None
    kind, minimum = value_type(field), field.metadata["minimum"]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, _ACCEPTED[kind]) or isinstance(value, bool) != (kind is bool):
        raise UsageError(f"{flag(field.name)} must be {_DESCRIPTIONS[kind]}, not {value!r}.")
    value = kind(value)
    if value == "":
        raise UsageError(f"{flag(field.name)} must not be empty.")
    if minimum is not None and value < minimum:
        raise UsageError(f"{flag(field.name)} must be at least {minimum}, not {value}.")
    if minimum is not None and (value > _LARGEST_INTEGER or math.isnan(value)):
        raise UsageError(f"{flag(field.name)} is out of range: {value}.")
    return value
