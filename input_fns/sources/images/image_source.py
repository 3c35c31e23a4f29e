"""Image files with classes, with masks, or with neither."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY
from estimator_kit.contract.labels import PlacedLabel
from estimator_kit.contract.serving import Serving
from estimator_kit.contract.wording import listing
from input_fns.base import data_source
from input_fns.base.data_source import LABELS, Columns, Stage
from input_fns.base.findings import BadRecord, Findings, with_progress
from input_fns.base.fitted_state import FittedState, encoder_of
from input_fns.base.formats import Format
from input_fns.base.indexed import IndexedSource
from input_fns.base.settings import Settings
from input_fns.reading import files, fingerprints, splitting
from input_fns.sources.images import folders, headers, inspection
from input_fns.sources.images.folders import Entry
from input_fns.sources.images.format_fitting import Fitter, warn_if_large
from input_fns.sources.images.image_encoder import ImageEncoder

_SAMPLE_SIZE = 128
_READERS = 8
_ENCODED_KEY = "image/encoded"


class ImageSource(IndexedSource):
    """A source of image files. It stores their names, and reads them as they are needed."""

    def __init__(
        self,
        paths: list[str],
        name: str,
        settings: Settings,
        like: FittedState | None,
        masks: bool = False,
    ) -> None:
        findings = Findings(settings.skip_bad_records)
        found = (
            folders.with_masks(paths, name, findings) if masks else folders.by_class(paths, name)
        )
        classes = _classes(found, like)
        entries = folders.in_turns(found)[: settings.limit] if settings.limit else found
        if not entries:
            findings.report(name, 0)
        sample = entries[:: math.ceil(len(entries) / _SAMPLE_SIZE)]
        encoder = _encoder(sample, entries, settings, Fitter(name, like, settings.pretrained))
        self._formats = encoder.formats
        self.name = name
        if not like and not self._formats[INPUTS_KEY].resizes:
            warn_if_large(self._formats[INPUTS_KEY].shape, name)

        sampled_bytes = sum(files.size(x.image) for x in sample if files.exists(x.image))
        total_bytes = sampled_bytes * len(entries) / len(sample)
        is_small = (
            len(entries) <= data_source.MAX_CHECKED_IMAGES
            and total_bytes <= data_source.MAX_CHECKED_BYTES
        )
        self._examined = is_small or settings.skip_bad_records
        self._are_plain = self._examined  # Until a check finds otherwise.
        if self._examined:
            entries = self._checked(entries, findings)
        else:
            self._checked(sample, findings)
        findings.report(name, len(entries))

        store = {INPUTS_KEY: np.array([entry.image.encode() for entry in entries], object)}
        if masks:
            store[LABELS] = np.array([str(entry.mask).encode() for entry in entries], object)
        elif classes and entries[0].class_name is not None:
            numbers = {label: number for number, label in enumerate(classes)}
            store[LABELS] = np.array([numbers[str(x.class_name)] for x in entries], np.int32)
            findings.note_labels(store[LABELS], lambda row: store[INPUTS_KEY][row].decode())
        self._entries = entries  # Those of both sides, as the masks of either may show a class.
        if side := settings.side:
            is_taken = side.takes(splitting.hashes_of(map(_name_in_class, entries)), name)
            store = {key: rows[is_taken] for key, rows in store.items()}
            name = side.named(name)
        super().__init__(name, FittedState(encoder, settings.shaping(), classes), findings, store)

    @override
    def label_extremes(self, read_all: bool) -> list[PlacedLabel]:
        if read_all and LABELS in self._formats:
            self.examine()
        return self.findings.label_extremes

    @override
    def examine(self) -> None:
        if not self._examined:
            self._checked(self._entries, self.findings)
            self._examined = True

    @override
    def label_digest(self) -> str | None:
        """Returns a digest of the images' classes or masks, or None if there are no labels.

        The data's fingerprint may miss both: the classes are in no file, and it samples the files.
        """
        if LABELS not in self._store:
            return None
        if LABELS in self._formats:
            return fingerprints.of_files([str(entry.mask) for entry in self._stored_entries()])
        return fingerprints.of_arrays([self._store[LABELS]])

    @override
    def streamed_files(self) -> Iterable[str]:
        for entry in self._stored_entries():
            yield from filter(None, (entry.image, entry.mask))

    @override
    def decoder(self) -> Stage:
        def decode(example: Columns) -> Columns:
            decoded = {
                key: form.decode(tf.io.read_file(example[key]), self._are_plain)
                for key, form in self._formats.items()
            }
            return example | decoded

        return decode

    @override
    def finish(self, columns: Columns) -> Columns:
        form = self._formats[INPUTS_KEY]
        return columns | {INPUTS_KEY: tf.cast(columns[INPUTS_KEY], tf.float32) / float(form.white)}

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        def decode(example: Columns) -> Columns:
            return {INPUTS_KEY: self._formats[INPUTS_KEY].decode(example[_ENCODED_KEY])}

        def from_examples(examples: tf.Tensor) -> Columns:
            parsed = tf.io.parse_example(
                examples, {_ENCODED_KEY: tf.io.FixedLenFeature([], tf.string)}
            )
            return self.finish(data_source.map_examples(decode, parsed))

        recipe = [
            self._formats[INPUTS_KEY].as_step(INPUTS_KEY),
            data_source.scaling(INPUTS_KEY, 0, self._formats[INPUTS_KEY].white),
        ]
        return Serving(specs, dict, from_examples, recipe=recipe)

    @override
    def identities(self, items: Any, names: Sequence[str]) -> dict[str, Any]:
        return super().identities(items, names) | {"file": self._store[INPUTS_KEY][items]}

    def _stored_entries(self) -> list[Entry]:
        numbers = np.arange(self.num_examples)
        names = [map(bytes.decode, self._store[key][numbers]) for key in self._formats]
        return [Entry(image, None, *mask) for image, *mask in zip(*names, strict=True)]

    def _checked(self, entries: list[Entry], findings: Findings) -> list[Entry]:
        """Returns the entries that can be decoded, and notes the others and the masks' labels."""
        good = []
        for entry, place, outcome in with_progress(self._outcomes(entries), self.name):
            if isinstance(outcome, BadRecord):
                findings.bad(place, outcome)
                continue
            good.append(entry)
            for label in outcome:
                findings.note_label(int(label), place)
        return good

    def _outcomes(self, entries: list[Entry]) -> Iterator[tuple[Entry, str, BadRecord | list[int]]]:
        """Checks each entry. Yields it, the file read last, and its problem or extreme labels."""
        with contextlib.ExitStack() as stack:
            checks = [stack.enter_context(inspection.checking(x)) for x in self._formats.values()]

            def outcome(entry: Entry) -> tuple[Entry, str, BadRecord | list[int]]:
                place = entry.image
                try:
                    found = image = checks[0](_content(place), place)
                    if entry.mask:
                        place = entry.mask
                        found = checks[1](_content(place), place)
                        inspection.check_pair(image.header, found.header)
                except BadRecord as problem:
                    return entry, place, problem
                if not (image.header.is_plain and found.header.is_plain):
                    self._are_plain = False
                return entry, place, found.labels

            pool = stack.enter_context(concurrent.futures.ThreadPoolExecutor(_READERS))
            remaining = iter(entries)
            while chunk := list(itertools.islice(remaining, 8 * _READERS)):
                yield from pool.map(outcome, chunk)


