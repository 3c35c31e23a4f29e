"""Trains in one session, which stays open through saves and evaluations."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import events
from estimator_kit.compat.driver.program import Program
from estimator_kit.config.options import Options
from estimator_kit.console import say
from estimator_kit.contract.errors import NotFinite, UsageError
from estimator_kit.distribution.chief import Chief
from estimator_kit.job.timetable import Timetable, next_multiple
from estimator_kit.storage import matching
from estimator_kit.storage.checkpoint_manager import CheckpointManager
from estimator_kit.supervision.signals import Signals
from estimator_kit.supervision.watchdog import Watchdog
from estimator_kit.training.evaluation.history import History
from estimator_kit.training.evaluation.scorer import Scorer
from estimator_kit.training.loop.profiling import Profiler
from estimator_kit.training.loop.progress import Progress
from estimator_kit.training.loop.saving import CheckpointWriter
from estimator_kit.training.loop.warm_start import WarmStart
from estimator_kit.training.session import orders
from estimator_kit.training.session.stepper import ENDS_OF_INPUT, InputEnded, Stepper

_logger = logging.getLogger(__name__)
_v1 = tf.compat.v1

_STUCK_AFTER_STEPS = 100
_GIVE_UP_AFTER_STEPS = 10_000  # More than anyone accumulates gradients over.


@dataclasses.dataclass
class Trainer:
    options: Options
    timetable: Timetable
    manager: CheckpointManager
    scorer: Scorer | None
    warm_start: WarmStart | None
    progress: Progress
    signals: Signals
    watchdog: Watchdog
    writes_summaries: bool
    before_session: Callable[[], None]
    on_start: Callable[[int], None]
    chief: Chief | None

    def run(self, program: Program) -> None:
        """Returns once the last step, or the one at which it was told to stop, is saved."""
        start = self.manager.newest
        if start:
            matching.check_same_model(start.path, program.scaffold)
            matching.check_keeps_averages(start.path, program.scaffold)
        self.before_session()
        self._program, self._stops, self._idle_steps = program, False, 0
        self._last_length = 0
        self._workers_have_stopped, self._own_scorer = False, self.scorer
        self._writer = CheckpointWriter(program, self.manager, self.options.model_dir)
        self._profiler = Profiler(
            self.options.profile_steps,
            self.options.tensorboard_dir or self.options.model_dir,
        )
        self._stepper, self._summaries = Stepper(program), self._own_summaries()
        step_tensor = _v1.train.get_global_step().read_value()
        self._fetches = [program.results, *self.progress.scalars.values()]
        # A hook may change the step, and a TPU's is read only once a loop.
        self._fetches_step = not program.step_hooks()
        if self._fetches_step:
            with tf.control_dependencies(tf.nest.flatten(program.work)):
                self._fetches.append(_v1.train.get_global_step().read_value())
        first = [self.watchdog, *filter(None, [self.warm_start]), orders.Opening()]
        with (
            contextlib.ExitStack() as until_hooks_have_ended,
            self.watchdog.watching("Training"),
            self._stepper.opened(start and start.path, first, [self._writer]) as self._raw,
        ):
            self._read_step = self._raw.make_callable(step_tensor)
            self._step = self._summarized = int(self._read_step())
            self.on_start(self._step)
            self.progress.start(self._step, resumed=bool(start))
            until_hooks_have_ended.enter_context(self.signals.deferred())
            try:
                self._train()
                orders.give("close")
            except ENDS_OF_INPUT as error:
                if type(error) in ENDS_OF_INPUT:  # The session would take it for a success.
                    raise RuntimeError(f"Saving or evaluating failed: {error!r}") from error
                raise
            finally:
                self._profiler.stop_unless_due(None)
                self.manager.wait_for_save()

    def _train(self) -> None:
        self._settle_who_evaluates()
        if self.warm_start:
            self._save(self._step - 1)
            if self._step >= self.timetable.last:
                say(
                    f"No steps to run: --init-step starts at step {self._step}, and training ends "
                    f"at step {self.timetable.last}. Raise --max-steps, or leave out --init-step."
                )
        if self._owes_an_evaluation():
            self._evaluate()
        while self._step < self.timetable.last and not self._should_stop():
            before, evaluation = self._step, self.timetable.next_evaluation(self._step)
            try:
                self._steps_until(self.timetable.next_save(self._step))
            except InputEnded:
                self._note_the_end_of_the_input()
            if self._step >= self.timetable.last or self._should_stop():
                self._stop_the_workers()
            if self._step > before:
                self._save(before)
            if evaluation <= self._step < self.timetable.last and not self._is_interrupted():
                self._evaluate()
        self._stop_the_workers()
        if self.options.profile_steps and not self._profiler.has_traced:
            _logger.warning("No trace was written, as this run took none of the --profile-steps.")
        if self.signals.received and self.manager.newest:
            say(f"Interrupted at step {self._step}, which is saved. The same command resumes.")

    def _owes_an_evaluation(self) -> bool:
        """Sets a warm start's score to beat, or makes up for a kill after the last save."""
        if not self.scorer or not self.manager.newest or self._step in self.scorer.history.metrics:
            return False
        # With --init-step, the step does not show whether any training has happened.
        is_untrained = not self._step or self.options.init_step
        is_first = self.options.init_checkpoint and is_untrained and not self.scorer.history.metrics
        is_due = self._step and self.timetable.next_evaluation(self._step - 1) == self._step
        return bool(is_first or is_due)

    def _should_stop(self) -> bool:
        return self._stops or self._is_interrupted() or self._stepper.should_stop()

    def _is_interrupted(self) -> bool:
        return bool(self.signals.received or (self.chief and self.chief.is_interrupted))

    def _stop_the_workers(self) -> None:
        if self.chief and self._program.in_cluster and not self._workers_have_stopped:
            self._stepper.all_continue(False)
            self.chief.stop_the_workers(waits=not self._program.agreement)
            self._step, self._workers_have_stopped = int(self._read_step()), True

    def _steps_until(self, pause: int) -> None:
        while self._step < pause and not self._should_stop():
            if not self._stepper.all_continue(True):
                return
            before, count = self._step, self._loop_length(pause)
            with self._profiler.tracing(before, count):
                loss, *scalars = self._run(count)
            self._profiler.stop_unless_due(self._step)
            if math.isnan(loss := loss.item()):
                raise NotFinite(f"The loss is NaN {self._when_nan(before, count)}.")
            self.progress.advance(self._step, loss, scalars)
            self._note_progress(self._step - before, count)
            self.manager.raise_if_save_failed()

    def _loop_length(self, pause: int) -> int:
        if self._program.loop_length is None:
            return 1
        options, step = self.options, self._step
        ends = [pause, *self._profiler.edges_after(step)]
        if options.iterations_per_loop:
            ends.append(step + options.iterations_per_loop)
        elif not self.progress.model_reports:  # Its loss can be seen only between loops.
            ends.append(next_multiple(step, options.log_every_steps))
        count = min(ends) - step
        if count != self._last_length:
            self._program.loop_length.load(count, self._raw)
            self._last_length = count
        orders.give("steps", count)
        return count

    def _run(self, count: int) -> list[Any]:
        """Returns the loss, and then the model's own scalars."""
        every, before = self.options.log_every_steps, self._step
        is_due = not before or (before + count) // every > self._summarized // every
        summaries = self._summaries if is_due else []
        values = self._stepper.train(self._fetches + summaries)
        written = [values.pop() for _ in summaries]
        self._step = int(values.pop() if self._fetches_step else self._read_step())
        for summary in written:
            events.write_summary(self.options.model_dir, self._step, summary)
            self._summarized = self._step
        return values

    def _when_nan(self, before: int, count: int) -> str:
        self._program.wait_for_host_calls(self._raw)
        if count == 1:
            return f"at step {before + 1}"
        first = self.progress.first_nan_step()
        return f"at step {first}" if first else f"in steps {before + 1} to {before + count}"

    def _note_progress(self, advanced: int, count: int) -> None:
        if advanced:
            self.watchdog.beat()
        was, self._idle_steps = self._idle_steps, 0 if advanced else self._idle_steps + count
        fix = "Pass global_step=tf.compat.v1.train.get_global_step() to the optimizer's minimize."
        if self._idle_steps >= _GIVE_UP_AFTER_STEPS:
            raise UsageError(
                f"The global step has stayed at {self._step} for {self._idle_steps:,} steps, so "
                f"training would never end or be saved. {fix}"
            )
        if was < _STUCK_AFTER_STEPS <= self._idle_steps:
            _logger.warning("The global step is stuck at %d. %s", self._step, fix)

    def _note_the_end_of_the_input(self) -> None:
        if not self._step:
            raise UsageError("The training input ended before step 1 was complete. Repeat it.")
        self._stops = True
        _logger.warning(
            "The training input ended at step %d of %d. Repeat the dataset to go on.",
            self._step,
            self.timetable.last,
        )

    def _save(self, before: int) -> None:
        step = self._step

        def history() -> History:
            return (
                self.scorer.history
                if self.scorer
                else History(self.options.model_dir, self.options, until=step)
            )

        # Other workers may have taken the step that was listed.
        pinned = any(before < each <= step for each in self.timetable.listed)
        self._stops |= self._writer.save(self._raw, step, pinned, lambda: history().protected())
        self.watchdog.beat()
        self._settle_who_evaluates()
        if self.options.early_stopping_patience and not self.scorer:  # Another process evaluates.
            self._stop_early_if_due(history())

    def _settle_who_evaluates(self) -> None:
        if self.chief and self.chief.has_an_evaluator():
            self.scorer = None
        elif self._own_scorer and not self.scorer:
            self.scorer = self._own_scorer
            self.scorer.resume_at(self._step)

    def _evaluate(self) -> None:
        if not self.scorer:
            return
        newest = self.manager.newest
        assert newest
        self._program.wait_for_host_calls(self._raw)
        # All is saved, so a signal need not wait.
        with (
            self.progress.paused(),
            self.chief.paused() if self.chief else contextlib.nullcontext(),
            self.signals.deferred(False),
            self.watchdog.watching(None),
        ):
            self.scorer.score(newest, beside_training=True)
        self._stop_early_if_due(self.scorer.history)

    def _stop_early_if_due(self, history: History) -> None:
        if reason := history.reason_to_stop():
            self._stops = True
            say(f"Stopping early at step {self._step}: {reason}")

    def _own_summaries(self) -> list[tf.Tensor]:
        # `Progress` writes the loss, on the same steps on every device.
        own = [x for x in _v1.get_collection(_v1.GraphKeys.SUMMARIES) if x.op.name != "loss"]
        merged = self._program.scaffold.summary_op
        if not self.writes_summaries or (merged is None and not own):
            return []
        return tf.nest.flatten(_v1.summary.merge(own, collections=[]) if merged is None else merged)
