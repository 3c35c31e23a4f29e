"""Turns a list of row dicts into a dict of columns, in which None stands for a missing value."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract import receivers
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing


def are_rows(inputs: Any) -> bool:
    """Returns whether the inputs are a list that starts with a dict."""
    return isinstance(inputs, list | tuple) and len(inputs) > 0 and isinstance(inputs[0], Mapping)


def as_columns(rows: Sequence[Any]) -> dict[str, list[Any]]:
    """Returns a column for each key that any row has, with None where a row leaves it out."""
    columns: dict[str, list[Any]] = {}
    for number, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise UsageError(
                f"Row {number:,} is a {type(row).__name__}, and row 0 a dict. Give a dict for each."
            )
        for key, value in row.items():
            if str(key) not in columns:
                columns[str(key)] = [None] * len(rows)
            columns[str(key)][number] = value
    return columns


def completed(
    columns: Mapping[str, Any],
    tensors: Mapping[str, tf.Tensor],
    optional: Collection[str],
    is_table: bool,
) -> dict[str, Any]:
    """Returns the columns that a signature takes, with NaN or empty text for what is missing.

    Args:
        tensors: the signature's inputs.
        optional: the inputs that stay out if no row has them.
        is_table: whether the model was trained on a table, where a vector may be missing too.
    """
    renamed = {new: columns[name] for name, new in receivers.signature_names(columns).items()}
    given = renamed | dict(columns)
    taken = {name: given[name] for name in tensors if name in given}
    if not taken:
        raise UsageError(f"The model takes {listing(tensors)}. The rows have {listing(columns)}.")
    count = len(next(iter(taken.values())))
    for name, tensor in tensors.items():
        if name in optional and name not in taken:
            continue
        column = taken.get(name, [None] * count)
        if isinstance(column, list) and any(value is None for value in column):
            first = next(row for row, value in enumerate(column) if value is None)
            missing = _missing_value(tensor, is_table)
            if missing is None:
                raise UsageError(f"Row {first:,} lacks {name!r}, which the model needs. Give it.")
            taken[name] = [missing if value is None else value for value in column]
            # A column of single values may come with or without an axis of length 1.
            if np.ndim(missing) == 0 and tensor.shape.rank == 2:
                taken[name] = [x if np.ndim(x) else [x] for x in taken[name]]
    return taken


def _missing_value(tensor: tf.Tensor, is_table: bool) -> Any:
    """Returns what stands for a missing value of one example, or None if nothing can."""
    shape = tensor.shape[1:]
    is_single = shape.rank is None or shape.num_elements() == 1
    if tensor.dtype == tf.string:
        return "" if is_single else None
    if not tensor.dtype.is_floating:
        return None
    if is_single:
        return math.nan
    return np.full(shape, math.nan) if is_table and shape.is_fully_defined() else None
