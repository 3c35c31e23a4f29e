"""Evaluations that count: towards the best checkpoint and an early stop."""

import logging
from collections.abc import Sequence
from typing import Any

from estimator_kit.common.metrics import format_scalars
from estimator_kit.compat.driver import program
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.job.job import AfterEvaluation
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.training.evaluation.evaluator import Evaluator
from estimator_kit.training.evaluation.history import FILE, History

_logger = logging.getLogger(__name__)


class Scorer:
    """The one writer of the history. The caller must hold the lock of the evaluations' folder."""

    def __init__(
        self, evaluator: Evaluator, options: Options, after: Sequence[AfterEvaluation]
    ) -> None:
        self._evaluator, self._options, self._after = evaluator, options, after
        self.latest: tuple[int, dict[str, Any]] | None = None
        """The step and the metrics of this process's last evaluation."""

    def resume_at(self, step: int | None) -> None:
        self.history = History(self._options.model_dir, self._options, until=step)

    def forget_undone_steps(self) -> None:
        """Drops from the file the scores of steps that a fall back has undone."""
        if self.history.has_undone_steps:
            self.history.save()

    def warn_of_other_data(self) -> None:
        is_compared = self._options.best_metric or self._options.early_stopping_patience
        if is_compared and self.history.metrics and self.history.data != self._evaluator.data:
            _logger.warning(
                "The scores to beat are on %s, not %s. If the data differs, delete %s in %s.",
                self.history.data,
                self._evaluator.data,
                FILE,
                self._options.model_dir,
            )

    def take_over(self, last: Checkpoint) -> None:
        """Reads what an evaluator in another process has found."""
        self.resume_at(last.step)
        if metrics := self.history.metrics.get(last.step):
            self.latest = last.step, metrics
            self._evaluator.tuner.report(last.step, last.path, metrics)

    def score(self, checkpoint: Checkpoint, beside_training: bool = False) -> None:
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
