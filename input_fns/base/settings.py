"""How to read a data set: the keywords of `open_source`, checked."""

import dataclasses
import io
import numbers
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract import parts
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import flag
from estimator_kit.pretrained.model import Pretrained
from input_fns.reading.splitting import Side

Names = str | Sequence[str]

NAMING = ("label_column", "weight_column", "features", "ignore_features")
OF_COLUMNS = ("categorical_columns", "id_columns", "list_columns", "bucket_columns", "crosses")
_OF_SEQUENCES = ("text_column", "sequence_length", "tokens", "vocabulary_size")
OF_THE_SPLIT = ("eval_fraction", "splits_equal_examples")
_SHAPING = (*NAMING, *OF_COLUMNS, "image_size", *_OF_SEQUENCES, *OF_THE_SPLIT)
"""The settings that decide what the model receives, and so stay with a run."""

MAX_SEQUENCE_LENGTH = 1 << 24
MAX_IMAGE_PIXELS = 150_000_000  # TensorFlow's decoders give up a little above this.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The keywords of `open_source`. Each means what the flag of its name does."""

    label_column: str | None = None
    weight_column: str | None = None
    features: list[str] | None = None
    ignore_features: list[str] | None = None
    categorical_columns: list[str] | None = None
    id_columns: list[str] | None = None
    list_columns: list[str] | None = None
    bucket_columns: list[str] | None = None
    crosses: list[str] | None = None
    text_column: list[str] | None = None
    image_size: list[int] | None = None
    sequence_length: int | None = None
    tokens: str | None = None
    vocabulary_size: int | None = None
    eval_fraction: float | None = None
    data_format: str | None = None
    split: str | None = None
    encoding: str | None = None
    column_names: list[str] | None = None
    decimal_mark: str | None = None
    date_order: str | None = None
    skip_bad_records: bool = False
    limit: int | None = None
    pretrained: Pretrained | None = None
    """What the training data is fitted to. Other data follows that, and does not need it."""
    feature_columns: Any = None
    """The `FeatureColumns` that take the features raw, if there are any."""
    splits_equal_examples: bool | None = None
    """No keyword, but what `Side` decided when the run's data was first split."""
    side: Side | None = None
    """No keyword, but the side of `eval_fraction` that `split` chooses. None reads everything."""

    @classmethod
    def parse(cls, **given: Any) -> "Settings":
        """Checks the keywords, and brings each to one form. Raises UsageError."""
        given = dataclasses.asdict(cls()) | given
        _check_choice("data_format", given["data_format"], parts.FORMATS)
        _check_encoding(given["encoding"])
        if isinstance(given["label_column"], list | tuple):
            given["label_column"] = ",".join(given["label_column"])
        for name in ("features", "ignore_features", "text_column", "column_names", *OF_COLUMNS):
            given[name] = _names(given[name])
        for name in ("sequence_length", "vocabulary_size", "limit"):
            given[name] = whole_number(name, given[name], minimum=1)
        if (given["sequence_length"] or 0) > MAX_SEQUENCE_LENGTH:
            raise UsageError(f"--sequence-length must be at most {MAX_SEQUENCE_LENGTH:,}.")
        given["image_size"] = image_size_of(given["image_size"])
        _check_choice("tokens", given["tokens"], ("bytes", "words"))
        mark = given["decimal_mark"]
        given["decimal_mark"] = {".": "point", ",": "comma"}.get(mark, mark)
        _check_choice("decimal_mark", given["decimal_mark"], ("point", "comma"))
        _check_choice("date_order", given["date_order"], ("dmy", "mdy"))
        given["eval_fraction"] = _fraction(given["eval_fraction"], given["split"])
        return cls(**given)

    def shaping(self) -> dict[str, Any]:
        """Returns the given settings that decide what the model gets, and so stay with a run."""
        return {name: getattr(self, name) for name in _SHAPING if getattr(self, name) is not None}


def whole_number(name: str, value: Any, minimum: int) -> int | None:
    """Returns a setting as an int, or raises UsageError unless it is one from `minimum` up."""
    if value is None:
        return None
    if not isinstance(value, numbers.Integral) or isinstance(value, bool) or int(value) < minimum:
        raise UsageError(f"{flag(name)} must be a whole number from {minimum} up, not {value!r}.")
    return int(value)


def _fraction(value: Any, split: str | None) -> float | None:
    if value is None:
        return None
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise UsageError(f"--eval-fraction must be between 0 and 1, such as 0.2, not {value!r}.")
    if split not in (None, "train", "eval"):
        raise UsageError(f"With eval_fraction, split is 'train' or 'eval', not {split!r}.")
    return float(value)


def _check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(f"{flag(name)} has no choice {value!r}. Use one of {', '.join(choices)}.")


def _check_encoding(encoding: str | None) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, TypeError):
        raise UsageError(
            f"--encoding: there is no {encoding!r}. Use one such as utf-8, cp1252 or shift_jis."
        ) from None


def _names(value: Names | Mapping[str, Any] | None) -> list[str] | None:
    if isinstance(value, Mapping):
        value = [_typed_name(name, feature) for name, feature in value.items()]
    if isinstance(value, str):
        value = split_commas(value)
    return [name.strip() for name in value or () if name.strip()] or None


def _typed_name(name: str, feature: Any) -> str:
    """Spells an entry of `tf.io.parse_example`'s features as the flag does."""
    kinds = {"int64": "int", "float32": "float", "string": "string"}
    kind = kinds.get(getattr(getattr(feature, "dtype", None), "name", ""))
    if kind and isinstance(feature, tf.io.VarLenFeature):
        return f"{name}:{kind}[?]"
    if kind and isinstance(feature, tf.io.FixedLenFeature) and feature.default_value is None:
        return f"{name}:{kind}[{'x'.join(map(str, feature.shape))}]"
    raise UsageError(
        f"features[{name!r}] must be a VarLenFeature, or a FixedLenFeature without a default."
    )


def image_size_of(value: Any) -> list[int] | None:
    """Parses `--image-size` into a height, a width and perhaps a number of channels."""
    if value is None:
        return None
    parts = value if isinstance(value, tuple | list) else re.split("[xX\u00d7,]", str(value))
    size = [int(part) if str(part).strip().isdecimal() else 0 for part in parts]
    if len(size) == 1:
        size = [size[0], size[0]]
    if not size or min(size) < 1 or size[2:] not in ([], [1], [3]):
        raise UsageError(
            "--image-size takes a side, HEIGHTxWIDTH, or HEIGHTxWIDTHxCHANNELS with 1 or 3 "
            f"channels, such as 224x224, not {value!r}."
        )
    if size[0] * size[1] > MAX_IMAGE_PIXELS:
        raise UsageError(f"--image-size must come to at most {MAX_IMAGE_PIXELS:,} pixels.")
    return size
