"""Evaluates the checkpoints of a trainer in another process."""

import logging
import time
from collections.abc import Callable

from estimator_kit.config import file
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files
from estimator_kit.job import model_dir
from estimator_kit.storage import checkpoints
from estimator_kit.training.evaluation.scorer import Scorer

_logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


def follow(
    scorer: Scorer,
    options: Options,
    last_step: int,
    is_over: Callable[[], bool] = lambda: False,
    next_due: Callable[[int], int] = lambda done: done + 1,
) -> None:
    """Scores the checkpoints in order as they appear, until training is over.

    Args:
        is_over: tells whether the trainer has written its last checkpoint.
        next_due: gives, for the last step that was scored, the earliest one to score next.
    """
    folder, timeout = options.model_dir, options.eval_timeout
    unreadable: set[int] = set()
    waiting_since = time.monotonic()
    while True:
        was_over = is_over()  # Asked first, so that no last checkpoint slips in between.
        saved = _finished_checkpoints(folder)
        if saved:
            scorer.resume_at(max(saved))
            scorer.check_data()
            scorer.save_change_of_data()
            scorer.forget_undone_steps()
        # After a change of the data it goes on from the last step that had a score.
        done = max([*scorer.history.metrics, scorer.history.data_changed_at - 1, -1])
        if reason := scorer.history.reason_to_stop():
            say(f"Stopping early at step {done}: {reason}")
            return
        pending = [step for step in saved if step > done and step not in unreadable]
        pending = [step for step in pending if step == 0 or step >= next_due(max(done, 0))]
        if pending:
            step = pending[0]
            if not _score(scorer, step, saved[step]):
                unreadable.add(step)
                _logger.warning("Skipping %s, which is damaged or gone.", saved[step])
            waiting_since = time.monotonic()
        elif was_over or max([done, *unreadable]) >= last_step:
            return
        elif timeout is not None and time.monotonic() - waiting_since >= timeout:
            say(f"No new checkpoint came within {timeout:g} s")
            return
        else:
            time.sleep(_POLL_SECONDS)


def _score(scorer: Scorer, step: int, path: str) -> bool:
    """Scores a checkpoint. Returns False if it is damaged, or the trainer has deleted it."""
    scorer.history.hold(step)
    if not (checkpoint := checkpoints.verify(path)):
        return False
    try:
        scorer.score(checkpoint._replace(step=step))
    except Exception:
        # The trainer may have looked for a hold just before this one was written.
        if checkpoints.verify(path):
            raise
        return False
    return True


def wait_for_trainer(options: Options) -> bool:
    """Waits until the model directory holds a run. Returns whether it had to wait."""
    folder, began, has_waited = options.model_dir, time.monotonic(), False
    model_dir.check_usable(options)
    while file.NAME not in files.names_in(folder) and not checkpoints.on_disk(folder):
        if options.eval_timeout is not None and time.monotonic() - began >= options.eval_timeout:
            raise UsageError(f"No run started in {folder} within --eval-timeout. Check the path.")
        if not has_waited:
            say(f"Waiting for a run to start in {folder}")
        has_waited = True
        time.sleep(_POLL_SECONDS)
    return has_waited


def _finished_checkpoints(folder: str) -> dict[int, str]:
    """Returns the paths, by step, of the checkpoints that are not still being written.

    The index file names a checkpoint only once it is complete. Its graph comes just before.
    """
    index = checkpoints.paths_in_index(folder)
    present = checkpoints.on_disk(folder)
    newest = checkpoints.step_in_name(index[-1]) if index else None
    if newest is None:
        return {step: path for step, path in present.items() if checkpoints.has_graph(path)}
    return {step: path for step, path in present.items() if step <= newest}
