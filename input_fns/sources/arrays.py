"""Examples given as NumPy arrays."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.encoder import PlainEncoder
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY, WEIGHT_KEY
from estimator_kit.contract.serving import Serving
from estimator_kit.contract.wording import listing
from input_fns.base import selection, sequences
from input_fns.base.data_source import LABELS, Columns, scaling
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState
from input_fns.base.indexed import IndexedSource
from input_fns.base.settings import NAMING, Settings
from input_fns.base.stores import Array, Chosen, Rows
from input_fns.reading import fingerprints, splitting
from input_fns.sources.images.decoding import resized

_OF_SHAPES = ("image_size", "sequence_length")
SETTINGS = (*NAMING, *_OF_SHAPES)

_VALUES_AT_A_TIME = 1 << 20
_ENCODER = PlainEncoder("arrays")


class ArraySource(IndexedSource):
    """A source of the caller's arrays, which it holds as they are, without a copy."""

    def __init__(
        self,
        columns: Mapping[str, Any],
        name: str,
        settings: Settings,
        like: FittedState | None,
        labels_name: str | None = None,
    ) -> None:
        findings = Findings()
        store: dict[str, Array] = {}
        raw = settings.feature_columns.raw_specs if settings.feature_columns else {}
        for key, values in columns.items():
            if (
                key in raw
                and raw[key].dtype == tf.string
                and np.asarray(values).dtype.kind in "OSU"
            ):
                store[key] = np.char.encode(np.asarray(values, str)).astype(object)
            elif settings.sequence_length and _is_list_of_sequences(values):
                sequences.check_mask_names([key], columns, name)
                store |= _padded(key, values, settings.sequence_length, findings)
            else:
                store[key] = _as_array(values, key, name)
        _check_counts(store, name)

        def place(row: int) -> str:
            return f"{labels_name or name}, row {row:,}"

        classes = like.classes if like else None
        if LABELS in store:
            own_classes = None
            if store[LABELS].dtype.kind in "OSU":
                store[LABELS], own_classes = _numbered(store[LABELS], classes, place)
            if like and like.encoder == _ENCODER and bool(own_classes) != bool(classes):
                raise UsageError(
                    f"Of {name} and {like.origin}, one has text for labels and the other numbers. "
                    "Label them alike."
                )
            classes = own_classes or classes
            _refuse_first(~np.isfinite(store[LABELS]), "the label is missing or infinite", place)
            findings.note_labels(store[LABELS], place)
        if WEIGHT_KEY in store:
            store[WEIGHT_KEY] = _weights(store[WEIGHT_KEY], store.get(LABELS), name)
        findings.report(name, len(next(iter(store.values()))))
        self._all_labels = store.get(LABELS)  # A limit does not make it other data.
        self._arrays = [store[key][: settings.limit] for key in sorted(store)]
        kept: dict[str, Rows] = {key: rows[: settings.limit] for key, rows in store.items()}
        self._whole_name, self._numbers = name, None
        if side := settings.side:
            is_taken = side.takes(splitting.hashes_of(_contents(store)), name)
            self._numbers = np.flatnonzero(is_taken)[: settings.limit]
            kept = {key: Chosen(rows, self._numbers) for key, rows in store.items()}
            name = side.named(name)
        super().__init__(name, FittedState(_ENCODER, settings.shaping(), classes), findings, kept)
        self._size, self._images = settings.image_size, _images_in(store, settings, name)

    @override
    def finish(self, columns: Columns) -> Columns:
        def stretched(key: str, batch: tf.Tensor) -> tf.Tensor:
            is_mask = batch.dtype != tf.uint8 and not batch.dtype.is_floating
            with_channels = batch if batch.shape.rank == 4 else batch[..., None]
            result = resized(
                with_channels, self._size or (), is_mask or key == LABELS, antialias=True
            )
            return result if batch.shape.rank == 4 else result[..., 0]

        return columns | {key: stretched(key, columns[key]) for key in self._images}

    @override
    def label_digest(self) -> str | None:
        """Covers labels from files, as the paths leave out one that is found beside them."""
        if not self.paths or self._all_labels is None:
            return None
        return fingerprints.of_arrays([self._all_labels])

    @override
    def fingerprint(self) -> str | None:
        return super().fingerprint() or fingerprints.of_arrays(self._arrays)

    @override
    def place_of(self, number: int) -> str:
        row = number if self._numbers is None else self._numbers[number]
        return f"{self._whole_name}, row {row:,}"


