"""Computes a checkpoint's metrics, and reports them. `scorer` is what records them."""

import functools
import hashlib
import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.compat.driver import events
from estimator_kit.config.options import Options
from estimator_kit.config.services.tuning import MetricFile
from estimator_kit.console import say
from estimator_kit.contract.built import BuiltInputFn, BuiltModelFn
from estimator_kit.contract.calling import InputFn, ModelFn, name_of
from estimator_kit.filesystem import files
from estimator_kit.job import input_checks, memory_checks
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.supervision.watchdog import Watchdog
from estimator_kit.training.evaluation.baselines import headline
from estimator_kit.training.evaluation.comparability import EvaluationData
from estimator_kit.training.evaluation.one_pass import Evaluation
from estimator_kit.training.evaluation.remainder import Remainder
from estimator_kit.training.session import orders

FOLDER = "eval"

_TRAIN_PREFIX = "train/"


class _Split(NamedTuple):
    """One input that is evaluated: the evaluation data, or the training data."""

    input_fn: InputFn
    evaluation: Evaluation
    prefix: str
    folder: str
    most_examples: int | None
    """How many the steps of one evaluation have room for. None if it reads to the end."""
    remainder: Remainder | None


class Evaluator:
    """Evaluates checkpoints on the evaluation data and, if asked to, on the training data.

    The constructor refuses what an evaluation would, before any training.
    """

    def __init__(
        self,
        model_fn: ModelFn,
        train_fn: InputFn | None,
        eval_fn: InputFn | None,
        estimator: Any,
        options: Options,
        watchdog: Watchdog,
    ) -> None:
        self._model_fn = model_fn
        self._watched = options.best_metric, options.plateau_metric
        self.tuner = MetricFile(options.best_metric)
        # reduce_on_plateau reads `eval`, which a look at other data must not disturb.
        name = f"{FOLDER}_once" if options.mode == "eval" else FOLDER
        folder = os.path.join(options.model_dir, name)
        inputs = []
        if eval_fn:
            inputs.append((eval_fn, "", folder))
        if options.eval_on_train and train_fn:
            inputs.append((_for_evaluation(train_fn), _TRAIN_PREFIX, f"{folder}_train"))
        self._splits = [
            _checked_split(model_fn, input_fn, prefix, events_folder, estimator, options, watchdog)
            for input_fn, prefix, events_folder in inputs
        ]

    @property
    def data_name(self) -> str:
        """The name of the evaluation's input."""
        return name_of(self._splits[0].input_fn)

    @functools.cached_property
    def data(self) -> EvaluationData:
        """What tells the evaluation's input from another without running it."""
        split = self._splits[0]
        content, labels, examples = None, None, split.most_examples
        if isinstance(split.input_fn, BuiltInputFn):
            content = split.input_fn.fingerprint() or split.input_fn.source.name
            labels = split.input_fn.label_digest()
            if examples and not split.input_fn.repeats:
                examples = min(examples, split.input_fn.source.num_examples)
        described = f"{split.prefix}{content or self.data_name} {examples}"
        digest = hashlib.sha256(described.encode(errors="backslashreplace")).hexdigest()
        return EvaluationData(self.data_name, digest, labels)

    @property
    def folders(self) -> list[str]:
        """The folders that get the event files."""
        return [split.folder for split in self._splits]

    def scalar_names(self) -> list[str]:
        """Returns the names of the metrics that are one number.

        It builds a graph, and runs nothing.
        """
        names = list(_scalar_names(self._splits[0].evaluation.program.results))
        return [split.prefix + name for split in self._splits for name in names]

    def evaluate(self, checkpoint: Checkpoint, beside_training: bool) -> dict[str, Any]:
        """Returns a checkpoint's metrics, and reports them to the user, the charts and a tuner."""
        metrics: dict[str, Any] = {}
        for split, values in self._run(checkpoint, beside_training):
            events.write_metrics(split.folder, checkpoint.step, values)
            plain = _plain(values)
            if math.isnan(plain["loss"]):
                input_checks.blame_data(split.input_fn, self._model_fn)
            where = " on the training data" if split.prefix else ""
            say(f"Evaluated step {checkpoint.step}{where}: {headline(plain, self._watched)}")
            metrics |= {split.prefix + name: value for name, value in plain.items()}
        self.tuner.report(checkpoint.step, checkpoint.path, metrics)
        return metrics

    def evaluate_quietly(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """Returns a checkpoint's metrics, and reports them to nobody."""
        metrics: dict[str, Any] = {}
        for split, values in self._run(checkpoint, beside_training=False):
            metrics |= {split.prefix + name: value for name, value in _plain(values).items()}
        return metrics

    def set_events_aside(self, step: int) -> None:
        """Moves the event files to a folder of their own, where reduce_on_plateau does not look."""
        events.close(self.folders)
        for folder in self.folders:
            target = f"{folder}_until_step_{step}"
            for name in files.names_in(folder):
                if name.startswith("events.out."):
                    files.move(os.path.join(folder, name), os.path.join(target, name))

    def _run(
        self, checkpoint: Checkpoint, beside_training: bool
    ) -> Iterator[tuple[_Split, dict[str, Any]]]:
        for number, split in enumerate(self._splits):
            orders.give("evaluate", number, beside_training)
            with input_checks.failures_explained(split.input_fn, self._model_fn):
                if split.remainder:
                    values = split.remainder.run_with(split.evaluation, checkpoint, beside_training)
                else:
                    values = split.evaluation.run(checkpoint, beside_training)
            yield split, values

    def take_part(self, split: int, beside_training: bool) -> None:
        """On a further host of a pod, feeds an evaluation that the first host runs."""
        self._splits[split].evaluation.run(None, beside_training)


def _checked_split(
    model_fn: ModelFn,
    input_fn: InputFn,
    prefix: str,
    folder: str,
    estimator: Any,
    options: Options,
    watchdog: Watchdog,
) -> _Split:
    """Prepares the evaluation of one input, or raises UsageError if it could not run."""
    input_checks.check(input_fn, model_fn)
    input_checks.check_evaluation_encoding(input_fn)
    steps = input_checks.eval_steps(input_fn, estimator, options.eval_steps)
    evaluation = Evaluation(estimator, input_fn, steps, watchdog)
    if options.use_tpu and isinstance(model_fn, BuiltModelFn) != isinstance(input_fn, BuiltInputFn):
        _ = evaluation.program  # Building it refuses a user's half that does not fit ours.
    # Otherwise training takes more memory, and has its own check.
    if not options.trains or (options.eval_batch_size or 0) > options.train_batch_size:
        memory_checks.check(evaluation.program, model_fn, input_fn, options, training=False)
    most_examples = None if steps is None else steps * estimator.params["eval_batch_size"]
    remainder = None
    if (
        isinstance(input_fn, BuiltInputFn)
        and steps != options.eval_steps
        and input_fn.num_examples < input_fn.source.num_examples
    ):
        remainder = Remainder(model_fn, input_fn, estimator, options, watchdog)
        most_examples = input_fn.num_examples + remainder.size
    return _Split(input_fn, evaluation, prefix, folder, most_examples, remainder)


def _for_evaluation(train_fn: InputFn) -> InputFn:
    """Returns an input_fn that gives the training data to an evaluation."""
    if isinstance(train_fn, BuiltInputFn):
        return train_fn.for_evaluation()

    def training_data(params: Any, config: Any) -> Any:
        return input_checks.taking_params(train_fn)(params, tf.estimator.ModeKeys.TRAIN, config)

    training_data.__name__ = name_of(train_fn)
    return training_data


def _scalar_names(metrics: dict[str, Any]) -> Iterator[str]:
    for name, value in metrics.items():
        is_number = tf.is_tensor(value) and value.dtype != tf.string and not value.shape.rank
        if is_number and name != "global_step":
            yield name


def _plain(evaluation: dict[str, Any]) -> dict[str, Any]:
    """Returns Python numbers and lists. Serialized summaries are left to the event file."""
    return {
        name: np.asarray(value).tolist()
        for name, value in sorted(evaluation.items())
        if name != "global_step" and np.asarray(value).dtype.kind in "biuf"
    }
