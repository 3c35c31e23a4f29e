"""Chooses how long and how to train on a table, when no flag says any of that."""

import dataclasses
import math
from collections.abc import Collection
from typing import Any

from estimator_kit.config import file
from estimator_kit.config.options import GROUPS, Options
from estimator_kit.config.options.model import OptimizerOptions, ScheduleOptions
from estimator_kit.config.options.run import DEFAULT_STEPS
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.keys import INPUTS_KEY
from estimator_kit.storage import checkpoints

_METHOD = {"optimizer": "adamw", "learning_rate": 0.003, "schedule": "cosine"}
_LENGTH = ("max_steps", "num_epochs")
_INTERVALS = ("save_checkpoints_steps", "log_every_steps")
_OF_TRAINING = {
    *_LENGTH, "train_batch_size", "init_checkpoint", "preprocess",
    *GROUPS[OptimizerOptions], *GROUPS[ScheduleOptions],
}  # fmt: skip
_EPOCHS, _MOST_STEPS = 20, 30_000
_LARGE_TABLE = 100_000


def applied(options: Options, train_fn: BuiltInputFn | None, stated: Collection[str]) -> Options:
    """Returns the options with the recipe's values, but for those that the user has `stated`."""
    is_plain_table = train_fn and train_fn.source.kind == "table" and not train_fn.id_counts
    if not train_fn or not is_plain_table or options.model != "mlp" or options.feature_columns:
        return options
    stored = file.load_from_run(options.model_dir)
    if stored and checkpoints.on_disk(options.model_dir):
        values = _as_stored(stored, stated)
    elif checkpoints.on_disk(options.model_dir) or _OF_TRAINING & set(stated):
        values = {}
    else:
        width = train_fn.example_specs()[0][INPUTS_KEY].shape[0]
        values = _for_table(train_fn.epoch_size, width)
    return dataclasses.replace(options, **{k: x for k, x in values.items() if k not in stated})


def _for_table(rows: int, width: int) -> dict[str, Any]:
    batch_size = 64 if rows < _LARGE_TABLE else 512
    epoch = rows / batch_size
    steps = max(DEFAULT_STEPS, min(_EPOCHS * epoch, _MOST_STEPS), epoch)
    interval = 100 * math.ceil(steps / 1000)
    return {
        **_METHOD,
        **dict.fromkeys(_INTERVALS, interval),
        "max_steps": math.ceil(steps),
        "train_batch_size": batch_size,
        # A network overfits a short, wide table, unless its weights are held near those of a line.
        "weight_decay": float(f"{min(4, 500 * math.sqrt(width) / rows):.2g}"),
    }


def _as_stored(stored: dict[str, Any], stated: Collection[str]) -> dict[str, Any]:
    """Returns the values of a run that follows the recipe, so that it goes on as it began."""
    if any(stored.get(name) != value for name, value in _METHOD.items()):
        return {}
    names = [*_METHOD, *_INTERVALS, "train_batch_size", "weight_decay"]
    if not set(_LENGTH) & set(stated):
        names += _LENGTH
    return {name: stored[name] for name in names if name in stored}
