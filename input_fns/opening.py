"""Opens a data set of any kind."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract import UsageError, flag
from input_fns import detect
from input_fns.base.data_source import Source
from input_fns.base.fitted_state import FittedState
from input_fns.base.settings import Names, Settings, check_choice
from input_fns.cache import CachedSource
from input_fns.reading import paths
from input_fns.sources import arrays, idx, numpy_files
from input_fns.sources.datasets import FactorySource
from input_fns.sources.images.source import ImageSource
from input_fns.sources.records.source import RecordSource, open_deepvariant
from input_fns.sources.tables.source import TableSource
from input_fns.sources.text import TextSource

_NAMING = ("label_column", "weight_column", "features", "ignore_features")
_TEXT = ("sequence_length", "tokens", "vocabulary_size")
_RECORDS = (*_NAMING, "image_size", "sequence_length")
_FORMATS = {
    "tfrecord": _RECORDS,
    "deepvariant": _RECORDS,
    "npy": (),
    "npz": _NAMING,
    "idx": (),
    "images": ("image_size",),
    "masks": ("image_size",),
    "csv": (*_NAMING, "categorical_columns", "vocabulary_size"),
    "text": _TEXT,
    "corpus": _TEXT,
}
"""The shaping settings that each format of files understands."""
_SETTINGS = _FORMATS | {"arrays": (*_NAMING, "sequence_length"), "Dataset": _RECORDS}
_ENCODED = {"table", "text"}
"""Kinds that reach the model in a form that no other kind shares."""


def open_source(
    data: Any,
    *,
    like: "Source | FittedState | str | os.PathLike[str] | None" = None,
    data_format: str | None = None,
    split: str | None = None,
    label_column: str | None = None,
    weight_column: str | None = None,
    features: Names | Mapping[str, Any] | None = None,
    ignore_features: Names | None = None,
    categorical_columns: Names | None = None,
    decimal_mark: str | None = None,
    image_size: int | str | Sequence[int] | None = None,
    sequence_length: int | None = None,
    tokens: str | None = None,
    vocabulary_size: int | None = None,
    skip_bad_records: bool = False,
    limit: int | None = None,
    cache: bool = False,
) -> Source:
    """Opens a data set for `input_fn_builder`.

    The keywords from `label_column` on, and `data_format`, mean what the flags of those names do.

    Args:
        data: a path, glob, comma list or `name@N` shard spec, or a list of them; arrays, as
            features, `(features, labels)` or `(features, labels, weights)`; or a function without
            arguments that returns a `tf.data.Dataset` of single examples.
        like: the training source, or the model directory or export of a run. The data then gets
            its settings, classes, vocabularies and scaling.
        split: "train", "eval" or a split's own name, for an `.npz` file that holds several.

    Raises:
        UsageError: the data is missing, damaged, or of a kind that a TPU cannot take.
    """
    check_format(data_format)
    settings = Settings.parse(
        label_column=label_column,
        weight_column=weight_column,
        features=features,
        ignore_features=ignore_features,
        categorical_columns=categorical_columns,
        decimal_mark=decimal_mark,
        image_size=image_size,
        sequence_length=sequence_length,
        tokens=tokens,
        vocabulary_size=vocabulary_size,
        skip_bad_records=skip_bad_records,
        limit=limit,
    )
    if isinstance(data, Source):
        if settings != Settings() or like or data_format or split or cache:
            raise UsageError(f"{data.name} is open already. Give the settings when it is opened.")
        return data
    if isinstance(like, str | os.PathLike):
        fitted_state: FittedState | None = FittedState.load(os.path.expanduser(like))
    elif like is None or isinstance(like, Source | FittedState):
        fitted_state = like.fitted_state if isinstance(like, Source) else like
    else:
        raise UsageError(f"`like` takes a source or a model directory, not {type(like).__name__}.")
    return _open(data, data_format, split, settings, cache, fitted_state)


def check_format(data_format: str | None) -> None:
    check_choice("data_format", data_format, list(_FORMATS))


def _open(
    data: Any,
    data_format: str | None,
    split: str | None,
    given: Settings,
    cache: bool,
    like: FittedState | None,
) -> Source:
    settings = like.completed(given) if like else given
    if isinstance(data, tf.data.Dataset):
        raise UsageError(
            "An Estimator builds a new graph for each run, and a Dataset belongs to one graph. "
            "Give a function that makes the Dataset, as in `lambda: tf.data.Dataset...`."
        )
    source: Source
    if specs := _path_specs(data):
        name = ",".join(specs) if len(specs) < 4 else f"{specs[0]} and {len(specs) - 1:,} more"
        kind, found = detect.resolve(paths.expand(specs), data_format, bool(settings.label_column))
        if kind == "text" and not data_format and like and like.fitted.get("is_corpus"):
            kind = "corpus"
        if kind == "npy" and len(found) > len(",".join(specs).split(",")):
            found = numpy_files.features_and_labels(found, name)
        _check_understood(given, kind, name, like)
        source = _open_files(kind, found, name, settings, like, split)
    elif callable(data):
        _check_understood(given, "Dataset", "the function", like)
        source = FactorySource(data, settings, like)
    else:
        _check_understood(given, "arrays", "the data", like)
        source = arrays.open_arrays(data, settings, like)
    kind = source.fitted_state.kind
    if like and like.kind != kind and {like.kind, kind} & _ENCODED:
        raise UsageError(
            f"{source.name} is read as {kind}, but {like.origin} as {like.kind}. "
            "Give data of one kind, or a new --model-dir."
        )
    source = CachedSource(source) if cache else source
    source.reopen = functools.partial(_open, data, data_format, split, given, cache)
    return source


def _open_files(
    kind: str,
    found: list[str],
    name: str,
    settings: Settings,
    like: FittedState | None,
    split: str | None,
) -> Source:
    match kind:
        case "tfrecord":
            return RecordSource(found, name, settings, like)
        case "deepvariant":
            return open_deepvariant(found, settings, like)
        case "npy":
            return numpy_files.open_npy(found, settings, like)
        case "npz":
            return numpy_files.open_npz(found, settings, like, split)
        case "idx":
            return idx.open_idx(found, settings, like)
        case "images" | "masks":
            return ImageSource(found, name, settings, like, masks=kind == "masks")
        case "csv":
            return TableSource(found, name, settings, like)
        case _:
            return TextSource(found, name, settings, like, windows=kind == "corpus")


def _path_specs(data: Any) -> list[str]:
    specs = data if isinstance(data, list | tuple) else [data]
    is_paths = all(isinstance(spec, str | os.PathLike) for spec in specs)
    return [os.fspath(spec) for spec in specs] if is_paths else []


def _check_understood(settings: Settings, kind: str, name: str, like: FittedState | None) -> None:
    """With `like`, a setting is the training data's, which may be of another format."""
    for setting in settings.shaping():
        if setting not in _SETTINGS[kind] and not like:
            raise UsageError(
                f"{flag(setting)} means nothing for {name}, which is read as {kind}. "
                "Leave it out, or see --data-format."
            )