class PixelSource(ArraySource):
    """Scales uint8 images to [0, 1], and gives grey ones a channel axis."""

    @override
    def finish(self, columns: Columns) -> Columns:
        columns = super().finish(columns)
        scaled = tf.cast(columns[INPUTS_KEY], tf.float32) / 255.0
        return columns | {INPUTS_KEY: scaled[..., None] if scaled.shape.rank == 3 else scaled}

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        return Serving(specs, dict, recipe=[scaling(INPUTS_KEY, 0, 255)])


def open_arrays(data: Any, settings: Settings, like: FittedState | None) -> ArraySource:
    """Opens features, `(features, labels)` or `(features, labels, weights)`."""
    parts = data if isinstance(data, tuple) and len(data) in (2, 3) else (data,)
    features, labels, weights = (*parts, None, None)[:3]
    if isinstance(features, Mapping):
        if not features:
            raise UsageError("Give at least one feature.")
        # A dict's "label" stays a feature unless asked for: the tuple is how labels are given.
        present = selection.without_absent_roles(settings, list(features)) if like else settings
        chosen = selection.select(list(features), present, "arrays", usual_labels=())
        columns = {key: features[name] for key, name in chosen.by_key("arrays").items()}
    else:
        names = settings.shaping().keys() & set(NAMING)
        if names and like is None:
            raise UsageError(
                f"{min(names)} chooses among named arrays. Give the features as a dict."
            )
        columns = {INPUTS_KEY: features}
    for key, values in ((LABELS, labels), (WEIGHT_KEY, weights)):
        if values is not None:
            columns[key] = values
    return ArraySource(columns, "arrays", settings, like)


