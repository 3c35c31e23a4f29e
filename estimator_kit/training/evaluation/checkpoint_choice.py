"""Chooses the checkpoint to evaluate or export."""

import logging

from estimator_kit.config.options import Options
from estimator_kit.contract.errors import UsageError
from estimator_kit.storage import checkpoints
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.training.evaluation.history import History

_logger = logging.getLogger(__name__)


def choose(options: Options, newest: Checkpoint | None) -> Checkpoint:
    """Returns the checkpoint that `options.checkpoint` names.

    The default is the latest for an evaluation, and the best for an export.
    """
    folder, which = options.model_dir, options.checkpoint
    if which and which not in ("best", "latest") and not which.isdecimal():
        return checkpoints.from_path(which, "--checkpoint")
    if newest is None:
        raise UsageError(
            f"There is no checkpoint in {folder}, and random weights would mean nothing. "
            "Train first, or check --model-dir."
        )
    if which and which.isdecimal():
        return _at_step(folder, which)
    if which == "latest" or (not which and options.mode == "eval"):
        return newest
    history = History(folder, options, until=newest.step)
    found = best(options, history)
    if found and not history.is_settled(newest.step):
        taken = found if which == "best" else newest
        _logger.warning(
            "The last checkpoint, of step %d, has no score, so the best is not known. Step %d "
            "leads those that have one. Taking step %d. To score the rest, use continuous_eval.",
            newest.step,
            found.step,
            taken.step,
        )
        return taken
    if which == "best" and not found:
        raise UsageError(
            f"--checkpoint=best needs --best-metric, and evaluations during training in {folder}."
        )
    return found or newest


def _at_step(folder: str, step: str) -> Checkpoint:
    present = checkpoints.on_disk(folder)
    if int(step) not in present:
        steps = ", ".join(map(str, present))
        raise UsageError(f"--checkpoint: {folder} has no step {step}. It has {steps}.")
    return checkpoints.from_path(present[int(step)], "--checkpoint")


def best(options: Options, history: History) -> Checkpoint | None:
    """Returns the undamaged checkpoint with the best score, or None if none is ranked."""
    present = checkpoints.on_disk(options.model_dir)
    for step in history.ranking():
        if found := checkpoints.verify(present[step]):
            return found._replace(step=step)
        _logger.warning("The best checkpoint, %s, is damaged. Taking the next best.", present[step])
    return None
