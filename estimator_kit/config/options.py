"""Every setting of a run. Flags, config files and `--help` are all derived from this class."""

import dataclasses
import math
import numbers
import os
import typing
from typing import Any

from estimator_kit.contract import UsageError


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
    max_steps: int = _option(1000, "N", "The global step at which training stops.", 1)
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
        "template_cnn, fashion_cnn, or module:attr of a network. Default: template_cnn.",
    )
    optimizer: str = _option("adam", "NAME", "adam, momentum, rmsprop or sgd.")
    learning_rate: float = _option(0.001, "X", "The optimizer's learning rate.", 0)
    num_classes: int | None = _option(
        None, "N", "Number of classes. Default: the largest training label plus one, else 10.", 2
    )
    train_data: str | None = _option(
        None, "FILE", "IDX file of images, with its labels beside it. Default: generated images."
    )
    eval_data: str | None = _option(None, "FILE", "IDX file of images to evaluate on.")
    model_fn: str | None = _option(None, "MODULE:ATTR", "Your own model_fn, in place of --model.")
    input_fn: str | None = _option(
        None,
        "MODULE:ATTR",
        "Your own input_fn, in place of --train-data. If it takes `mode`, it also evaluates.",
    )
    eval_input_fn: str | None = _option(
        None, "MODULE:ATTR", "Your own input_fn, in place of --eval-data."
    )

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, checked(field, getattr(self, field.name)))


FIELDS = {field.name: field for field in dataclasses.fields(Options)}

ALTERNATIVES = (("model", "model_fn"), ("train_data", "input_fn"), ("eval_data", "eval_input_fn"))
"""Pairs of options that say the same thing in two ways."""

_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_ACCEPTED = {bool: bool, int: numbers.Integral, float: numbers.Real, str: str}
_LARGEST_INTEGER = 2**63 - 1


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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
