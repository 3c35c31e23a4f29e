"""Runs one input through the model, again and again, and builds the graph for that once."""

import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver.program import Program, build_evaluation, drive_evaluation
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import InputFn
from estimator_kit.contract.errors import UsageError
from estimator_kit.job import input_checks
from estimator_kit.storage import matching
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.supervision.watchdog import Watchdog
from estimator_kit.training.session.stepper import Stepper

_v1 = tf.compat.v1


class Evaluation:
    """Runs one input through the model, for `steps` batches or with None to its end."""

    def __init__(
        self, estimator: Any, input_fn: InputFn, steps: int | None, watchdog: Watchdog
    ) -> None:
        self._estimator, self._input_fn = estimator, input_fn
        self._steps, self._watchdog = steps, watchdog

    @functools.cached_property
    def program(self) -> Program:
        """The evaluation's graph, which is built on first use."""
        input_fn = input_checks.taking_params(self._input_fn)
        return build_evaluation(self._estimator, input_fn, self._steps)

    def run(
        self,
        checkpoint: Checkpoint | None,
        beside_training: bool,
        hooks: Sequence[Any] = (),
        fetches: Any = None,
    ) -> dict[str, Any]:
        """Evaluates a checkpoint, and returns the metrics or else the final values of `fetches`.

        Args:
            checkpoint: None on a further host of a pod, which restores nothing.
            beside_training: whether a training session is open, and needs the TPU afterwards.
            hooks: further hooks, which do not see the steps.
        """
        program = self.program
        del self.program  # It is kept only after a success.
        run = functools.partial(self._run, program, checkpoint, beside_training, hooks, fetches)
        metrics = drive_evaluation(self._estimator, program, run)
        if self.can_run_again(program):
            self.program = program
        return metrics

    def _run(
        self,
        program: Program,
        checkpoint: Checkpoint | None,
        beside_training: bool,
        hooks: Sequence[Any],
        fetches: Any,
    ) -> dict[str, Any]:
        if checkpoint:
            matching.check_same_model(checkpoint.path, program.scaffold)
        program.leave_tpu_running(beside_training)
        stepper = Stepper(program)
        path = checkpoint.path if checkpoint else None
        runs, done = self._steps, 0
        # Last, as a TPU's metrics are complete only once its own hook has ended.
        final = _v1.train.FinalOpsHook(fetches or program.results)
        with (
            self._watchdog.watching("Evaluation"),
            stepper.opened(path, [self._watchdog, *hooks], [final]) as session,
        ):
            if program.loop_length is not None:  # A TPU takes all the steps in one run.
                program.loop_length.load(self._steps, session)
                runs = 1
            while done != runs and not stepper.should_stop():
                stepper.run()
                self._watchdog.beat()
                done += 1
        if not done:
            raise UsageError("The evaluation input has no batch. Check it and --eval-batch-size.")
        return final.final_ops_values

    def can_run_again(self, program: Program) -> bool:
        """Returns whether a new session starts everything afresh, as Python holds no state."""
        if program.has_user_hooks() or program.has_queue_runners():
            return False
        return not program.calls_python(count_datasets=not isinstance(self._input_fn, BuiltInputFn))
