"""A table's fitted columns, and the graph from their values to one matrix for the model."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract import INPUTS_KEY, Serving
from input_fns.base.data_source import Columns
from input_fns.base.stores import Array

_IN_WORDS = (
    "`inputs` has a number for each of `columns`. With `mean` it is (value - mean) / deviation, or "
    "0 if the value is missing. With `is_missing` it is 1 if the value is missing, and else 0. "
    "With `equals` it is 1 if the text is that, less any spaces around it, and else 0."
)


@dataclasses.dataclass(frozen=True)
class Numeric:
    name: str
    mean: float = 0.0
    deviation: float = 1.0
    has_missing: bool = False


@dataclasses.dataclass(frozen=True)
class Categorical:
    name: str
    values: list[str]


@dataclasses.dataclass(frozen=True)
class Schema:
    numeric: list[Numeric]
    categorical: list[Categorical]
    label: str | None
    label_is_whole: bool
    weight: str | None
    decimal_marks: dict[str, str] = dataclasses.field(default_factory=dict)
    """By delimiter, for a file whose own cells prove nothing."""

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Schema":
        columns: dict[str, Any] = {
            "numeric": [Numeric(**each) for each in fields["numeric"]],
            "categorical": [Categorical(**each) for each in fields["categorical"]],
        }
        return cls(**fields | columns)

    @property
    def features(self) -> list[str]:
        return [each.name for each in self.numeric] + [each.name for each in self.categorical]

    def matrix(self, numbers: tf.Tensor | None, ids: tf.Tensor | None) -> tf.Tensor:
        """Returns the scaled numbers, then flags for missing ones, then one-hot categories.

        Args:
            numbers: a column for each numeric one, with NaN where a value is missing.
            ids: a column for each categorical one, with -1 for a value outside its vocabulary.
        """
        parts = []
        if numbers is not None:
            is_missing = tf.math.is_nan(numbers)
            means, deviations = np.array([(x.mean, x.deviation) for x in self.numeric], "f").T
            parts.append(tf.where(is_missing, 0.0, (numbers - means) / deviations))
            if flagged := [i for i, each in enumerate(self.numeric) if each.has_missing]:
                parts.append(tf.cast(tf.gather(is_missing, flagged, axis=1), tf.float32))
        if ids is not None:
            parts += [tf.one_hot(ids[:, i], len(x.values)) for i, x in enumerate(self.categorical)]
        return tf.concat(parts, axis=1)

    def served(self) -> Serving:
        """An export takes the raw columns. One that an Example leaves out counts as missing."""
        missing: dict[str, Any] = {each.name: math.nan for each in self.numeric}
        missing |= {each.name: "" for each in self.categorical}
        dtypes = {name: tf.float32 if value else tf.string for name, value in missing.items()}
        parsers = {x: tf.io.FixedLenFeature([], dtypes[x], missing[x]) for x in missing}
        specs = {name: tf.TensorSpec([None], dtype) for name, dtype in dtypes.items()}
        recipe = [{"step": "table", "does": _IN_WORDS, "columns": self._matrix_columns()}]
        return Serving(
            specs, self._encoded, lambda x: tf.io.parse_example(x, parsers), None, recipe
        )

    def _matrix_columns(self) -> list[dict[str, Any]]:
        return [
            *({"column": x.name, "mean": x.mean, "deviation": x.deviation} for x in self.numeric),
            *({"column": x.name, "is_missing": True} for x in self.numeric if x.has_missing),
            *({"column": x.name, "equals": value} for x in self.categorical for value in x.values),
        ]

    def _encoded(self, raw: Mapping[str, tf.Tensor]) -> Columns:
        numbers, ids = [raw[each.name] for each in self.numeric], []
        for column in self.categorical:
            stripped = tf.strings.regex_replace(raw[column.name], r"^[\s\pZ]+|[\s\pZ]+$", "")
            same = tf.equal(stripped[:, None], column.values)
            ids.append(tf.where(tf.reduce_any(same, 1), tf.argmax(same, 1, tf.int32), -1))
        stacked = (tf.stack(each, axis=1) if each else None for each in (numbers, ids))
        return {INPUTS_KEY: self.matrix(*stacked)}


class Moments:
    """Means and deviations of columns that come in chunks, without cancellation."""

    def __init__(self, width: int) -> None:
        self._rows = 0
        self._count, self._mean, self._squares = np.zeros((3, width))

    def add(self, chunk: Array) -> None:
        count = (~np.isnan(chunk)).sum(axis=0)
        mean = np.nansum(chunk, axis=0) / np.maximum(count, 1)
        shift, weight = mean - self._mean, count / np.maximum(self._count + count, 1)
        self._squares += np.nansum((chunk - mean) ** 2, axis=0) + shift**2 * self._count * weight
        self._mean += shift * weight
        self._count += count
        self._rows += len(chunk)

    def columns(self, names: Sequence[str]) -> list[Numeric]:
        deviations = np.sqrt(self._squares / np.maximum(self._count, 1))
        # Scaling up a constant column would magnify nothing but rounding.
        deviations[deviations <= np.maximum(1e-7 * np.abs(self._mean), 1e-30)] = 1
        return [
            Numeric(
                name, float(self._mean[i]), float(deviations[i]), bool(self._count[i] < self._rows)
            )
            for i, name in enumerate(names)
        ]
