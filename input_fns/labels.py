"""Counts and measures a source's labels, and brings them to the form that the model takes."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LABEL_MASK_KEY
from estimator_kit.contract.labels import LabelCoding, PlacedLabel
from estimator_kit.contract.wording import listing
from input_fns import diagnosis
from input_fns.base.data_source import Source
from input_fns.base.findings import with_progress
from input_fns.base.stores import Array
from input_fns.preprocess import Preprocess

_SAMPLED_BATCHES = 64
_ALL = -1


def counts(
    source: Source, preprocess: Preprocess | None, label: str, read_all: bool
) -> dict[int, float] | None:
    """Returns how often each whole number is the label, or None if that takes an unwanted pass."""
    if not read_all and _stored(source, preprocess) is None:
        return None
    found: collections.Counter[int] = collections.Counter()
    for labels in with_progress(_read(source, preprocess, label, _ALL), source.name, " batches"):
        values, frequencies = np.unique(np.rint(labels).astype(np.int64), return_counts=True)
        found.update(dict(zip(values.tolist(), frequencies.tolist(), strict=True)))
    return dict(found)


def scale(source: Source, preprocess: Preprocess | None, label: str) -> LabelCoding:
    """Returns the mean and the deviation of each of a label's numbers."""
    batches = list(_read(source, preprocess, label, _SAMPLED_BATCHES))
    labels = np.concatenate([batch.reshape(len(batch), -1) for batch in batches])
    # A NaN is left to the training, which names its example.
    finite = np.nan_to_num(labels.astype(np.float64), posinf=0, neginf=0)
    mean, deviation = finite.mean(axis=0), finite.std(axis=0)
    return LabelCoding(None, mean.tolist(), np.where(deviation > 0, deviation, 1).tolist())


def for_model(source: Source, labels: tf.Tensor) -> Any:
    """Splits the matrix of several labels into a dict, and numbers coded classes from 0."""
    by_name = {
        column.name: tf.cast(labels[:, index], tf.int32 if column.extremes else tf.float32)
        for index, column in enumerate(source.label_columns)
    } or {"": labels}
    for name, values in class_values(source).items():
        if by_name[name].dtype.is_floating:  # The head says what is wrong with fractions.
            continue
        matches = tf.equal(tf.cast(by_name[name], tf.int64)[..., None], values)
        numbers = tf.argmax(tf.cast(matches, tf.int32), axis=-1, output_type=tf.int32)
        by_name[name] = tf.where(tf.reduce_any(matches, axis=-1), numbers, -1)
    return by_name if source.label_columns else by_name[""]


def class_values(source: Source) -> dict[str, list[int]]:
    """Returns the whole numbers that are the classes, for each label that has them coded."""
    codings = source.fitted_state.label_codings
    return {name: each.values for name, each in codings.items() if each.values}


def as_classes(source: Source, label: str, extremes: Sequence[PlacedLabel]) -> list[PlacedLabel]:
    """Returns a label's extremes as the model gets them. Refuses a number that is no class."""
    values = class_values(source).get(label)
    if not values:
        return list(extremes)
    unknown = [each for each in extremes if each.label not in values]
    if not unknown and _stored(source, None) is not None:
        (labels,) = _read(source, None, label, _ALL)
        rows = np.argwhere(~np.isin(labels, values))[:1, 0].tolist()
        unknown = [PlacedLabel(labels[row].item(), source.place_of(row)) for row in rows]
    if unknown:
        raise UsageError(
            f"{unknown[0].place} has the label {unknown[0].label:g}, which is not among the "
            f"training data's classes, {listing(list(map(str, values)))}. Correct it, or start "
            "a new run with a --num-classes above the highest label."
        )
    return [PlacedLabel(values.index(each.label), each.place) for each in extremes]


def _stored(source: Source, preprocess: Preprocess | None) -> Array | None:
    return None if preprocess and preprocess.takes_labels else source.stored_labels()


def _read(
    source: Source, preprocess: Preprocess | None, label: str, most_batches: int
) -> Iterator[Array]:
    """Yields the values of one label, without those that only pad a sequence."""
    stored = _stored(source, preprocess)
    batches: Any = [({}, stored)]
    if stored is None:
        batches = diagnosis.batches(source, preprocess, most_batches)
    columns = [column.name for column in source.label_columns]
    for features, labels in batches:
        if label:
            labels = labels[:, columns.index(label)]
        yield _without_padding(labels, features)


def _without_padding(labels: Array, features: Mapping[str, Array]) -> Array:
    if LABEL_MASK_KEY not in features or labels.dtype.kind == "f":
        return labels
    return labels[features[LABEL_MASK_KEY] > 0]
