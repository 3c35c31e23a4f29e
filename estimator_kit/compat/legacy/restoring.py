"""Lets a stock Estimator's choice of checkpoint be checked before it restores."""

import inspect
from collections.abc import Callable
from typing import Any

from estimator_kit.compat.patches import Patch, Scope

_TRAINING = Patch(
    "estimator.estimator:Estimator.train",
    Scope.RUN,
    "Sets a damaged checkpoint aside, and resumes from the last whole one",
)
_READING = Patch(
    "estimator.estimator:Estimator._actual_eval,predict,_export_all_saved_models",
    Scope.RUN,
    "Takes the last whole checkpoint, if the newest is damaged and none is named",
)
_LATEST = Patch(
    "estimator.estimator:Estimator.latest_checkpoint",
    Scope.RUN,
    "Names the last whole checkpoint, which `train_and_evaluate` then evaluates",
)


def check_before_restoring(
    repair: Callable[[str], None], replacement: Callable[[str], str | None]
) -> None:
    """Has every Estimator consult these two functions, which take a model directory.

    Args:
        repair: is called on the chief before it trains.
        replacement: returns the checkpoint to read, or None if Estimator's own choice is good.
    """

    def train(method: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        if estimator.config.is_chief:
            repair(estimator.model_dir)
        return method(estimator, *args, **kwargs)

    def read(method: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(method).bind(estimator, *args, **kwargs)
        if not call.arguments.get("checkpoint_path"):
            path = replacement(estimator.model_dir)
            if path:
                call.arguments["checkpoint_path"] = path
        return method(*call.args, **call.kwargs)

    _TRAINING.wrap(train)
    _READING.wrap(read)
    _LATEST.wrap(lambda method, estimator: replacement(estimator.model_dir) or method(estimator))
