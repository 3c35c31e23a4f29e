"""Chooses the checkpoint to evaluate or export."""

import logging

from estimator_kit.config.options import Options
from estimator_kit.contract.errors import UsageError
from estimator_kit.storage import checkpoints
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.training.evaluation.history import History

_logger = logging.getLogger(__name__)


def choose(options: Options, newest: Checkpoint | None) -> Checkpoint:
    """Follows `options.checkpoint`. The default is the latest, but the best for an export."""
    folder, which = options.model_dir, options.checkpoint
    if which and which not in ("best", "latest") and not which.isdecimal():
        return checkpoints.from_path(which, "--checkpoint")
    if newest is None:
        raise UsageError(
            f"There is no checkpoint in {folder}, and random weights would mean nothing. "
            "Train first, or check --model-dir."
        )
    if which and which.isdecimal():
        present = checkpoints.on_disk(folder)
        if int(which) not in present:
            steps = ", ".join(map(str, present))
            raise UsageError(f"--checkpoint: {folder} has no step {which}. It has {steps}.")
        return checkpoints.from_path(present[int(which)], "--checkpoint")
    if which == "latest" or (not which and options.mode == "eval"):
        return newest
    found = best(options, history := History(options.model_dir, options, until=newest.step))
    if found and not history.is_settled(newest.step):
        _logger.warning(
            "The last checkpoint, of step %d, has no score, so the best is not known. Step %d "
            "leads those that have one. Taking step %d. To score the rest, use continuous_eval.",
            newest.step,
            found.step,
            (found if which else newest).step,
        )
        return found if which else newest
    if which == "best" and not found:
        raise UsageError(
            f"--checkpoint=best needs --best-metric, and evaluations during training in {folder}."
        )
    return found or newest


def best(options: Options, history: History) -> Checkpoint | None:
    present = checkpoints.on_disk(options.model_dir)
    for step in history.ranking():
        if found := checkpoints.verify(present[step]):
            return found._replace(step=step)
        _logger.warning("The best checkpoint, %s, is damaged. Taking the next best.", present[step])
    return None
