"""Compares a checkpoint with a graph's variables, before anything is restored."""

import re
from typing import Any

from estimator_kit.compat.driver import savers
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import AVERAGE, LABEL_SCALE
from estimator_kit.storage import checkpoints

_OBJECT_BASED = "_CHECKPOINTABLE_OBJECT_GRAPH"


def check_keeps_averages(path: str, scaffold: Any) -> None:
    """Raises UsageError if training on would save no moving average, where the checkpoint has."""
    kept = savers.restored_by(scaffold)  # Empty for a kind of saver that does not tell.
    had_average = any(AVERAGE in x for x in checkpoints.reader(path).get_variable_to_shape_map())
    if had_average and kept and not any(AVERAGE in name for name in kept):
        raise UsageError(
            f"{path} has a moving average of the weights, which this run would drop. Give the "
            "run's --moving-average-decay again, or in Python its with_moving_average. To go on "
            f"without it, give a new --model-dir and --init-checkpoint={path}."
        )


def is_label_scale(name: str) -> bool:
    """Returns whether a variable of this name is a built regression's scale."""
    return bool(re.fullmatch(rf"{LABEL_SCALE}(_\d+)?", name))


def check_same_model(path: str, scaffold: Any) -> None:
    """Raises UsageError if the scaffold's saver, or else the graph's, could not restore it."""
    saved = checkpoints.reader(path).get_variable_to_shape_map()
    if _OBJECT_BASED in saved:  # A saver translates such names by itself.
        return
    differences = []
    restored = savers.restored_by(scaffold)
    if any(map(is_label_scale, saved)) and restored and not any(map(is_label_scale, restored)):
        differences.append(
            "it has learned scaled labels, as Regression(mean=..., deviation=...) does"
        )
    for name, wanted in sorted(restored.items()):
        if name not in saved:
            differences.append(f"it has no {name}")
        elif wanted.shape is not None and saved[name] != wanted.shape:
            differences.append(f"its {name} is {saved[name]}, not {wanted.shape}")
    if differences:
        more = f"; and {len(differences) - 3} more" if len(differences) > 3 else ""
        raise UsageError(
            f"{path} is a checkpoint of another model, optimizer or shape of data: "
            f"{'; '.join(differences[:3])}{more}. Give the settings that it was trained with, "
            "or a new --model-dir."
        )
