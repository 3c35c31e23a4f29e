"""Records the evaluations that count towards the best checkpoint and an early stop."""

import functools
from collections.abc import Sequence
from typing import Any

from estimator_kit.compat.driver import program
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract.metrics import format_scalars
from estimator_kit.job.job import AfterEvaluation
from estimator_kit.storage import checkpoints
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.training.evaluation import checkpoint_choice, comparability
from estimator_kit.training.evaluation.evaluator import Evaluator
from estimator_kit.training.evaluation.history import History

# A schedule from Python may compare the scores too, where there are several.
_MAY_COMPARE_SCORES = (
    "best_metric", "early_stopping_patience", "plateau_patience", "eval_every_steps",
    "eval_every_epochs",
)  # fmt: skip


class Scorer:
    """Has checkpoints evaluated, and is the one writer of their history.

    The caller must hold the lock of the evaluations' folder.
    """

    history: History
    """Set by `resume_at`, which must come before any other method."""

    def __init__(
        self, evaluator: Evaluator, options: Options, after: Sequence[AfterEvaluation]
    ) -> None:
        self._evaluator, self._options, self._after = evaluator, options, after
        self.latest: tuple[int, dict[str, Any]] | None = None
        """The step and the metrics of this process's last evaluation."""
        self._has_checked_data = False
        self._other_data: str | None = None
        """The name of the data whose scores were set aside, until that is saved."""
        self._rescored: tuple[int, dict[str, Any]] | None = None
        """The step that `check_data` has evaluated again, and its fresh metrics."""

    def resume_at(self, step: int | None) -> None:
        """Reads the stored history up to a step, or with None starts from an empty one."""
        self.history = History(self._options.model_dir, self._options, until=step)

    def forget_undone_steps(self) -> None:
        """Drops from the file the scores of steps that a fall back has undone."""
        if self.history.has_undone_steps:
            self.history.save()

    def check_data(self) -> None:
        """Starts the comparison again if the stored scores are on other data. Writes nothing.

        A digest does not see what a user's function reads, nor all of a large data set. So where
        scores are compared, the best checkpoint is also evaluated again. It competes with that
        new score if the data has changed.
        """
        history, data = self.history, self._evaluator.data
        self._other_data = self._rescored = None
        if self._has_checked_data or not history.metrics:
            return
        differs = data.is_known_to_differ(history.data)
        if checkpoint := self._checkpoint_to_score_again():
            say(f"Checking the stored score of step {checkpoint.step} on {data.name}")
            evaluate = functools.partial(self._evaluator.evaluate_quietly, checkpoint)
            stored = history.metrics[checkpoint.step]
            fresh = evaluate()
            differs = differs or comparability.shows_other_data(stored, fresh, evaluate)
            self._rescored = checkpoint.step, fresh
        elif not history.data.digest:
            differs = history.data.name != data.name
        if differs:
            self._other_data = history.data.name
            history.start_again(data)

    def save_change_of_data(self) -> None:
        """Writes what `check_data` has found, once the command is sure to go ahead."""
        if self._other_data:
            step = self.history.data_changed_at
            say(
                f"The evaluation has changed, so the scores up to step {step}, on "
                f"{self._other_data}, no longer count"
            )
            # First, as after a kill in between the next command does both again.
            self._evaluator.set_events_aside(step)
            if self._rescored:
                self.history.record(*self._rescored, self._evaluator.data)
            else:
                self.history.save()
        self._has_checked_data, self._other_data = True, None

    def _checkpoint_to_score_again(self) -> Checkpoint | None:
        """Returns the best, or else the last scored one that is whole, if scores are compared."""
        if not any(getattr(self._options, name) for name in _MAY_COMPARE_SCORES):
            return None
        if best := checkpoint_choice.best(self._options, self.history):
            return best
        present = checkpoints.on_disk(self._options.model_dir)
        for step in reversed(self.history.metrics):
            if step in present and (found := checkpoints.verify(present[step])):
                return found._replace(step=step)
        return None

    def take_over(self, last: Checkpoint) -> None:
        """Reads what an evaluator in another process has found."""
        self.resume_at(last.step)
        if metrics := self.history.metrics.get(last.step):
            self.latest = last.step, metrics
            self._evaluator.tuner.report(last.step, last.path, metrics)

    def score(self, checkpoint: Checkpoint, beside_training: bool = False) -> None:
        """Evaluates a checkpoint, calls the `after_evaluation` functions and records the score."""
        metrics = self._evaluator.evaluate(checkpoint, beside_training)
        # Called first, so that a kill in between repeats the call rather than loses it.
        for call in self._after:
            with program.outside_any_graph():
                call(checkpoint.step, dict(metrics))
        is_new = checkpoint.step not in self.history.metrics
        self.history.record(checkpoint.step, metrics, self._evaluator.data)
        self.latest = checkpoint.step, metrics
        if is_new and self.history.ranking()[:1] == [checkpoint.step]:
            metric = self.history.metric
            extreme = "lowest" if self.history.direction == "min" else "highest"
            say(f"Best so far, with the {extreme} {format_scalars({metric: metrics[metric]})}")
