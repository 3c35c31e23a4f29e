"""Joins a job to its devices."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from estimator_kit.compat.driver import events, program, run_configs
from estimator_kit.config.options import Options
from estimator_kit.contract.built import BuiltInputFn
from estimator_kit.contract.calling import InputFn, check_signature, name_of
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag
from estimator_kit.devices import remote, run_config
from estimator_kit.distribution.layout import Layout
from estimator_kit.distribution.peer import Peer
from estimator_kit.job import export, input_checks, memory_checks, model_dir, sharding
from estimator_kit.job.estimator import driven_estimator
from estimator_kit.job.job import Job
from estimator_kit.job.timetable import Timetable
from estimator_kit.process import memory
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.supervision.signals import Signals
from estimator_kit.supervision.watchdog import Watchdog
from estimator_kit.topology.patience import USUAL_STALL_SECONDS
from estimator_kit.tpu.host import divergence
from estimator_kit.training.evaluation.evaluator import Evaluator
from estimator_kit.training.evaluation.history import History

_PEER_POLL_SECONDS = 0.1
_NEED_EVALUATIONS = ("best_metric", "early_stopping_patience", "plateau_patience")


class Setup:
    """A job with its Estimator, evaluator, timetable and watchdog.

    The constructor connects to the TPU and makes the checks that it can, and writes nothing.
    """

    def __init__(self, job: Job, layout: Layout) -> None:
        self.job = job
        self.layout = layout
        options = job.options
        _check_parts(job)
        self._train_fn, eval_fn = _encoded_alike(job)
        for input_fn in (self._train_fn, eval_fn):
            if isinstance(input_fn, BuiltInputFn) and options.mode != "export":
                remote.check_paths(options, "The data in", input_fn.files_read_by_workers())
        self.inputs = self._train_fn, eval_fn
        self._sidecars = export.users_files(options)
        self.watchdog = Watchdog(_stall_timeout(options, layout))
        last = self.timetable.last if self._train_fn else options.max_steps
        self._params = {"max_steps": last}
        if options.mode == "export":
            options = dataclasses.replace(options, use_tpu=False, tpu=None)
            tpu = run_config.Connection()
        else:
            tpu = run_config.connect(options)
        with run_configs.without_tf_config():
            config = run_config.run_config(options, tpu)
        self.cloud_tpu = tpu.cloud_tpu
        self.estimator = driven_estimator(job.model_fn, options, config, self._params)
        if options.trains:
            input_checks.check(self.train_fn, job.model_fn)
            input_checks.check_training_encoding(self.train_fn)
        self.evaluator = None
        if job.evaluates:
            self.evaluator = Evaluator(
                job.model_fn, self._train_fn, eval_fn, self.estimator, options, self.watchdog
            )
            _check_watched_metric(options, self.evaluator, has_eval_data=bool(eval_fn))

    @property
    def train_fn(self) -> InputFn:
        """The training input_fn, which encodes the data as the stored run did."""
        if self._train_fn is None:
            raise UsageError("Only the mode 'eval' does without a training input_fn. Give one.")
        return self._train_fn

    def train_fn_like(self, fitted_state: Callable[[], str]) -> InputFn:
        """Returns the training input_fn with the chief's fitted state.

        Without a seed, each process would otherwise draw its own order of the data.
        """
        if not isinstance(self.train_fn, BuiltInputFn):
            return self.train_fn
        with model_dir.with_fitted_state(fitted_state()) as path:
            return self.train_fn.like(path) if path else self.train_fn

    @functools.cached_property
    def timetable(self) -> Timetable:
        """The steps at which the run saves, evaluates and ends."""
        return Timetable.from_options(self.job.options, self.train_fn, self.job.evaluates)

    @contextlib.contextmanager
    def supervised(self, signals: Signals, peer: Peer | None) -> Iterator[None]:
        """Handles signals, runs the watchdog and watches the cluster during the block.

        It surrounds all that a command does once it is set up, and closes the event files at the
        end.
        """
        options = self.job.options
        with (
            signals.handled(),
            self.watchdog.running(),
            events.copied(options.model_dir, options.tensorboard_dir),
        ):
            if peer:
                peer.check()
                self.watchdog.poll(peer.check, _PEER_POLL_SECONDS)
            try:
                yield
            finally:
                evaluation_folders = self.evaluator.folders if self.evaluator else []
                events.close([options.model_dir, *evaluation_folders])

    def train(self, train_fn: InputFn, loop: Callable[[program.Program], None]) -> None:
        """Builds this process's training graph, and hands it to `loop`.

        Only training follows the layout. Evaluations and exports use one device.
        """
        job, layout = self.job, self.layout
        estimator, input_fn = self.estimator, input_checks.taking_params(train_fn)
        if layout.name != "none":
            config = layout.training_config(estimator.config)
            estimator = driven_estimator(
                job.model_fn, job.options, config, self._params, layout.replicas
            )
            input_fn = sharding.sharded(train_fn, layout)

        def run(built: program.Program) -> None:
            memory_checks.check(built, job.model_fn, train_fn, job.options, training=True)
            loop(built)

        with input_checks.failures_explained(train_fn, job.model_fn), divergence.refused():
            program.drive_training(estimator, input_fn, list(job.hooks), run, layout.strategy)

    def export(self, checkpoint: Checkpoint, base: str) -> str:
        """Exports a checkpoint into a new folder in `base`, and returns that."""
        job = self.job
        with memory.shortage_explained("the export", "Run --mode=export with more memory."):
            return export.export_run(
                job.model_fn,
                self.train_fn,
                self.estimator,
                job.options,
                checkpoint,
                self._sidecars,
                base,
            )

    def describe(self) -> str:
        """Returns the line that announces what runs, on which device and with which data."""
        model, options = name_of(self.job.model_fn), self.job.options
        if options.mode == "export":
            return f"Exporting {model} from {options.model_dir}"
        device = _describe_device(self.estimator.config, options.use_tpu)
        if options.trains:
            if self.layout.name != "none":
                device = self.layout.describe()
            return f"Training {model} on {device} with {name_of(self.train_fn)}"
        assert self.evaluator
        data = self.evaluator.data_name
        return f"Evaluating {model} from {options.model_dir} on {device} with {data}"


def _stall_timeout(options: Options, layout: Layout) -> float | None:
    if options.stall_timeout is not None:
        return options.stall_timeout
    return USUAL_STALL_SECONDS if options.use_tpu or layout.spans_machines else None


def _check_watched_metric(options: Options, evaluator: Evaluator, has_eval_data: bool) -> None:
    """Refuses a damaged history, and a `--best-metric` that the evaluations will not have."""
    history = History(options.model_dir, options, until=None)
    if options.mode == "eval" or not (options.best_metric or options.early_stopping_patience):
        return
    if has_eval_data and history.metric == "loss":
        return  # There is always a loss, so no graph need be built.
    history.check_metric(evaluator.scalar_names())


def _check_parts(job: Job) -> None:
    """Refuses hooks and callbacks of the wrong kind, and options that lack their evaluations."""
    options = job.options
    for hook in job.hooks:
        if not isinstance(hook, tf.compat.v1.train.SessionRunHook):
            raise UsageError(f"{hook!r} is no hook. Give instances of SessionRunHook.")
    for function in job.after_evaluation:
        check_signature(function, "after_evaluation", 2, (), "the step and the metrics")
    if job.evaluates or options.mode in ("train", "export"):
        return
    if options.mode == "train_and_eval":
        needing = [flag(name) for name in _NEED_EVALUATIONS if getattr(options, name)]
    else:
        needing = [f"--mode={options.mode}"]
    if needing:
        fix = "Leave out --eval-steps=0." if options.eval_steps == 0 else "Give --eval-data."
        raise UsageError(f"{needing[0]} needs evaluations. {fix}")


def _encoded_alike(job: Job) -> tuple[InputFn | None, InputFn | None]:
    """Returns the training and evaluation input_fns, with one encoding for the built ones.

    That is the stored run's if there is one, and else the training data's.
    """
    train_fn = job.train_input_fn
    eval_fn = job.eval_input_fn if job.evaluates else None
    stored = model_dir.fitted_state_file(job.options.model_dir)
    like: BuiltInputFn | str | None = None
    if isinstance(train_fn, BuiltInputFn):
        train_fn = train_fn.like(stored) if stored else train_fn
        like = train_fn
    elif not train_fn:
        like = stored
    if like and isinstance(eval_fn, BuiltInputFn):
        eval_fn = eval_fn.like(like)
    return train_fn, eval_fn


def _describe_device(config: Any, use_tpu: bool) -> str:
    if not use_tpu:
        return "a GPU" if tf.config.get_visible_devices("GPU") else "the CPU"
    cores = config.tpu_config.num_shards
    return f"{config.master or 'the local TPU'} ({cores} {'core' if cores == 1 else 'cores'})"
