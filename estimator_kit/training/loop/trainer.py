"""Trains in one session, which stays open through saves and evaluations."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable

from estimator_kit.compat.driver.program import Program
from estimator_kit.console import say
from estimator_kit.contract.built import BuiltModelFn
from estimator_kit.distribution.chief import Chief
from estimator_kit.storage import matching
from estimator_kit.storage.checkpoint_manager import CheckpointManager
from estimator_kit.supervision.signals import Signals
from estimator_kit.training.evaluation.scorer import Scorer
from estimator_kit.training.loop.inner_loop import InnerLoop
from estimator_kit.training.loop.outer_loop import OuterLoop
from estimator_kit.training.loop.periodic_evaluation import PeriodicEvaluation
from estimator_kit.training.loop.profiling import Profiler
from estimator_kit.training.loop.progress import Progress
from estimator_kit.training.loop.saving import CheckpointWriter
from estimator_kit.training.loop.stopping import StopConditions
from estimator_kit.training.loop.training_session import TrainingSession, make_fetches
from estimator_kit.training.loop.warm_start import WarmStart
from estimator_kit.training.session import orders
from estimator_kit.training.session.stepper import ENDS_OF_INPUT, Stepper
from estimator_kit.training.setup import Setup

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trainer:
    """Opens the session for a training graph, and builds and runs the loops in it."""

    setup: Setup
    manager: CheckpointManager
    scorer: Scorer | None
    warm_start: WarmStart | None
    progress: Progress
    signals: Signals
    chief: Chief | None
    before_session: Callable[[], None]
    """Called once the checkpoint is known to fit the graph."""
    on_start: Callable[[int], None]
    """Called with the global step, once the weights are loaded."""

    def run(self, program: Program) -> None:
        """Trains until the last step, or the one at which it was told to stop, is saved."""
        job, watchdog = self.setup.job, self.setup.watchdog
        newest = self.manager.newest
        checkpoint = newest.path if newest else None
        if checkpoint:
            matching.check_same_model(checkpoint, program.scaffold)
            matching.check_keeps_averages(checkpoint, program.scaffold)
        self.before_session()
        writer = CheckpointWriter(program, self.manager, job.options.model_dir)
        stepper = Stepper(program)
        writes_summaries = not isinstance(job.model_fn, BuiltModelFn)
        fetches = make_fetches(program, self.progress, writes_summaries)
        first_hooks = [watchdog]
        if self.warm_start:
            first_hooks.append(self.warm_start)
        first_hooks.append(orders.Opening())
        with (
            contextlib.ExitStack() as until_hooks_have_ended,
            watchdog.watching("Training"),
            stepper.opened(checkpoint, first_hooks, [writer]) as raw,
        ):
            session = TrainingSession(program, stepper, raw, fetches, job.options)
            self.on_start(session.step)
            self.progress.start(session.step, resumed=checkpoint is not None)
            until_hooks_have_ended.enter_context(self.signals.deferred())
            self._train(session, writer)

    def _train(self, session: TrainingSession, writer: CheckpointWriter) -> None:
        options = self.setup.job.options
        profiler = Profiler(options.profile_steps, options.tensorboard_dir or options.model_dir)
        loop = self._build_loop(session, writer, profiler)
        try:
            loop.run(is_warm_start=self.warm_start is not None)
            if options.profile_steps and not profiler.has_traced:
                _logger.warning(
                    "No trace was written, as this run took none of the --profile-steps."
                )
            if self.signals.received and self.manager.newest:
                step = session.step
                say(f"Interrupted at step {step}, which is saved. The same command resumes.")
            orders.give("close")
        except ENDS_OF_INPUT as error:
            if type(error) in ENDS_OF_INPUT:  # The session would take it for a success.
                raise RuntimeError(f"Saving or evaluating failed: {error!r}") from error
            raise
        finally:
            profiler.stop_unless_due(None)
            self.manager.wait_for_save()

    def _build_loop(
        self, session: TrainingSession, writer: CheckpointWriter, profiler: Profiler
    ) -> OuterLoop:
        setup = self.setup
        stop = StopConditions(self.signals, self.chief, session.stepper)
        evaluation = PeriodicEvaluation(setup, self.scorer, self.progress, self.signals, self.chief)
        inner_loop = InnerLoop(
            session=session,
            stop=stop,
            progress=self.progress,
            profiler=profiler,
            manager=self.manager,
            watchdog=setup.watchdog,
            options=setup.job.options,
        )
        return OuterLoop(
            setup=setup,
            session=session,
            inner_loop=inner_loop,
            stop=stop,
            writer=writer,
            manager=self.manager,
            evaluation=evaluation,
            chief=self.chief,
        )
