"""Trains, evaluates and exports."""

import contextlib
import dataclasses
import logging
import os
from typing import Any

import tensorflow as tf

from estimator_kit.compat import noise
from estimator_kit.config import file
from estimator_kit.config.options import Options
from estimator_kit.contract import REPORT_PARAM, InputFn, ModelFn, format_scalars, name_of
from estimator_kit.serving.export import export
from estimator_kit.training import inputs, model_dir
from estimator_kit.training.estimator import is_built_by_kit, make_estimator
from estimator_kit.training.progress import Progress, ProgressHook, say
from estimator_kit.training.result import Result, plain_metrics, to_json

_logger = logging.getLogger(__name__)

_CONFIG = "config.yaml"


def train_and_evaluate(
    model_fn: ModelFn, train_input_fn: InputFn, eval_input_fn: InputFn | None, options: Options
) -> Result:
    """Trains up to `options.max_steps`, resuming if it can, then evaluates and exports.

    Prints its progress, and leaves `config.yaml` and `result.json` in the model directory.

    Raises:
        UsageError: the options, the functions and the model directory do not fit together.
    """
    with contextlib.nullcontext() if options.verbose else noise.quiet():
        return _Run(model_fn, train_input_fn, eval_input_fn, options).finish()


class _Run:
    """The constructor makes the checks that it can, and writes nothing."""

    def __init__(
        self, model_fn: ModelFn, train_fn: InputFn, eval_fn: InputFn | None, options: Options
    ) -> None:
        self._model_fn, self._train_fn, self._options = model_fn, train_fn, options
        self._eval_fn = None if options.eval_steps == 0 else eval_fn
        self._progress = progress = Progress(options.max_steps)
        # A lambda, because Estimator deep-copies `params` and would copy a bound method's object.
        params = {REPORT_PARAM: lambda step, scalars: progress.report(step, scalars)}
        self._estimator = make_estimator(
            model_fn, options, params=params if is_built_by_kit(model_fn) else None
        )
        self._dir = self._estimator.model_dir
        model_dir.check_usable(self._dir)
        self._eval_steps = None
        if self._eval_fn:
            self._eval_steps = inputs.eval_steps(self._eval_fn, self._estimator, options.eval_steps)

    def finish(self) -> Result:
        device = _describe_device(self._estimator.config, self._options)
        say(f"Training {name_of(self._model_fn)} on {device} with {name_of(self._train_fn)}")
        self._train()
        result = Result(global_step=model_dir.saved_step(self._dir), metrics=self._evaluate())
        if not tf.io.gfile.exists(os.path.join(self._dir, _CONFIG)):
            self._write_config()  # The checkpoint came from elsewhere, with no steps left to run.
        try:
            result = dataclasses.replace(result, export_dir=self._export())
        finally:
            # A failed export must not cost the metrics.
            model_dir.write_text(self._dir, "result.json", to_json(result))
        return result

    def _write_config(self) -> None:
        model_dir.write_text(self._dir, _CONFIG, file.dump(self._options))

    def _train(self) -> None:
        options, start = self._options, model_dir.saved_step(self._dir)
        if start >= options.max_steps:
            say(
                f"No steps to run: {self._dir} is at step {start}, and --max-steps is "
                f"{options.max_steps}. Raise it to train further."
            )
            return
        if start:
            say(f"Resuming from step {start} in {self._dir}")
        hook = ProgressHook(
            self._progress,
            on_start=self._write_config,
            report_loss_every=None if is_built_by_kit(self._model_fn) else options.log_every_steps,
        )
        with contextlib.closing(self._progress):
            train_fn = inputs.taking_params(self._train_fn)
            self._estimator.train(train_fn, hooks=[hook], max_steps=options.max_steps)
        if (reached := model_dir.saved_step(self._dir)) < options.max_steps:
            _logger.warning(
                "The training input ended at step %d of %d. Repeat the dataset to go on.",
                reached,
                options.max_steps,
            )

    def _evaluate(self) -> dict[str, Any]:
        if not self._eval_fn:
            say("Not evaluating: no evaluation was asked for")
            return {}
        eval_fn = inputs.taking_params(self._eval_fn)
        evaluation = self._estimator.evaluate(eval_fn, steps=self._eval_steps)
        metrics = plain_metrics(evaluation)
        say(f"Evaluated step {evaluation['global_step']}: {format_scalars(metrics)}")
        return metrics

    def _export(self) -> str | None:
        try:
            path = export(self._estimator, inputs.feature_specs(self._train_fn, self._estimator))
        except (ValueError, TypeError) as error:
            if is_built_by_kit(self._model_fn):
                raise
            # Many a legacy model_fn was written only to train.
            _logger.warning(
                "Nothing was exported, as %s does not predict at any batch size: %s",
                name_of(self._model_fn),
                str(error).strip().partition("\n")[0],
            )
            return None
        say(f"Exported to {path}")
        return path


def _describe_device(config: Any, options: Options) -> str:
    if not options.use_tpu:
        return "a GPU" if tf.config.get_visible_devices("GPU") else "the CPU"
    cores = config.tpu_config.num_shards
    return f"{config.master or 'the local TPU'} ({cores} {'core' if cores == 1 else 'cores'})"
