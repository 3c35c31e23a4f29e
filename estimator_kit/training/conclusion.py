"""Ends a command: exports, and sums up the run in `result.json`."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from estimator_kit.config.options import GROUPS, OPTIONS, Options
from estimator_kit.config.options.run import ExportOptions
from estimator_kit.config.services import sagemaker, vertex
from estimator_kit.console import say
from estimator_kit.contract.built import BuiltInputFn, BuiltModelFn
from estimator_kit.contract.errors import NotExportable
from estimator_kit.contract.wording import flag
from estimator_kit.job import model_dir
from estimator_kit.job.export import users_files
from estimator_kit.serving import export, weights
from estimator_kit.storage import checkpoints
from estimator_kit.storage.checkpoints import Checkpoint
from estimator_kit.training import result
from estimator_kit.training.evaluation import baselines, checkpoint_choice
from estimator_kit.training.evaluation.history import History
from estimator_kit.training.result import Result
from estimator_kit.training.setup import Setup

_logger = logging.getLogger(__name__)

Evaluated = tuple[int, dict[str, Any]] | None
"""The step and the metrics of this command's last evaluation."""


def write(
    setup: Setup, newest: Checkpoint, evaluated: Evaluated, exports: bool, has_trained: bool = False
) -> Result:
    """Exports if asked to, and writes and returns the result."""
    options = setup.job.options
    summed_up = outcome(options, newest, evaluated)
    if has_trained:
        _say_if_data_is_unseen(setup, newest.step)
    if evaluated:
        say_if_unbeaten(summed_up.best["metrics"] if summed_up.best else summed_up.metrics)
    try:
        if exports:
            summed_up = dataclasses.replace(summed_up, export_dir=_export(setup, newest))
    except BaseException:
        if evaluated or has_trained:  # A failed export must not cost this command's work.
            result.write(summed_up, options.model_dir)
        raise
    result.write(summed_up, options.model_dir)
    if exports and not summed_up.best and outcome(options, newest, evaluated).best:
        # An evaluator has caught up meanwhile, and its export may be older than this one.
        return write(setup, newest, evaluated, exports, has_trained)
    return summed_up


def say_if_unbeaten(metrics: Mapping[str, Any]) -> None:
    """Tells the user if an evaluation is no better than its baseline."""
    if sentence := baselines.shortfall(metrics):
        say(sentence)


def _say_if_data_is_unseen(setup: Setup, step: int) -> None:
    train_fn, seen = setup.train_fn, step * setup.job.options.train_batch_size
    examples = train_fn.source.known_examples if isinstance(train_fn, BuiltInputFn) else None
    if examples and seen < examples:
        say(
            f"Training has not seen all of its data: {seen:,} of {examples:,} examples. "
            "--num-epochs=1 goes through all of them once."
        )


def outcome(options: Options, newest: Checkpoint, evaluated: Evaluated) -> Result:
    """Returns the run's result, with what this command has not done taken from earlier ones."""
    history = History(options.model_dir, options, newest.step)
    before = None if options.trains else result.earlier(options.model_dir)
    known = history.metrics.copy()
    if before and before.metrics:
        known[before.global_step] = before.metrics
    if evaluated:
        step, metrics = evaluated
        known[step] = metrics
    best = None
    if history.is_settled(newest.step) and (found := checkpoint_choice.best(options, history)):
        best = {"global_step": found.step, "metrics": history.metrics[found.step]}
    return Result(
        global_step=newest.step,
        metrics=known.get(newest.step, {}),
        best=best,
        export_dir=before.export_dir if before else None,
    )


def _export(setup: Setup, newest: Checkpoint) -> str | None:
    """Returns the export's folder, or None for a user's model_fn that cannot be exported."""
    options = setup.job.options
    checkpoint = checkpoint_choice.choose(options, newest)
    try:
        path = setup.export(checkpoint, export.base_in(options.model_dir, options.export_format))
    except NotExportable as error:
        halves = setup.job.model_fn, setup.train_fn
        if (
            all(isinstance(x, BuiltModelFn | BuiltInputFn) for x in halves)
            or options.mode == "export"
        ):
            raise
        _check_needs_no_export(options, error)
        # Many a legacy model_fn was written only to train.
        _logger.warning("Nothing was exported: %s", error)
        return None
    return _copy_and_announce(path, checkpoint, options)


def _check_needs_no_export(options: Options, error: NotExportable) -> None:
    """Raises NotExportable if the user asked for an export, or an earlier one would pass for it."""
    asked = [
        name for name in GROUPS[ExportOptions] if getattr(options, name) != OPTIONS[name].default
    ]
    if sagemaker.is_detected() or vertex.is_detected():  # They name a folder for every job.
        asked = [name for name in asked if name not in ("export_dir", "export_numbered")]
    if asked:
        raise NotExportable(
            f"{error} The training is saved. Mend the model_fn, or leave out {flag(asked[0])}, "
            "and run the same command again."
        ) from error
    for folder in filter(None, (options.model_dir, options.export_dir)):
        if earlier := export.newest(folder):
            raise NotExportable(
                f"{error} The training is saved, but {earlier} would pass for its result. Mend "
                "the model_fn, or move that export away, and run the same command again."
            ) from error


def export_weights_alone(options: Options) -> None:
    """Exports a checkpoint whose model is not known, as safetensors."""
    model_dir.check_usable(options)
    sidecars = users_files(options)
    newest = checkpoints.survey(options.model_dir).newest
    checkpoint = checkpoint_choice.choose(options, newest)
    base = export.base_in(options.model_dir, options.export_format)
    path = export.write_with(weights.save_alone, checkpoint, base, sidecars)
    summed_up = outcome(options, newest or checkpoint, None)
    path = _copy_and_announce(path, checkpoint, options)
    result.write(dataclasses.replace(summed_up, export_dir=path), options.model_dir)


def _copy_and_announce(path: str, checkpoint: Checkpoint, options: Options) -> str:
    """Copies the export to `--export-dir` if that is given, and returns where it ends up."""
    if options.export_dir:
        path = export.copy(path, options.export_dir, options.export_numbered)
    say(f"Exported step {checkpoint.step} to {path}")
    return path
