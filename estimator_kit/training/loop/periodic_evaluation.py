"""Evaluates between training steps, unless a cluster's evaluator task does so."""

import contextlib

from estimator_kit.distribution.chief import Chief
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.supervision.signals import Signals
from estimator_kit.training.evaluation.history import History
from estimator_kit.training.evaluation.scorer import Scorer
from estimator_kit.training.loop.progress import Progress
from estimator_kit.training.setup import Setup


class PeriodicEvaluation:
    """The trainer's side of evaluation. `scorer` is None for a job that does not evaluate."""

    def __init__(
        self,
        setup: Setup,
        scorer: Scorer | None,
        progress: Progress,
        signals: Signals,
        chief: Chief | None,
    ) -> None:
        self._options = setup.job.options
        self._timetable = setup.timetable
        self._watchdog = setup.watchdog
        self._progress = progress
        self._signals = signals
        self._chief = chief
        self._own_scorer = scorer
        self._active_scorer = scorer
        """None also while the cluster's evaluator task does the evaluations."""

    @property
    def runs_here(self) -> bool:
        """Whether this process evaluates at present."""
        return self._active_scorer is not None

    def decide_who_evaluates(self, step: int) -> None:
        """Leaves the evaluations to an evaluator task while there is one, and else takes them."""
        if self._chief and self._chief.has_an_evaluator():
            self._active_scorer = None
        elif self._own_scorer and not self._active_scorer:
            self._active_scorer = self._own_scorer
            self._active_scorer.resume_at(step)

    def history(self, step: int) -> History:
        """Returns the scores so far, from the file if another process evaluates."""
        if self._active_scorer:
            return self._active_scorer.history
        return History(self._options.model_dir, self._options, until=step)

    def is_due_at_start(self, step: int) -> bool:
        """Returns whether to evaluate the checkpoint that training starts from.

        That sets a warm start's score to beat, or makes up for a kill just after a save.
        """
        if not self._active_scorer:
            return False
        scores = self._active_scorer.history.metrics
        if step in scores:
            return False
        # With --init-step, the step does not show whether any training has happened.
        is_untrained = step == 0 or self._options.init_step
        if self._options.init_checkpoint and is_untrained and not scores:
            return True
        return step != 0 and self._timetable.next_evaluation(step - 1) == step

    def evaluate(self, checkpoint: Checkpoint) -> None:
        """Scores a checkpoint while training is paused. It needs `runs_here`."""
        assert self._active_scorer
        with (
            self._progress.paused(),
            self._chief.paused() if self._chief else contextlib.nullcontext(),
            self._signals.deferred(False),  # All is saved, so a signal need not wait.
            self._watchdog.watching(None),
        ):
            self._active_scorer.score(checkpoint, beside_training=True)
