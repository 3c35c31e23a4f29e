"""Every setting of a run. Flags, config files and `--help` are all derived from this class."""

import dataclasses
import math
import numbers
import os
import typing
from typing import Any

from estimator_kit.contract import UsageError, flag

_DEFAULT_STEPS = 1000


def _option(default: Any, metavar: str, help: str, minimum: int | None = None) -> Any:
    return dataclasses.field(
        default=default, metadata={"metavar": metavar, "help": help, "minimum": minimum}
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is also a flag of `python -m estimator_kit.train`, whose `--help` explains it.

    The fields from `model` on tell that command what to build. `train_and_evaluate` is handed its
    functions, and only passes these fields on in `params`.
    """

    model_dir: str = _option(
        "/tmp/tpu-template", "DIR", "Folder for checkpoints and results. A run resumes from it."
    )
    max_steps: int | None = _option(
        None, "N", f"The global step at which training stops. Default: {_DEFAULT_STEPS}.", 1
    )
    num_epochs: float | None = _option(
        None, "X", "Passes over the training data, in place of --max-steps.", 0
    )
    train_batch_size: int = _option(16, "N", "Examples per training step, over all cores.", 1)
    eval_batch_size: int | None = _option(
        None, "N", "Examples per evaluation step. Default: the training batch size.", 1
    )
    eval_steps: int | None = _option(
        None, "N", "Most batches to evaluate, or 0 for no evaluation. Default: all.", 0
    )
    save_checkpoints_steps: int = _option(100, "N", "Steps between checkpoints.", 1)
    log_every_steps: int = _option(100, "N", "Steps between logged losses.", 1)
    seed: int | None = _option(None, "N", "Fixes the initial weights and the order of the data.", 0)
    verbose: bool = _option(False, "BOOL", "Show TensorFlow's own log and warnings.")

    use_tpu: bool = _option(False, "BOOL", "Run on the TPU that --tpu names.")
    tpu: str | None = _option(
        None,
        "ADDRESS",
        "virtual://N, a Cloud TPU's name, grpc://HOST:PORT or local. Default: the environment's.",
    )
    num_shards: int | None = _option(
        None, "N", "Replicas: 1, or all of the TPU's cores. Default: all.", 1
    )
    iterations_per_loop: int | None = _option(
        None, "N", "Steps that a TPU runs at a time. Default: the steps between checkpoints.", 1
    )

    model: str | None = _option(
        None,
        "NAME",
        "template_cnn, fashion_cnn, mlp, or module:attr of a network. "
        "Default: template_cnn for images, else mlp.",
    )
    optimizer: str = _option("adam", "NAME", "adam, momentum, rmsprop or sgd.")
    learning_rate: float = _option(0.001, "X", "The optimizer's learning rate.", 0)
    num_classes: int | None = _option(
        None, "N", "Number of classes. Default: as many as the training data has, else 10.", 2
    )
    train_data: str | None = _option(
        None,
        "DATA",
        "A file, folder, glob, comma list or name@N, or module:attr of a function that returns a "
        "Dataset. Default: generated images.",
    )
    eval_data: str | None = _option(None, "DATA", "The same, to evaluate on.")
    model_fn: str | None = _option(None, "MODULE:ATTR", "Your own model_fn, in place of --model.")
    input_fn: str | None = _option(
        None,
        "MODULE:ATTR",
        "Your own input_fn, in place of --train-data. If it takes `mode`, it also evaluates.",
    )
    eval_input_fn: str | None = _option(
        None, "MODULE:ATTR", "Your own input_fn, in place of --eval-data."
    )

    data_format: str | None = _option(
        None,
        "NAME",
        "tfrecord, deepvariant, npy, npz, idx, images, masks, csv, text or corpus. "
        "Default: detected.",
    )
    label_column: str | None = _option(
        None, "NAME", "The column or feature to predict. Default: one named like `label`."
    )
    weight_column: str | None = _option(None, "NAME", "How much each example counts.")
    features: str | None = _option(
        None, "NAMES", "The features to use, as in age,town or image:pixels[28x28]. Default: all."
    )
    ignore_features: str | None = _option(None, "NAMES", "Columns or features to leave out.")
    categorical_columns: str | None = _option(
        None, "NAMES", "CSV columns that hold categories, though they look like numbers."
    )
    decimal_mark: str | None = _option(None, "NAME", "point or comma, in a CSV. Default: detected.")
    image_size: str | None = _option(None, "HxW", "Resizes images. HxWxC also sets the channels.")
    sequence_length: int | None = _option(
        None, "N", "Pads or truncates variable-length features. Default for text: 128.", 1
    )
    tokens: str | None = _option(None, "NAME", "bytes or words, for text. Default: bytes.")
    vocabulary_size: int | None = _option(
        None, "N", "Most words, or values of a CSV column. Default: 10000 and 1000.", 1
    )
    skip_bad_records: bool = _option(False, "BOOL", "Skip and count bad records, rows and images.")
    limit: int | None = _option(None, "N", "Use only N examples of each data set.", 1)
    cache: bool = _option(False, "BOOL", "Decode the data once, and keep it in memory.")
    shuffle_buffer: int | None = _option(
        None, "N", "Examples of streamed data that are mixed at a time. Default: 32 MiB of them.", 1
    )
    preprocess: str | None = _option(
        None, "MODULE:ATTR", "A function of each example's features, and optionally its labels."
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked(field, getattr(self, field.name)))
        object.__setattr__(self, "model_dir", os.path.expanduser(self.model_dir))
        if self.num_epochs is None:
            object.__setattr__(self, "max_steps", self.max_steps or _DEFAULT_STEPS)
        elif self.max_steps:
            raise UsageError("Give --max-steps or --num-epochs, not both.")
        elif not self.num_epochs:
            raise UsageError("--num-epochs must be above 0.")


FIELDS = {field.name: field for field in dataclasses.fields(Options)}

ALTERNATIVES = (
    ("max_steps", "num_epochs"),
    ("model", "model_fn"),
    ("train_data", "input_fn"),
    ("eval_data", "eval_input_fn"),
)
"""Pairs of options that say the same thing in two ways."""

_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_ACCEPTED = {bool: bool, int: numbers.Integral, float: numbers.Real, str: str}
_LARGEST_INTEGER = 2**63 - 1


def value_type(field: dataclasses.Field[Any]) -> type:
    return typing.cast(type, (typing.get_args(field.type) or [field.type])[0])


def checked(field: dataclasses.Field[Any], value: Any) -> Any:
    """Returns the value as a plain Python one, or raises UsageError."""
    if value is None and field.default is None:
        return None
    kind, minimum = value_type(field), field.metadata["minimum"]
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, _ACCEPTED[kind]) or isinstance(value, bool) != (kind is bool):
        raise UsageError(f"{flag(field.name)} must be {_DESCRIPTIONS[kind]}, not {value!r}.")
    value = kind(value)
    if value == "":
        raise UsageError(f"{flag(field.name)} must not be empty.")
    if minimum is not None and value < minimum:
        raise UsageError(f"{flag(field.name)} must be at least {minimum}, not {value}.")
    if minimum is not None and (value > _LARGEST_INTEGER or math.isnan(value)):
        raise UsageError(f"{flag(field.name)} is out of range: {value}.")
    return value
