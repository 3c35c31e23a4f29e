"""Compares a checkpoint with a graph's variables, before anything is restored."""

import logging
from typing import Any

from estimator_kit.compat.driver import savers
from estimator_kit.contract import AVERAGE, UsageError
from estimator_kit.storage import checkpoints

_logger = logging.getLogger(__name__)

_OBJECT_BASED = "_CHECKPOINTABLE_OBJECT_GRAPH"


def warn_of_dropped_averages(path: str, scaffold: Any) -> None:
    """Warns if training on would save no moving average, where the checkpoint has one."""
    dropped = checkpoints.reader(path).get_variable_to_shape_map().keys() - savers.restored_by(
        scaffold
    )
    if any(name.endswith(AVERAGE) for name in dropped):
        _logger.warning(
            "%s has a moving average of the weights, which this run drops: it will evaluate and "
            "export the plain weights. To keep it, stop now and give --moving-average-decay.",
            path,
        )


def check_same_model(path: str, scaffold: Any) -> None:
    """Raises UsageError if the scaffold's saver, or else the graph's, could not restore it."""
    saved = checkpoints.reader(path).get_variable_to_shape_map()
    if _OBJECT_BASED in saved:  # A saver translates such names by itself.
        return
    differences = []
    for name, wanted in sorted(savers.restored_by(scaffold).items()):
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
