"""Numbers the text labels of records by their sorted classes."""

from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base import hashing, vocabulary
from input_fns.base.findings import BadRecord
from input_fns.sources.records import feature_lists
from input_fns.sources.records.feature_lists import FeatureMap

MAX_CLASSES = 100_000


class BadLabel(BadRecord):
    """A text label has no class."""


class RefusedLabel(UsageError):
    """A `BadLabel` with its place. It is no fault if `preprocess` numbers the labels itself."""


def classes_in(records: Iterable[FeatureMap], label: str, source: str) -> list[str] | None:
    """Returns the sorted classes, or None if the label holds raw bytes or free text."""
    found: set[bytes] = set()
    for features in records:
        if label in features:
            values = feature_lists.values_of(features[label])
            found.update(value.strip() for value in values if isinstance(value, bytes))
        if len(found) > MAX_CLASSES:
            return None
    found.discard(b"")
    names = [name for name in map(_text, found) if name]
    if 2 * len(names) <= len(found):
        return None
    # The texts 0 to 11 should be the labels 0 to 11.
    is_numbered = all(name.isdecimal() for name in names)
    classes = sorted(names, key=lambda name: (int(name) if is_numbered else 0, name))
    vocabulary.warn_of_spellings(classes, f"the label {label!r} of {source}")
    return classes


class Numbering:
    """Turns text labels into the numbers of their classes.

    It uses no lookup table, which every graph and worker would have to initialize.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes, self._known = classes, {name.encode() for name in classes}
        self._lookup = hashing.Lookup(classes, np.arange(len(classes)), unknown=-1)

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
        """Returns the labels' numbers, through ops that fail on a label without a class."""
        numbers = self._lookup.in_graph(tf.strings.strip(labels))
        check = tf.Assert(tf.reduce_all(numbers >= 0), ["A label is not among the classes."])
        with tf.control_dependencies([check]):
            return tf.identity(numbers)


def _text(value: bytes) -> str | None:
    """Returns the bytes as text, or None if they are not."""
    text = value.decode(errors="replace")
    return None if "\ufffd" in text or "\0" in text else text
