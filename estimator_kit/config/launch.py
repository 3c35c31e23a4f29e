"""Joins what a job service says to what the user has said."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from estimator_kit.config import cluster
from estimator_kit.config.options import OPTIONS
from estimator_kit.config.services import base, sagemaker, tuning, vertex

_logger = logging.getLogger(__name__)


def undo_sagemaker_quirks(typed: Mapping[str, str]) -> dict[str, str]:
    """Undoes what SageMaker does to hyperparameters. It writes a null as an empty value."""
    if not sagemaker.is_detected():
        return dict(typed)
    return {
        name: sagemaker.as_typed(value) if OPTIONS[name].takes_list else value
        for name, value in typed.items()
        if value and not (name == "model_dir" and sagemaker.is_unasked(value))
    }


def options_of_the_service(
    asked: Mapping[str, Any], say: Callable[[str], object]
) -> dict[str, Any]:
    """Returns the options that the environment adds."""
    cluster.detect()  # A malformed one is refused before TensorFlow loads.
    taken = base.of_estimator()
    service = next((each for each in (sagemaker, vertex) if each.is_detected()), None)
    taken |= service.offers(asked) if service else {}
    taken = {name: offer for name, offer in taken.items() if name not in asked}
    if service or taken:
        say(base.describe(service.NAME if service else "TF_CONFIG", taken))
    if path := tuning.path():
        say(f"Detected tuning trial {vertex.trial() or 0}: each evaluation goes to {path}")
    if "model_dir" in asked and vertex.is_shared_by_trials(asked["model_dir"]):
        _logger.warning(
            "All trials seem to share %s, and would resume each other's checkpoints. Leave out "
            "--model-dir, and give the job a base output directory.",
            asked["model_dir"],
        )
    return {name: offer.value for name, offer in taken.items()}
