"""Opens a data set of any kind."""

import dataclasses
import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model.feature_columns import FeatureColumns
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag
from estimator_kit.pretrained.model import Pretrained
from estimator_kit.process import memory
from input_fns import detect
from input_fns.base import formats
from input_fns.base.data_source import Source
from input_fns.base.fitted_state import FittedState
from input_fns.base.settings import OF_THE_SPLIT, Names, Settings
from input_fns.cache import CachedSource
from input_fns.reading import paths
from input_fns.reading.splitting import Side
from input_fns.sources import arrays, datasets
from input_fns.sources.tables import formats as tables
from input_fns.sources.tables.readers import typed


def open_source(
    data: Any,
    *,
    like: "Source | FittedState | str | os.PathLike[str] | None" = None,
    data_format: str | None = None,
    split: str | None = None,
    eval_fraction: float | None = None,
    label_column: Names | None = None,
    weight_column: str | None = None,
    features: Names | Mapping[str, Any] | None = None,
    ignore_features: Names | None = None,
    categorical_columns: Names | None = None,
    id_columns: Names | None = None,
    list_columns: Names | None = None,
    bucket_columns: Names | None = None,
    crosses: Names | None = None,
    text_column: Names | None = None,
    encoding: str | None = None,
    column_names: Names | None = None,
    decimal_mark: str | None = None,
    date_order: str | None = None,
    image_size: int | str | Sequence[int] | None = None,
    sequence_length: int | None = None,
    tokens: str | None = None,
    vocabulary_size: int | None = None,
    skip_bad_records: bool = False,
    limit: int | None = None,
    cache: bool = False,
    pretrained: str | os.PathLike[str] | None = None,
    feature_columns: Any = None,
) -> Source:
    """Opens a data set for `input_fn_builder`.

    The keywords from `label_column` on, and `data_format`, mean what the flags of those names do.

    Args:
        data: a path, glob, comma list or `name@N` shard spec, or a list of them; a pandas or
            Arrow table; arrays, as features, `(features, labels)` or `(features, labels, weights)`;
            or a function without arguments that returns a `tf.data.Dataset` of single examples.
        like: the training source, or the model directory or export of a run. The data then gets
            its settings, classes, vocabularies and scaling.
        split: "train", "eval" or a split's own name, for an `.npz` file that holds several.
            With `eval_fraction`, it chooses the side, by default "train".
        eval_fraction: the share of the data that is held out for evaluation. Without it, all of
            the data is read, whatever `like` held out.
        pretrained: the model that will get the data. It supplies the vocabulary of a
            `text_column`, and the default `image_size`.
        feature_columns: `tf.feature_column`s. The features are then those that they name, raw.

    Raises:
        UsageError: the data is missing, damaged, or of a kind that a TPU cannot take.
    """
    if feature_columns is None and isinstance(like, Source):
        feature_columns = like.feature_columns
    settings = Settings.parse(
        data_format=data_format,
        split=split,
        eval_fraction=eval_fraction,
        encoding=encoding,
        label_column=label_column,
        weight_column=weight_column,
        features=features,
        ignore_features=ignore_features,
        categorical_columns=categorical_columns,
        id_columns=id_columns,
        list_columns=list_columns,
        bucket_columns=bucket_columns,
        crosses=crosses,
        text_column=text_column,
        column_names=column_names,
        decimal_mark=decimal_mark,
        date_order=date_order,
        image_size=image_size,
        sequence_length=sequence_length,
        tokens=tokens,
        vocabulary_size=vocabulary_size,
        skip_bad_records=skip_bad_records,
        limit=limit,
        pretrained=None if pretrained is None or like else Pretrained.load(pretrained),
        feature_columns=None if feature_columns is None else FeatureColumns.parse(feature_columns),
    )
    if isinstance(data, Source):
        if settings != Settings() or like or cache:
            raise UsageError(f"{data.name} is open already. Give the settings when it is opened.")
        return data
    fitted_state = _fitted_state_of(like)
    advice = "Give less data, or run it with more memory."
    if cache:
        advice = "Leave out --cache."
    with memory.shortage_explained("opening the data", advice):
        if eval_fraction and split == "eval" and not fitted_state:
            training = dataclasses.replace(settings, split="train")
            fitted_state = _open(data, training, False, None).fitted_state
        return _open(data, settings, cache, fitted_state)


