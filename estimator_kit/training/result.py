"""What a run reports, and `result.json`."""

import contextlib
import dataclasses
import os
from typing import Any

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import state_files

_FILE = "result.json"
_FORMAT = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result:
    """What a run has come to. `train_and_evaluate` returns it, and `result.json` holds it."""

    global_step: int
    metrics: dict[str, Any]
    """The evaluation of that step. Empty if there was none."""
    best: dict[str, Any] | None = None
    """The `global_step` and the `metrics` of the best checkpoint by `best_metric`."""
    export_dir: str | None = None


def write(result: Result, model_dir: str) -> None:
    """Replaces the model directory's `result.json`."""
    state_files.write(os.path.join(model_dir, _FILE), _FORMAT, dataclasses.asdict(result))


def earlier(model_dir: str) -> Result | None:
    """Returns the result that an earlier command has left, or None."""
    # Nothing depends on it, so one that cannot be read is simply replaced.
    with contextlib.suppress(UsageError, TypeError):
        fields = state_files.read(os.path.join(model_dir, _FILE), _FORMAT)
        return Result(**fields) if fields else None
    return None
