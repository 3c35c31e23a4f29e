"""Reads what the model would get, to explain a failure that no single file format can."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import WEIGHT_KEY
from estimator_kit.contract.labels import PlacedLabel
from input_fns import pipeline
from input_fns.base import session
from input_fns.base.data_source import MAX_CHECKED_RECORDS, Source
from input_fns.base.findings import Findings, with_progress
from input_fns.base.stores import Array
from input_fns.order import Share
from input_fns.preprocess import Preprocess

_BATCH_SIZE = 64
_SAMPLED_BATCHES = 4


def first_labels(source: Source, preprocess: Preprocess | None) -> Array:
    """Returns the labels of the first few batches, as the model gets them."""
    return np.concatenate([labels for _, labels in batches(source, preprocess, _SAMPLED_BATCHES)])


def check_values(source: Source, preprocess: Preprocess | None) -> list[PlacedLabel]:
    """Raises UsageError for a NaN, an infinity or a negative weight. Returns the label extremes."""
    examples = source.known_examples or MAX_CHECKED_RECORDS
    every_batch = batches(source, preprocess, examples // _BATCH_SIZE + 1)
    findings, first = Findings(), 0

    def place(row: int) -> str:
        return source.place_of(first + int(row)) + (", after preprocess," if preprocess else "")

    for batch in with_progress(every_batch, source.name, unit=" batches"):
        features, labels = batch if isinstance(batch, tuple) else (batch, np.zeros(0))
        for name, values in (features | {"labels": labels}).items():
            positions = np.argwhere(_is_wrong(name, values))
            if len(positions):
                row = positions[0][0]
                wrong = "negative, NaN" if name == WEIGHT_KEY else "NaN"
                raise UsageError(
                    f"{place(row)} has a value in {name!r} that is {wrong} or infinite. "
                    "Correct it, or remove the example."
                )
        findings.note_labels(labels, place)
        first += _BATCH_SIZE
    return findings.label_extremes


def batches(source: Source, preprocess: Preprocess | None, count: int) -> Iterator[Any]:
    """Yields the first `count` batches of features and labels as arrays, or all for -1."""

    def make() -> tf.data.Dataset:
        items = pipeline.batches_in_order(source, Share(_BATCH_SIZE))
        return pipeline.model_input(source, items.take(count), _BATCH_SIZE, None, preprocess)

    return session.elements(make)


def _is_wrong(name: str, values: Array) -> Array:
    if name == WEIGHT_KEY:
        return ~np.isfinite(values) | (values < 0)
    return ~np.isfinite(values)
