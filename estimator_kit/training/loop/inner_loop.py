"""The inner loop of training: the steps between one checkpoint and the next."""

import logging
import math

from estimator_kit.config.options import Options
from estimator_kit.contract.errors import NotFinite, UsageError
from estimator_kit.job.timetable import next_multiple
from estimator_kit.storage.checkpoint_manager import CheckpointManager
from estimator_kit.supervision.watchdog import Watchdog
from estimator_kit.training.loop.profiling import Profiler
from estimator_kit.training.loop.progress import Progress
from estimator_kit.training.loop.stopping import StopConditions
from estimator_kit.training.loop.training_session import TrainingSession

_logger = logging.getLogger(__name__)

_STUCK_AFTER_STEPS = 100
_GIVE_UP_AFTER_STEPS = 10_000  # More than anyone accumulates gradients over.
_STUCK_ADVICE = "Pass global_step=tf.compat.v1.train.get_global_step() to the optimizer's minimize."


class InnerLoop:
    """Takes steps, shows their progress, and watches for a NaN loss and a stuck global step."""

    def __init__(
        self,
        *,
        session: TrainingSession,
        stop: StopConditions,
        progress: Progress,
        profiler: Profiler,
        manager: CheckpointManager,
        watchdog: Watchdog,
        options: Options,
    ) -> None:
        self._session = session
        self._stop = stop
        self._progress = progress
        self._profiler = profiler
        self._manager = manager
        self._watchdog = watchdog
        self._options = options
        self._idle_steps = 0
        """How many steps in a row have left the global step where it was."""

    def run_until(self, pause: int) -> None:
        """Takes steps until the global step reaches `pause`, or there is a reason to stop.

        Raises:
            InputEnded: the training input has no further batch.
            NotFinite: the loss is NaN.
        """
        session = self._session
        while session.step < pause and not self._stop.should_stop():
            if not session.stepper.all_continue(True):
                return
            before = session.step
            count = 1
            if session.program.loop_length is not None:
                count = self._tpu_loop_end(before, pause) - before
                session.set_loop_length(count)
            with self._profiler.tracing(before, count):
                loss, *scalars = session.run(count)
            self._profiler.stop_unless_due(session.step)
            loss = loss.item()
            if math.isnan(loss):
                raise NotFinite(f"The loss is NaN {self._describe_nan_step(before, count)}.")
            self._progress.advance(session.step, loss, scalars)
            if session.step == before:
                self._count_idle_steps(count)
            else:
                self._idle_steps = 0
                self._watchdog.beat()
            self._manager.raise_if_save_failed()

    def _tpu_loop_end(self, step: int, pause: int) -> int:
        """Returns the step at which a TPU's loop that starts at `step` must hand back control."""
        ends = [pause, *self._profiler.edges_after(step)]
        if self._options.iterations_per_loop:
            ends.append(step + self._options.iterations_per_loop)
        elif not self._progress.model_reports:  # Its loss can be seen only between loops.
            ends.append(next_multiple(step, self._options.log_every_steps))
        return min(ends)

    def _describe_nan_step(self, before: int, count: int) -> str:
        self._session.wait_for_host_calls()
        if count == 1:
            return f"at step {before + 1}"
        first = self._progress.first_nan_step()
        return f"at step {first}" if first else f"in steps {before + 1} to {before + count}"

    def _count_idle_steps(self, count: int) -> None:
        """Warns once the global step has stood still for a while, and in the end gives up."""
        step, idle_before = self._session.step, self._idle_steps
        self._idle_steps += count
        if self._idle_steps >= _GIVE_UP_AFTER_STEPS:
            raise UsageError(
                f"The global step has stayed at {step} for {self._idle_steps:,} steps, so "
                f"training would never end or be saved. {_STUCK_ADVICE}"
            )
        if idle_before < _STUCK_AFTER_STEPS <= self._idle_steps:
            _logger.warning("The global step is stuck at %d. %s", step, _STUCK_ADVICE)
