"""A user's function that returns a `tf.data.Dataset` of single examples."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract import infeed
from estimator_kit.contract.calling import check_signature, name_of
from estimator_kit.contract.encoder import Encoder
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY, WEIGHT_KEY
from estimator_kit.contract.labels import PlacedLabel
from estimator_kit.contract.wording import gist, listing
from input_fns.base import selection, sequences
from input_fns.base.data_source import LABELS, Columns, Source, Stage
from input_fns.base.findings import Findings, warn, with_progress
from input_fns.base.fitted_state import FittedState, encoder_of
from input_fns.base.session import elements
from input_fns.base.settings import NAMING, Settings
from input_fns.order import Plan, without_autograph
from input_fns.preprocess import needed_texts
from input_fns.sources.images.decoding import resized

SETTINGS = (*NAMING, "image_size", "sequence_length")

_SAMPLE_OF_ENDLESS = 10_000
_ESTIMATED_TEXT_BYTES = 4096
_SHAPE_ADVICE = (
    "--sequence-length pads sequences, and --image-size resizes images. "
    "Return single examples, not batches."
)


@dataclasses.dataclass(eq=False)
class DatasetEncoder(Encoder):
    """What a run keeps of a Dataset: the text features that its `preprocess` function used."""

    kind = "dataset"

    texts: list[str]

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], classes: list[str] | None) -> "DatasetEncoder":
        """Reads what `to_json` returned."""
        return cls(stored.get("texts", []))

    @override
    def to_json(self) -> dict[str, Any]:
        return {"texts": self.texts} if self.texts else {}


class FactorySource(Source):
    """A source of the examples that a user's function returns as a Dataset.

    Calls the function in each graph, as a Dataset belongs to the graph that made it.
    """

    def __init__(
        self, factory: Callable[[], Any], settings: Settings, like: FittedState | None
    ) -> None:
        check_signature(factory, "a Dataset factory", 0, ())
        if settings.side:
            raise UsageError(
                f"--eval-fraction cannot split the Dataset of {name_of(factory)}(). Give a second "
                "function as --eval-data. With TFDS, split='train[:80%]' and 'train[80%:]' do that."
            )
        encoder = encoder_of(like, DatasetEncoder) or DatasetEncoder([])
        fitted_state = FittedState(encoder, settings.shaping(), like.classes if like else None)
        super().__init__(f"{name_of(factory)}()", fitted_state, Findings())
        self._factory, self._settings = factory, settings
        if settings.skip_bad_records:
            warn(f"--skip-bad-records cannot reach into {self.name}. Use Dataset.ignore_errors.")
        with tf.Graph().as_default():
            self._specs = _named(self._dataset().element_spec, self.name)
        self._always, self._texts = self._choose(self._specs, is_like=like is not None)
        self._has_warned = False
        self._use_texts(encoder.texts)

    @override
    def for_preprocess(self, preprocess: Stage | None) -> Source:
        """Returns it with just those of its text features that `preprocess` needs."""
        dense = [name for name in self._texts if isinstance(self._specs[name], tf.TensorSpec)]
        used = []
        if preprocess and dense:
            texts = {name: self._static_specs({name: name}) for name in dense}
            used = needed_texts(preprocess, self._static_specs(self._always), texts)
        unused = [name for name in self._texts if name not in used]
        if unused and not self._has_warned:
            self._has_warned = True
            warn(
                f"Leaving out the text features of {self.name}: {listing(unused)}. "
                "A --preprocess function gets those that it asks for by name."
            )
        if DatasetEncoder(used) == self.fitted_state.encoder:
            return self
        other = copy.copy(self)
        other._use_texts(used)  # noqa: SLF001
        return other

    def _use_texts(self, texts: Sequence[str]) -> None:
        """Settles the columns, with these text features among them, and checks their shapes."""
        if absent := [name for name in texts if name not in self._specs]:
            raise UsageError(
                f"{self.name} lacks {listing(absent)}, which --preprocess used in training. "
                f"It has {listing(self._specs)}."
            )
        encoder = DatasetEncoder(list(texts))
        self.fitted_state = dataclasses.replace(self.fitted_state, encoder=encoder)
        self.findings = Findings()
        self._keys = self._always | {name: name for name in texts}
        self._padded = self._padded_among(self._keys)
        with tf.Graph().as_default():
            sequences.check_mask_names(self._padded, self._keys, self.name)
            example = dict(self.in_order().element_spec)
        self._example_bytes = sum(map(_estimated_bytes, example.values()))
        labels = example.pop(LABELS, None)
        infeed.check_example_shapes(example, labels, self.name, _SHAPE_ADVICE)
        self._count = int(
            self._first(lambda: tf.data.Dataset.from_tensors(self._dataset().cardinality()))
        )
        self._surveyed = False
        if self._padded or self._first(lambda: self.in_order().take(1)) is None:
            self.examine()

    @property
    @override
    def num_examples(self) -> int:
        if self._count == tf.data.INFINITE_CARDINALITY:
            raise UsageError(f"{self.name} never ends. Leave out its repeat(), or give --limit.")
        if self._count == tf.data.UNKNOWN_CARDINALITY:
            self.examine()
        return self._count

    @property
    @override
    def known_examples(self) -> int | None:
        return self._count if self._count > 0 else None

    @override
    def label_extremes(self, read_all: bool) -> list[PlacedLabel]:
        if read_all:
            self.examine()
        return self.findings.label_extremes

    @override
    def examine(self) -> None:
        if self._surveyed:
            return
        endless = self._count == tf.data.INFINITE_CARDINALITY

        def summaries() -> tf.data.Dataset:
            examples = self._dataset().take(_SAMPLE_OF_ENDLESS if endless else -1)
            return examples.map(
                without_autograph(lambda *x: self._summary(self._columns(x)))
            ).batch(256)

        count = 0
        for batch in with_progress(self._elements(summaries), self.name):
            self._note(batch, count)
            count += len(batch["lengths"])
        self.findings.report(f"the start of {self.name}" if endless else self.name, count)
        self._surveyed = True
        if not endless:
            self._count = count

    @override
    def in_order(self) -> tf.data.Dataset:
        return self._dataset().map(
            without_autograph(lambda *x: self._static(self._columns(x), self._padded))
        )

    @override
    def shuffled(self, plan: Plan) -> tf.data.Dataset:
        examples, seen = self.in_order(), plan.seen
        # Counting stops where it no longer matters, which also lets the data be endless.
        count = self.known_examples or tf.maximum(
            examples.take(seen + 1).reduce(np.int64(0), without_autograph(lambda n, _: n + 1)), 1
        )
        one_epoch = without_autograph(
            lambda n: plan.buffer_shuffled(examples, self._example_bytes, n)
        )
        epochs = tf.data.Dataset.range(seen // count, tf.int64.max).flat_map(one_epoch)
        return plan.share.taken_from(epochs.skip(seen % count))

    @override
    def loader(self, staging_dir: str | None) -> Callable[[Any], Columns]:
        return dict

    def _dataset(self) -> tf.data.Dataset:
        dataset = self._factory()
        if not isinstance(dataset, tf.data.Dataset):
            raise UsageError(
                f"{self.name} returned {type(dataset).__name__}. It must return a tf.data.Dataset "
                "of single examples. With TFDS, name one split."
            )
        return dataset.take(self._settings.limit) if self._settings.limit else dataset

    def _choose(self, specs: dict[str, Any], is_like: bool) -> tuple[dict[str, str], list[str]]:
        """Returns the user's name for each of our columns, and the texts that are left out."""
        given = {key: key for key in (LABELS, WEIGHT_KEY) if key in specs}
        names, settings = [name for name in specs if name not in given], self._settings
        if is_like:
            settings = selection.without_absent_roles(settings, names)
        usual = () if LABELS in given else selection.USUAL_LABELS
        chosen = selection.select(names, settings, self.name, usual)
        left_out = []
        if not settings.features:
            texts = [x for x in chosen.features if getattr(specs[x], "dtype", None) == tf.string]
            numeric = [name for name in chosen.features if name not in texts]
            if texts and numeric:
                chosen, left_out = dataclasses.replace(chosen, features=numeric), texts
        keys = given | chosen.by_key(self.name)
        for name in keys.values():
            if not isinstance(specs[name], tf.TensorSpec):
                raise UsageError(
                    f"{name!r} in {self.name} is a {type(specs[name]).__name__}. Make it dense."
                )
        if WEIGHT_KEY in keys and specs[keys[WEIGHT_KEY]].shape.num_elements() != 1:
            raise UsageError(f"The weights of {self.name} must be one number per example.")
        return keys, left_out

    def _static_specs(self, keys: Mapping[str, str]) -> dict[str, tf.TensorSpec]:
        with tf.Graph().as_default():
            specs = {key: self._specs[name] for key, name in keys.items()}
            columns = {key: tf.compat.v1.placeholder(x.dtype, x.shape) for key, x in specs.items()}
            static = self._static(columns, self._padded_among(keys))
        return {key: tf.TensorSpec(value.shape, value.dtype) for key, value in static.items()}

    def _padded_among(self, keys: Mapping[str, str]) -> list[str]:
        return [key for key, name in keys.items() if self._pads(self._specs[name])]

    def _pads(self, spec: tf.TensorSpec) -> bool:
        varies = bool(spec.shape.rank) and spec.shape.as_list()[0] is None
        return bool(self._settings.sequence_length) and varies and spec.shape[1:].is_fully_defined()

    def _columns(self, arguments: tuple[Any, ...]) -> Columns:
        named = _named(arguments if len(arguments) > 1 else arguments[0], self.name)
        return {key: named[name] for key, name in self._keys.items()}

    def _static(self, columns: Columns, padded: Sequence[str]) -> Columns:
        """Gives one example static shapes: it pads sequences, and resizes images and masks."""
        size, length = self._settings.image_size, self._settings.sequence_length
        for key, value in list(columns.items()):
            if length and key in padded:
                columns |= sequences.padded_example(key, value, length)
            elif size and key == LABELS and value.shape.rank in (2, 3):
                columns[key] = resized(value, size, is_mask=True)
            elif size and value.shape.rank == 3 and value.dtype != tf.string:
                columns[key] = resized(value, size)
            elif key == WEIGHT_KEY:
                columns[key] = tf.reshape(tf.cast(value, tf.float32), [])
        return columns

    def _summary(self, columns: Columns) -> Columns:
        """Returns the lengths of one example's sequences, and its lowest and highest label."""
        summary = {"lengths": tf.stack([0, *(tf.shape(columns[key])[0] for key in self._padded)])}
        if LABELS in columns and columns[LABELS].dtype.is_integer:
            labels = tf.reshape(tf.cast(columns[LABELS], tf.int64), [-1])
            # An example without labels counts as one with a 0.
            labels = tf.concat([labels, tf.zeros([1 - tf.sign(tf.size(labels))], tf.int64)], 0)
            summary["labels"] = tf.stack([tf.reduce_min(labels), tf.reduce_max(labels)])
        return summary

    def _note(self, batch: dict[str, Any], first: int) -> None:
        """Adds a batch of summaries to the findings. `first` is its first example's number."""
        if "labels" in batch:
            self.findings.note_labels(
                batch["labels"], lambda row: f"{self.name}, example {first + row + 1:,}"
            )
        for key, lengths in zip(self._padded, batch["lengths"].T[1:].tolist(), strict=True):
            for length in lengths:
                name = "labels" if key == LABELS else key
                self.findings.note_length(name, length, self._settings.sequence_length or 0)

    def _first(self, make: Callable[[], tf.data.Dataset]) -> Any:
        return next(iter(list(self._elements(make))), None)

    def _elements(self, make: Callable[[], tf.data.Dataset]) -> Iterator[Any]:
        try:
            yield from elements(make)
        except tf.errors.OpError as error:
            cause = gist(error.message)
            raise UsageError(f"Reading {self.name} failed: {cause}") from error


def _estimated_bytes(spec: tf.TensorSpec) -> int:
    each = _ESTIMATED_TEXT_BYTES if spec.dtype == tf.string else spec.dtype.size
    return (spec.shape.num_elements() or 0) * each


def _named(element: Any, source: str) -> dict[str, Any]:
    """Flattens features, `(features, labels)` or `(features, labels, weights)` into one dict."""
    parts = element if isinstance(element, tuple) else (element,)
    if len(parts) > 3 or any(map(tf.nest.is_nested, parts[1:])):
        raise UsageError(
            f"{source} must give a dict, (features, labels) or (features, labels, weights), "
            "with one tensor of labels."
        )
    features = parts[0] if isinstance(parts[0], Mapping) else {INPUTS_KEY: parts[0]}
    return _flat(features, "") | dict(zip((LABELS, WEIGHT_KEY), parts[1:], strict=False))


def _flat(nested: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in nested.items():
        is_nested = isinstance(value, Mapping)
        flat |= _flat(value, f"{prefix}{name}/") if is_nested else {f"{prefix}{name}": value}
    return flat
