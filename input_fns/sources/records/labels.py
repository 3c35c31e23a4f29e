"""Numbers the text labels of records by their sorted classes."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract import UsageError, listing
from input_fns.base import selection, session
from input_fns.base.findings import BadRecord, warn
from input_fns.sources.records import feature_lists

MAX_CLASSES = 100_000


class BadLabel(BadRecord):
    """A text label has no class."""


class RefusedLabel(UsageError):
    """A `BadLabel` with its place. It is no fault if `preprocess` numbers the labels itself."""


def classes_in(records: Iterable[Any], label: str, source: str) -> list[str] | None:
    """Returns the sorted classes, or None if the label holds raw bytes or free text."""
    found: set[bytes] = set()
    for features in records:
        if label in features:
            values = feature_lists.values_of(features[label])
            found.update(value.strip() for value in values if isinstance(value, bytes))
        if len(found) > MAX_CLASSES:
            return None
    names = [name for name in map(_text, found - {b""}) if name]
    if 2 * len(names) <= len(found - {b""}):
        return None
    # The texts 0 to 11 should be the labels 0 to 11.
    is_numbered = all(name.isdecimal() for name in names)
    classes = sorted(names, key=lambda name: (int(name) if is_numbered else 0, name))
    _warn_of_spellings(classes, label, source)
    return classes


class Numbering:
    """Looks labels up without a table, which every graph and worker would have to initialize."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes, self._known = classes, {name.encode() for name in classes}
        (hashes,) = session.elements(lambda: tf.data.Dataset.from_tensors(_hashed(classes)))
        self._numbers, self._hashes = np.argsort(hashes), np.sort(hashes)

    def check(self, labels: Iterable[bytes]) -> None:
        """Raises BadLabel for one without a class."""
        for label in map(bytes.strip, labels):
            if not label:
                raise BadLabel("the label is missing.")
            if label not in self._known:
                raise BadLabel(
                    f"the label {label[:80].decode(errors='replace')!r} is not among the classes "
                    f"{listing(self._classes)}."
                )

    def __call__(self, labels: tf.Tensor) -> tf.Tensor:
        texts = tf.strings.strip(tf.reshape(labels, [-1]))
        places = tf.searchsorted(self._hashes, _hashed(texts))
        numbers = tf.gather(self._numbers, tf.minimum(places, len(self._classes) - 1))
        is_known = tf.reduce_all(tf.equal(tf.gather(self._classes, numbers), texts))
        with tf.control_dependencies([tf.Assert(is_known, ["A label is not among the classes."])]):
            numbers = tf.reshape(tf.cast(numbers, tf.int32), tf.shape(labels))
        return tf.ensure_shape(numbers, labels.shape)


def _hashed(texts: Any) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(texts, tf.int64.max)


def _text(value: bytes) -> str | None:
    text = value.decode(errors="replace")
    return None if "\ufffd" in text or "\0" in text else text


def _warn_of_spellings(classes: list[str], label: str, source: str) -> None:
    spellings = collections.defaultdict(list)
    for name in classes:
        spellings[selection.folded(name)].append(name)
    if alike := next((group for group in spellings.values() if len(group) > 1), None):
        warn(
            f"In the label {label!r} of {source}, {listing(alike)} count as different classes. "
            "If they are one, spell them alike."
        )