def _open(data: Any, given: Settings, cache: bool, like: FittedState | None) -> Source:
    """Opens the data, and leaves in the source a way to open it again like other data."""
    settings = _with_side(like.completed(given) if like else given, given)
    source = _source_of(data, given, settings, like)
    if settings.side and settings.side.splits_equal_examples is not None:
        decided = {"splits_equal_examples": settings.side.splits_equal_examples}
        kept = source.fitted_state.settings | decided
        source.fitted_state = dataclasses.replace(source.fitted_state, settings=kept)
    if like:
        _check_same_kind(source, like)
    trial_limit = like.trial_limit if like else None
    if source.fitted_itself and source.fits_features and source.known_examples == settings.limit:
        trial_limit = settings.limit
    source.fitted_state = dataclasses.replace(
        source.fitted_state,
        trial_limit=trial_limit,
        label_codings=like.label_codings if like else {},
    )
    if cache:
        source = CachedSource(source)
    source.feature_columns = given.feature_columns
    source.reopen = functools.partial(_open, data, given, cache)
    return source


def _with_side(settings: Settings, given: Settings) -> Settings:
    """Returns the settings with the side to read, or without a split if none was asked for."""
    if given.eval_fraction is None:
        return dataclasses.replace(settings, eval_fraction=None, splits_equal_examples=None)
    side = Side(given.eval_fraction, given.split == "eval", settings.splits_equal_examples)
    # Of an archive with several splits, both sides come from the training data.
    return dataclasses.replace(settings, side=side, split="train")


def _source_of(data: Any, given: Settings, settings: Settings, like: FittedState | None) -> Source:
    """Returns the source for this kind of data. `settings` adds those of `like` to `given`."""
    if isinstance(data, tf.data.Dataset):
        raise UsageError(
            "An Estimator builds a new graph for each run, and a Dataset belongs to one graph. "
            "Give a function that makes the Dataset, as in `lambda: tf.data.Dataset...`."
        )
    if specs := _path_specs(data):
        name = ",".join(specs) if len(specs) < 4 else f"{specs[0]} and {len(specs) - 1:,} more"
        given_paths = paths.expand(specs)
        kind, found = detect.resolve(given_paths, settings)
        chosen = formats.every()[kind]
        _check_understood(given, chosen.settings, f"{name}, which is read as {kind}", like)
        if "id_columns" not in chosen.settings:  # A table has a source of its own for them.
            settings = _with_raw_features(settings)
        source = chosen.open(found, name, settings, like)
        source.paths, source.given_paths = found, given_paths
        return source
    if typed.is_table(data):
        _check_understood(given, tables.SETTINGS, "a table", like)
        return tables.open_in_memory(data, settings, like)
    settings = _with_raw_features(settings)
    if callable(data):
        _check_understood(given, datasets.SETTINGS, "a function that returns a Dataset", like)
        return datasets.FactorySource(data, settings, like)
    _check_understood(given, arrays.SETTINGS, "arrays", like)
    return arrays.open_arrays(data, settings, like)


def _with_raw_features(settings: Settings) -> Settings:
    """Chooses the features that the feature columns take, text included, unless the user has."""
    if settings.features or not settings.feature_columns:
        return settings
    return dataclasses.replace(settings, features=list(settings.feature_columns.raw_specs))


def _fitted_state_of(like: object) -> FittedState | None:
    if like is None or isinstance(like, FittedState):
        return like
    if isinstance(like, Source):
        return like.fitted_state
    if isinstance(like, str | os.PathLike):
        return FittedState.load(os.path.expanduser(like))
    raise UsageError(f"`like` takes a source or a model directory, not {type(like).__name__}.")


def _check_same_kind(source: Source, like: FittedState) -> None:
    """Refuses data of a kind that cannot stand in for the training data's."""
    own, trained = source.fitted_state.encoder, like.encoder
    if own.kind != trained.kind and (own.is_exclusive or trained.is_exclusive):
        raise UsageError(
            f"{source.name} is read as {own.kind}, but {like.origin} as {trained.kind}. "
            "Give data of one kind, or a new --model-dir."
        )


def _path_specs(data: Any) -> list[str]:
    """Returns the paths and patterns that `data` consists of, or none if it is other data."""
    specs = data if isinstance(data, list | tuple) else [data]
    is_paths = all(isinstance(spec, str | os.PathLike) for spec in specs)
    return [os.fspath(spec) for spec in specs] if is_paths else []


def _check_understood(
    settings: Settings, understood: Sequence[str], data: str, like: FittedState | None
) -> None:
    """Refuses a setting that this format does not use.

    With `like` it refuses none, as the settings are the training data's, whose format may differ.
    """
    of_tables = [name for name in ("column_names", "date_order") if getattr(settings, name)]
    for name in (*settings.shaping(), *of_tables):
        if name not in (*understood, *OF_THE_SPLIT) and not like:
            raise UsageError(
                f"{flag(name)} means nothing for {data}. Leave it out, or see --data-format."
            )