def _name_in_class(entry: Entry) -> bytes:
    """Returns what tells an image from the others, wherever their folder is."""
    return f"{entry.class_name or ''}/{os.path.basename(entry.image)}".encode()


def _classes(entries: list[Entry], like: FittedState | None) -> list[str] | None:
    """Returns the training data's classes, which must cover the entries', or else their own."""
    names = {entry.class_name for entry in entries if entry.class_name is not None}
    if like and like.classes:
        for entry in entries:
            if entry.class_name is not None and entry.class_name not in like.classes:
                raise UsageError(
                    f"{entry.image}: its class {entry.class_name!r} is not among those of "
                    f"{like.origin}: {listing(like.classes)}. Rename or remove its folder."
                )
        return like.classes
    # Folders named 0 to 11 should be the labels 0 to 11.
    is_numbered = all(name.isdecimal() for name in names)
    return sorted(names, key=lambda name: (int(name) if is_numbered else 0, name)) or None


def _encoder(
    sample: list[Entry], entries: list[Entry], settings: Settings, fitter: Fitter
) -> ImageEncoder:
    """Takes the formats of the training data's files, and learns those that it did not have."""
    trained = encoder_of(fitter.like, ImageEncoder)
    if trained:
        images = trained.images
    else:
        images = fitter.images(_readable(entry.image for entry in sample), settings.image_size)
    if sample[0].mask is None:
        return ImageEncoder(images)
    if trained and trained.masks:
        masks = trained.masks
    else:
        sampled = _readable(str(entry.mask) for entry in sample)
        every = _readable(str(entry.mask) for entry in entries)
        masks = fitter.masks(sampled, settings.image_size, more=every)
    return ImageEncoder(images, dataclasses.replace(masks, shape=images.shape[:2]))


def _readable(paths: Iterable[str]) -> Iterator[bytes]:
    for path in paths:
        with contextlib.suppress(BadRecord):  # Checking each file will report it.
            yield _content(path)


def _content(path: str) -> bytes:
    try:
        if (size := files.size(path)) > inspection.MAX_FILE_BYTES:
            raise BadRecord(f"it has {size:,} bytes, above the limit of 1 GiB for an image.")
        with files.opened(path) as stream:
            return stream.read(size)
    except UsageError as error:
        raise BadRecord(str(error).replace(path, "it", 1)) from None


def _open_unlabelled(
    paths: list[str], name: str, settings: Settings, like: FittedState | None
) -> ImageSource:
    """Takes every image, in folders that need not be named after the classes."""
    found = folders.every_image(paths, name)[: settings.limit]
    if like:
        like = dataclasses.replace(like, classes=None)
        settings = like.completed(settings)
    return ImageSource(found, name, dataclasses.replace(settings, limit=None), like)


IMAGES = Format(
    ImageSource, ("image_size",), recognizes=headers.is_image, open_unlabelled=_open_unlabelled
)
MASKS = Format(functools.partial(ImageSource, masks=True), ("image_size",))
