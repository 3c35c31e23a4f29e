"""Writes named columns as serialized Examples, for a signature that parses those."""

import decimal
import json
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import counted, listing
from estimator_kit.serving.inputs.parse_spec import Feature
from estimator_kit.serving.signatures import InputRefused

_TRUTHS = {"true": 1, "false": 0}
_INT64 = range(-(2**63), 2**63)


def serialized(
    columns: Any, features: Mapping[str, Feature], names_row: bool = True
) -> list[bytes]:
    """Returns an Example for each row of a dict of columns, a DataFrame or an Arrow table.

    A missing value is left out of its Example, so that the model's own default applies.

    Args:
        names_row: whether an error should say which row it is about.

    Raises:
        InputRefused: a value does not fit its feature.
    """
    if hasattr(columns, "to_pydict"):
        columns = columns.to_pydict()
    taken = {str(name): _cells(columns[name], name) for name in columns if str(name) in features}
    if not taken:
        raise UsageError(
            f"The model takes Examples with {listing(sorted(features))}. The input has "
            f"{listing(columns)}."
        )
    if len({len(cells) for cells in taken.values()}) != 1:
        counts = ", ".join(f"{name!r} has {len(cells):,}" for name, cells in taken.items())
        raise UsageError(f"The inputs must have one row per example, but {counts}.")
    examples = []
    for row in range(len(next(iter(taken.values())))):
        example = tf.train.Example()
        for name, feature in features.items():
            try:
                _add(example, name, feature, taken[name][row] if name in taken else None)
            except ValueError as problem:
                place = f"Row {row:,}: " if names_row else ""
                raise InputRefused(f"{place}{name!r} {problem}") from None
        examples.append(example.SerializeToString())
    return examples


def _cells(column: Any, name: str) -> list[Any]:
    if isinstance(column, str | bytes) or not hasattr(column, "__len__"):
        raise UsageError(f"{name!r} is a single value. Give one row per example, as in [value].")
    return list(column.numpy() if tf.is_tensor(column) else column)


def _add(example: Any, name: str, feature: Feature, cell: Any) -> None:
    """Puts a cell's values into the Example, or raises ValueError with what is wrong."""
    values = _values(cell, feature)
    if not values:
        if feature.is_required:
            raise ValueError("is missing, and the model has no default for it. Give a value.")
        return
    if feature.size not in (None, len(values)):
        raise ValueError(
            f"has {counted(len(values), 'value')}, and the model takes {feature.size}."
        )
    stored = example.features.feature[name]
    if feature.dtype == tf.string:
        stored.bytes_list.value.extend(map(_as_bytes, values))
    elif feature.dtype == tf.int64:
        stored.int64_list.value.extend(map(_as_whole_number, values))
    else:
        stored.float_list.value.extend(float(_as_number(value)) for value in values)


def _values(cell: Any, feature: Feature) -> list[Any]:
    """Returns a cell's values as a flat list, which is empty if the cell is missing."""
    is_text = feature.dtype == tf.string
    if isinstance(cell, str) and not is_text and cell.lstrip().startswith("["):
        try:
            cell = json.loads(cell)
        except ValueError:
            raise ValueError(f"is {cell[:60]!r}. Write a list of numbers as in [1, 2].") from None
    if isinstance(cell, list | tuple | np.ndarray):
        return list(np.array(cell, object).flat)
    if isinstance(cell, str):
        # Empty text is a value too, where the model has no default to put in its place.
        is_missing = cell == "" and not (is_text and feature.is_required)
    else:
        # pandas has two marks of its own, which cannot be compared.
        is_missing = cell is None or type(cell).__name__ in ("NAType", "NaTType") or cell != cell
    return [] if is_missing else [cell]


def _as_bytes(value: Any) -> bytes:
    if isinstance(value, bytes):
        return bytes(value)
    if not isinstance(value, str | numbers.Real | np.bool_):
        raise ValueError(f"holds a {type(value).__name__}, and the model takes text.")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)  # pandas reads whole numbers as floats if one is missing.
    return str(value).encode()


def _as_number(value: Any) -> Any:
    """Returns a number as it is, and reads text without losing a digit."""
    if isinstance(value, numbers.Real | decimal.Decimal):
        return value
    if isinstance(value, str | np.bool_):
        text = str(value).strip().lower()
        try:
            return decimal.Decimal(_TRUTHS.get(text, text))
        except decimal.InvalidOperation:
            pass
    raise ValueError(f"is {value!r:.60}, and the model takes a number.")


def _as_whole_number(value: Any) -> int:
    number = _as_number(value)
    if not (abs(float(number)) < 1e19 and number == int(number) and int(number) in _INT64):
        raise ValueError(f"is {value!r:.60}, and the model takes a whole number of 64 bits.")
    return int(number)
