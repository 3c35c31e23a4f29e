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
from estimator_kit.contract import MASK_KEY, InputFn, ModelFn, UsageError, format_scalars, name_of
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
        self._estimator = make_estimator(model_fn, options)
        self._dir = self._estimator.model_dir
        model_dir.check_usable(self._dir)
        for input_fn in filter(None, (train_fn, self._eval_fn)):
            inputs.check(input_fn, model_fn)
        self._eval_steps = None
        if self._eval_fn:
            self._eval_steps = inputs.eval_steps(self._eval_fn, self._estimator, options.eval_steps)
            if is_built_by_kit(model_fn):
                inputs.check_evaluation_infeed(self._eval_fn, self._estimator)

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
        progress = Progress(options.max_steps)
        loop = self._estimator.config.tpu_config.iterations_per_loop if options.use_tpu else 1
        hook = ProgressHook(progress, self._write_config, options.log_every_steps, loop)
        with progress.shown():
            train_fn = inputs.taking_params(self._train_fn)
            self._estimator.train(train_fn, hooks=[hook], max_steps=options.max_steps)
        reached = model_dir.saved_step(self._dir)
        if not reached:
            raise UsageError(
                f"{name_of(self._train_fn)} ended before step 1 was complete. Repeat its data."
            )
        if reached < options.max_steps:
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
        try:
            evaluation = self._estimator.evaluate(eval_fn, steps=self._eval_steps)
        except Exception:
            say("Evaluation failed. The training is saved, and --eval-steps=0 skips evaluation.")
            raise
        metrics = plain_metrics(evaluation)
        say(f"Evaluated step {evaluation['global_step']}: {format_scalars(metrics)}")
        return metrics

    def _export(self) -> str | None:
        built = is_built_by_kit(self._model_fn)
        try:
            specs = inputs.feature_specs(self._train_fn, self._estimator)
            if built and isinstance(specs, dict):
                specs.pop(MASK_KEY, None)  # Only a user's model_fn may insist on it.
            path = export(self._estimator, specs)
        except (tf.errors.OpError, OSError):
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
            message = (
                f"Nothing was exported, as {name_of(self._model_fn)} cannot predict without labels "
                f"and a fixed batch size ({cause}). Reshape with -1 or tf.shape(x)[0]."
            )
            if built:
                raise UsageError(message) from error
            _logger.warning("%s", message)  # Many a legacy model_fn was written only to train.
            return None
        say(f"Exported to {path}")
        return path


def _describe_device(config: Any, options: Options) -> str:
    if not options.use_tpu:
        return "a GPU" if tf.config.get_visible_devices("GPU") else "the CPU"
    cores = config.tpu_config.num_shards
    return f"{config.master or 'the local TPU'} ({cores} {'core' if cores == 1 else 'cores'})"