def _contents(store: Mapping[str, Array]) -> Iterator[bytes]:
    """Yields each example's features as bytes, which do not depend on the numbers' type.

    The labels are left out, as a new class may change the numbers of the others.
    """
    features = [store[key] for key in sorted(store) if key not in (LABELS, WEIGHT_KEY)]
    step = max(1, _VALUES_AT_A_TIME // max(1, sum(each[:1].size for each in features)))
    for start in range(0, len(features[0]), step):
        parts = [each[start : start + step] for each in features]
        matrices = [each.reshape(len(each), -1) for each in parts]
        texts = [each for each in matrices if each.dtype == object]
        numbers = [each for each in matrices if each.dtype != object]
        flat = np.hstack(numbers) if numbers else np.zeros((len(texts[0]), 0))
        rows = map(bytes, flat.astype("<c8" if flat.dtype.kind == "c" else "<f8", order="C"))
        if texts:
            rows = map(b"\0".join, zip(rows, *np.hstack(texts).T, strict=True))
        yield from rows


def _images_in(store: Mapping[str, Array], settings: Settings, name: str) -> list[str]:
    """Returns the keys of what `image_size` resizes: the images, and their masks."""
    if not settings.image_size:
        return []
    grids = {key: rows.shape[1:3] for key, rows in store.items() if rows.ndim in (3, 4)}
    sizes = [size for key, size in grids.items() if key not in (LABELS, WEIGHT_KEY)]
    if not sizes:
        raise UsageError(
            f"--image-size means nothing for {name}, which has no images. Leave it out."
        )
    largest = max(sizes, key=min)  # By the shorter side.
    return [key for key, size in grids.items() if size == largest]


def _title(key: str) -> str:
    return {LABELS: "labels", WEIGHT_KEY: "weights"}.get(key, repr(key))


def _as_array(values: Any, key: str, name: str) -> Array:
    what = f"The {_title(key)} array" if key in (LABELS, WEIGHT_KEY) else f"Feature {key!r}"
    ragged = UsageError(
        f"{what} has rows of different lengths. Give a sequence_length to pad them to. "
        "Features with labels go in a tuple, not a list."
    )
    try:
        array = np.asarray(values)
    except ValueError:
        raise ragged from None
    if array.ndim == 0:
        raise UsageError(
            f"{what} is a single value of type {type(values).__name__}. "
            "Give an array with one row per example."
        )
    if array.dtype.kind == "O" and _is_list_of_sequences(array):
        raise ragged
    is_text_label = key == LABELS and array.dtype.kind in "OSU"
    if array.dtype.kind not in "biufc" and not is_text_label:
        raise UsageError(
            f"{what} has dtype {array.dtype} in {name}, and a TPU takes numbers only. "
            "Encode it as numbers, or ignore it."
        )
    return array


def _is_list_of_sequences(values: Any) -> bool:
    is_objects = isinstance(values, np.ndarray) and values.dtype.kind == "O" and values.ndim == 1
    if not (is_objects or isinstance(values, list)) or not len(values):
        return False
    return all(isinstance(row, list | tuple) or np.ndim(row) > 0 for row in values)


def _padded(key: str, values: Any, length: int, findings: Findings) -> dict[str, Array]:
    """Returns the sequences, cut or padded to `length`, and their mask."""
    rows = [_as_array(row, key, "arrays") for row in values]
    filled = [row for row in rows if len(row)] or rows  # An empty list has no dtype to go by.
    if len({row.shape[1:] for row in filled}) > 1:
        raise UsageError(f"{_title(key)} varies in more than its length. Pad the other dimensions.")
    dtype = np.result_type(*{row.dtype for row in filled})
    padded = np.zeros((len(rows), length, *filled[0].shape[1:]), dtype)
    mask = np.zeros((len(rows), length), np.float32)
    for index, row in enumerate(rows):
        findings.note_length("labels" if key == LABELS else key, len(row), length)
        if len(row):
            padded[index, : len(row)] = row[:length]
            mask[index, : len(row)] = 1
    return {key: padded, sequences.mask_name(key): mask}


def _check_counts(store: Mapping[str, Array], name: str) -> None:
    if len({len(rows) for rows in store.values()}) > 1:
        counts = ", ".join(f"{_title(key)} has {len(rows):,}" for key, rows in store.items())
        raise UsageError(f"The counts of examples in {name} differ: {counts}.")


def _numbered(
    labels: Array, classes: list[str] | None, place: Callable[[int], str]
) -> tuple[Array, list[str] | None]:
    """Returns text labels as the numbers of their classes, and those classes.

    Objects that are all numbers become plain numbers, and have no classes.
    """
    if labels.dtype.kind == "O":
        is_text = np.vectorize(lambda label: isinstance(label, str | bytes), otypes=[bool])(labels)
        if not is_text.any():
            dtype = float if None in labels else np.array(labels.tolist()).dtype
            return labels.astype(dtype), None
        _refuse_first(~is_text, "the label is missing, or not text like the others", place)
    found, positions = np.unique(labels, return_inverse=True)
    names = [x.decode(errors="replace") if isinstance(x, bytes) else str(x) for x in found]
    classes = classes or names
    numbers = {label: number for number, label in enumerate(classes)}
    ids = np.array([numbers.get(x, -1) for x in names], np.int32)[positions].reshape(labels.shape)
    if (ids < 0).any():
        row = np.argwhere(ids < 0)[0]
        raise UsageError(
            f"{place(row[0])}: the label {str(labels[tuple(row)])!r} is not among the training "
            f"data's classes, {listing(classes)}."
        )
    return ids, classes


def _weights(weights: Array, labels: Array | None, name: str) -> Array:
    if weights.size == len(weights):
        weights = weights.reshape(-1)
    elif labels is None or weights.shape != labels.shape:
        raise UsageError(
            f"The weights of {name} have shape {weights.shape}. Give one per example or per label."
        )
    weights = weights.astype(np.float32)
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    _refuse_first(wrong, "the weight is negative or not finite", lambda row: f"{name}, row {row:,}")
    return weights


def _refuse_first(wrong: Array, problem: str, place: Callable[[int], str]) -> None:
    if wrong.any():
        row = np.argwhere(wrong)[0, 0]
        raise UsageError(f"{place(row)}: {problem}. Correct it, or remove the row.")
