"""The outer loop of training: steps, a checkpoint and perhaps an evaluation, over and over."""

import logging

from estimator_kit.console import say
from estimator_kit.contract.errors import UsageError
from estimator_kit.distribution.chief import Chief
from estimator_kit.storage.checkpoint_manager import CheckpointManager
from estimator_kit.training.loop.inner_loop import InnerLoop
from estimator_kit.training.loop.periodic_evaluation import PeriodicEvaluation
from estimator_kit.training.loop.saving import CheckpointWriter
from estimator_kit.training.loop.stopping import StopConditions
from estimator_kit.training.loop.training_session import TrainingSession
from estimator_kit.training.session.stepper import InputEnded
from estimator_kit.training.setup import Setup

_logger = logging.getLogger(__name__)


class OuterLoop:
    """Follows the timetable: decides when to save, when to evaluate and when to end."""

    def __init__(
        self,
        *,
        setup: Setup,
        session: TrainingSession,
        inner_loop: InnerLoop,
        stop: StopConditions,
        writer: CheckpointWriter,
        manager: CheckpointManager,
        evaluation: PeriodicEvaluation,
        chief: Chief | None,
    ) -> None:
        self._setup = setup
        self._session = session
        self._inner_loop = inner_loop
        self._stop = stop
        self._writer = writer
        self._manager = manager
        self._evaluation = evaluation
        self._chief = chief
        self._workers_have_stopped = False

    def run(self, is_warm_start: bool) -> None:
        """Trains to the last step or to a stop, and saves that step."""
        session, timetable = self._session, self._setup.timetable
        self._evaluation.decide_who_evaluates(session.step)
        if is_warm_start:
            self._save_warm_start()
        if self._manager.newest and self._evaluation.is_due_at_start(session.step):
            self._evaluate()
        while not self._is_over():
            before = session.step
            next_evaluation = timetable.next_evaluation(before)
            try:
                self._inner_loop.run_until(timetable.next_save(before))
            except InputEnded:
                self._stop_at_end_of_input()
            if self._is_over():
                self._stop_the_workers()
            if session.step > before:
                self._save(before)
            # The caller evaluates the last step.
            if next_evaluation <= session.step < timetable.last and not self._stop.is_interrupted():
                self._evaluate()
        self._stop_the_workers()

    def _is_over(self) -> bool:
        return self._session.step >= self._setup.timetable.last or self._stop.should_stop()

    def _save_warm_start(self) -> None:
        step, last = self._session.step, self._setup.timetable.last
        self._save(before=step - 1)
        if step >= last:
            say(
                f"No steps to run: --init-step starts at step {step}, and training ends "
                f"at step {last}. Raise --max-steps, or leave out --init-step."
            )

    def _save(self, before: int) -> None:
        """Saves the present step. `before` is the step at which the last stretch began."""
        step, evaluation = self._session.step, self._evaluation
        # Other workers may have taken the step that was listed.
        pinned = any(before < each <= step for each in self._setup.timetable.listed)
        listener_stops = self._writer.save(
            self._session.raw, step, pinned, lambda: evaluation.history(step).protected()
        )
        if listener_stops:
            self._stop.request_stop()
        self._setup.watchdog.beat()
        evaluation.decide_who_evaluates(step)
        if self._setup.job.options.early_stopping_patience and not evaluation.runs_here:
            self._stop_early_if_due()  # By the scores of another process.

    def _evaluate(self) -> None:
        if not self._evaluation.runs_here:
            return
        newest = self._manager.newest
        assert newest
        self._session.wait_for_host_calls()
        self._evaluation.evaluate(newest)
        self._stop_early_if_due()

    def _stop_early_if_due(self) -> None:
        step = self._session.step
        if reason := self._evaluation.history(step).reason_to_stop():
            self._stop.request_stop()
            say(f"Stopping early at step {step}: {reason}")

    def _stop_at_end_of_input(self) -> None:
        if self._session.step == 0:
            raise UsageError("The training input ended before step 1 was complete. Repeat it.")
        self._stop.request_stop()
        _logger.warning(
            "The training input ended at step %d of %d. Repeat the dataset to go on.",
            self._session.step,
            self._setup.timetable.last,
        )

    def _stop_the_workers(self) -> None:
        """Ends a cluster's steps, once, so that the last checkpoint holds all of them."""
        program = self._session.program
        if self._chief and program.in_cluster and not self._workers_have_stopped:
            self._session.stepper.all_continue(False)
            self._chief.stop_the_workers(waits=not program.agreement)
            self._session.refresh_step()
            self._workers_have_stopped = True
