"""Trains, evaluates and exports, as the mode asks."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterator, Mapping

import tensorflow as tf

from estimator_kit.config import file
from estimator_kit.console import say
from estimator_kit.contract.built import sidecars_of
from estimator_kit.contract.errors import NotFinite, UsageError
from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.distribution import peer
from estimator_kit.distribution.chief import Chief
from estimator_kit.distribution.layout import Layout
from estimator_kit.job import input_checks, same_data
from estimator_kit.job.job import Job
from estimator_kit.job.stored_run import StoredRun
from estimator_kit.storage import checkpoints, downloads, locks
from estimator_kit.storage.checkpoint_manager import CheckpointManager
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.supervision.retries import retrying
from estimator_kit.supervision.signals import Signals
from estimator_kit.training import conclusion, first_nan, result
from estimator_kit.training.evaluation import checkpoint_choice, continuous, evaluator
from estimator_kit.training.evaluation.history import History
from estimator_kit.training.evaluation.scorer import Scorer
from estimator_kit.training.loop.progress import Progress
from estimator_kit.training.loop.trainer import Trainer
from estimator_kit.training.loop.warm_start import WarmStart
from estimator_kit.training.result import Result
from estimator_kit.training.session import orders
from estimator_kit.training.setup import Setup

_logger = logging.getLogger(__name__)

_TPU_POLL_SECONDS = 30.0


def run(job: Job, layout: Layout, chief: Chief | None) -> Result:
    """Does what the job's mode asks for, under the model directory's locks."""
    if job.options.debug:
        return _debug(job)
    with locked(job, evaluates=job.evaluates and not chief), downloads.keeping_last_copy():
        return _Run(Setup(job, layout), chief).finish()


def _debug(job: Job) -> Result:
    """Takes one step on the CPU, to look for a NaN."""
    options = dataclasses.replace(job.options, use_tpu=False, tpu=None, mode="train")
    setup = Setup(dataclasses.replace(job, options=options), Layout())
    with input_checks.failures_explained(setup.train_fn, job.model_fn):
        step = first_nan.one_step(job.model_fn, setup.train_fn, setup.estimator)
    return Result(global_step=step - 1, metrics={})


@contextlib.contextmanager
def locked(job: Job, evaluates: bool) -> Iterator[None]:
    """Holds the lock for training if the job trains, and that for evaluations if `evaluates`."""
    folder, mode = job.options.model_dir, job.options.mode
    with contextlib.ExitStack() as stack:
        if job.options.trains:
            refusal = f"Another run is training in {folder}. Stop it, or give another --model-dir."
            stack.enter_context(locks.locked(folder, refusal))
        if evaluates and mode != "eval":
            refusal = (
                f"Another run is evaluating the checkpoints in {folder}. "
                "--mode=continuous_eval goes with --mode=train, and only once."
            )
            stack.enter_context(locks.locked(os.path.join(folder, evaluator.FOLDER), refusal))
        yield


class _Run:
    """One command's work on a model directory. What it holds outlives a retry."""

    def __init__(self, setup: Setup, chief: Chief | None) -> None:
        self._setup = setup
        self._chief = chief
        self._job = setup.job
        self._options = setup.job.options
        self._dir = self._options.model_dir
        self._signals = Signals(setup.watchdog)
        self._manager: CheckpointManager | None = None
        self._stored = StoredRun(self._job, setup.inputs)
        self._scorer: Scorer | None = None
        if setup.evaluator:
            self._scorer = Scorer(setup.evaluator, self._options, self._job.after_evaluation)

    def finish(self) -> Result:
        """Runs the mode to its end, and starts it again whenever the TPU was unavailable."""
        options = self._options
        modes = {
            "eval": self._evaluate,
            "continuous_eval": self._evaluate_continuously,
            "export": self._export,
        }
        attempt = modes.get(options.mode, self._train_and_evaluate)
        say(self._setup.describe())
        input_checks.check_nothing_left_out(self._setup.inputs, self._dir)
        self._stored.refuse_a_shared_directory()
        self._stored.refuse_another_start(self._was_cut_off())
        if options.trains:
            self._manager = CheckpointManager(self._dir, options.keep_checkpoints)
        else:
            self._stored.warn_of_differences()
        tpu = self._setup.cloud_tpu

        def run_once_tpu_is_ready() -> Result:
            if tpu:
                tpu.wait_until_ready()
            return attempt()

        with self._setup.supervised(self._signals, self._chief):
            if tpu:
                self._setup.watchdog.poll(tpu.check_alive, _TPU_POLL_SECONDS)
            if self._setup.layout.spans_machines:  # Its servers cannot start again.
                return attempt()
            return retrying(
                run_once_tpu_is_ready, options.max_retries, options.retry_delay, self._progress
            )

    def _was_cut_off(self) -> bool:
        """Returns whether the last checkpoint is newer than the last result."""
        earlier = result.earlier(self._dir)
        return not earlier or earlier.global_step < max(checkpoints.on_disk(self._dir), default=0)

    def _progress(self) -> tuple[int, int | None]:
        """Returns how many checkpoints this command has saved, and the last step it has scored."""
        return self._manager.added if self._manager else 0, self._last_scored_step()

    def _last_scored_step(self) -> int | None:
        if self._scorer and self._scorer.latest:
            return self._scorer.latest[0]
        return None

    def _train_and_evaluate(self) -> Result:
        manager = self._manager
        assert manager
        start, scorer = manager.newest, self._scorer
        if scorer:
            scorer.resume_at(start.step if start else None)
            scorer.check_data()
        reason = self._reason_not_to_train(start)
        if reason and not manager.added:  # On a retry, this command may have done the training.
            self._stored.refuse_another_job(reason)
            self._save_change_of_data()
        self._stored.warn_of_differences()
        if self._chief:
            self._chief.gather()
        if reason:
            say(f"No steps to run: {reason}")
        else:
            self._train(manager)
            self._stored.refuse_another_trial()
        if self._chief:
            self._chief.finish_training()
        return self._evaluate_and_export_the_end(manager)

    def _evaluate_and_export_the_end(self, manager: CheckpointManager) -> Result:
        last, scorer = manager.newest, self._scorer
        if not last:
            raise UsageError("A hook stopped training before step 1, so there is no model.")
        if self._chief and scorer and self._last_scored_step() != last.step:
            scorer.take_over(last)
        if not scorer:
            say("Not evaluating: no evaluation was asked for")
        elif self._last_scored_step() != last.step:
            self._score_the_last(scorer, last)
        if manager.added:  # The last evaluation may have found a new best.
            manager.prune(lambda: History(self._dir, self._options, last.step).protected())
        evaluated = scorer.latest if scorer else None
        outcome = conclusion.write(
            self._setup, last, evaluated, exports=True, has_trained=bool(manager.added)
        )
        manager.repair()
        if not tf.io.gfile.exists(os.path.join(self._dir, file.NAME)):
            # The checkpoint came from elsewhere, with no steps left to run.
            self._stored.record(last.step, self._sidecars())
        return outcome

    def _reason_not_to_train(self, start: Checkpoint | None) -> str | None:
        if not start:
            return None
        last = self._setup.timetable.last
        if start.step >= last:
            goal = "--max-steps" if self._options.max_steps else "--num-epochs at this batch size"
            return (
                f"{self._dir} is at step {start.step}, and {goal} ends at step {last}. "
                "Raise it to train further."
            )
        scorer = self._scorer
        history = scorer.history if scorer else History(self._dir, self._options, start.step)
        if reason := history.reason_to_stop():
            return (
                f"{self._dir} stopped early at step {start.step} of {last}, as {reason}. "
                "Raise --early-stopping-patience to train further."
            )
        return None

    def _train(self, manager: CheckpointManager) -> None:
        setup, options, start = self._setup, self._options, manager.newest
        if start:
            say(f"Resuming from step {start.step}: {start.path}")
        if start and options.init_checkpoint:
            _logger.warning(
                "--init-checkpoint is not loaded again, as %s has a run to resume.", self._dir
            )
        fitted_state = self._sidecars().get(DATA_FILE, "")
        if self._chief:
            self._chief.announce_building(fitted_state, same_data.describe_data(self._job))
        orders.give("train", fitted_state)
        progress = Progress(setup.timetable.last, options)
        trainer = Trainer(
            setup=setup,
            manager=manager,
            scorer=self._scorer,
            warm_start=WarmStart(options) if options.init_checkpoint and not start else None,
            progress=progress,
            signals=self._signals,
            chief=self._chief,
            before_session=self._save_change_of_data,
            on_start=self._start,
        )
        try:
            with progress.shown():
                setup.train(setup.train_fn, trainer.run)
        except NotFinite as error:
            input_checks.blame_data(setup.train_fn, self._job.model_fn)
            kept = "Nothing was saved."
            if manager.newest:
                kept = f"The last good checkpoint is {manager.newest.path}."
            advice = "Lower --learning-rate, give --clip-norm, or find the op with --debug."
            raise NotFinite(f"{error} {kept} {advice}") from None

    def _save_change_of_data(self) -> None:
        """Stores that the evaluation data has changed, if it has.

        This must come after the last refusal, and before a schedule reads the earlier scores.
        """
        if self._scorer:
            self._scorer.save_change_of_data()

    def _start(self, step: int) -> None:
        """Records the run, now that the model is built and its weights are loaded."""
        assert self._manager
        downloads.discard()
        self._manager.repair()
        if self._scorer:
            self._scorer.forget_undone_steps()
        self._stored.record(step, self._sidecars())
        if self._chief:
            self._chief.announce(peer.TRAINING)

    def _sidecars(self) -> Mapping[str, str]:
        return sidecars_of(self._job.model_fn, self._setup.train_fn)

    def _score_the_last(self, scorer: Scorer, last: Checkpoint) -> None:
        try:
            scorer.score(last)
        except Exception:
            say("Evaluation failed. The training is saved, and --eval-steps=0 skips evaluation.")
            raise

    def _evaluate(self) -> Result:
        assert self._setup.evaluator
        newest = checkpoints.survey(self._dir).newest
        checkpoint = checkpoint_choice.choose(self._options, newest)
        metrics = self._setup.evaluator.evaluate(checkpoint, beside_training=False)
        conclusion.say_if_unbeaten(metrics)
        for call in self._job.after_evaluation:
            call(checkpoint.step, dict(metrics))
        outcome = conclusion.outcome(self._options, newest or checkpoint, None)
        outcome = dataclasses.replace(outcome, global_step=checkpoint.step, metrics=metrics)
        result.write(outcome, self._dir)
        return outcome

    def _evaluate_continuously(self) -> Result:
        assert self._scorer
        self._scorer.resume_at(max(checkpoints.on_disk(self._dir), default=None))
        continuous.follow(self._scorer, self._options, self._setup.timetable.last)
        latest = dataclasses.replace(self._options, checkpoint="latest", mode="eval")
        newest = checkpoint_choice.choose(latest, checkpoints.survey(self._dir).newest)
        exports = bool(self._options.best_metric)
        return conclusion.write(self._setup, newest, self._scorer.latest, exports)

    def _export(self) -> Result:
        newest = checkpoints.survey(self._dir).newest
        newest = newest or checkpoint_choice.choose(self._options, None)
        return conclusion.write(self._setup, newest, None, exports=True)
