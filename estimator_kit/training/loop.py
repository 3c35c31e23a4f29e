"""Trains, evaluates and exports."""

import contextlib
import dataclasses
import functools
import logging
import math
import os
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat import noise
from estimator_kit.config import file
from estimator_kit.config.options import Options
from estimator_kit.contract import (
    DATA_FILE,
    MASK_KEY,
    InputFn,
    ModelFn,
    UsageError,
    format_scalars,
    is_kit_input,
    name_of,
)
from estimator_kit.serving.export import export, receiver_of
from estimator_kit.training import debug, inputs, model_dir
from estimator_kit.training.estimator import is_built_by_kit, make_estimator
from estimator_kit.training.progress import Progress, ProgressHook, say
from estimator_kit.training.result import Result, plain_metrics, to_json

_logger = logging.getLogger(__name__)

_CONFIG = "config.yaml"
_PER_CLASS = re.compile(r"/\d+$")


def train_and_evaluate(
    model_fn: ModelFn, train_input_fn: InputFn, eval_input_fn: InputFn | None, options: Options
) -> Result:
    """Trains up to `max_steps` or `num_epochs`, resuming if it can, then evaluates and exports.

    Prints its progress, and leaves `config.yaml` and `result.json` in the model directory.

    Raises:
        UsageError: the options, the functions and the model directory do not fit together.
        FloatingPointError: `options.debug` found a NaN.
    """
    with contextlib.nullcontext() if options.verbose else noise.quiet():
        if options.debug:
            on_cpu = dataclasses.replace(options, use_tpu=False, tpu=None)
            return _Run(model_fn, train_input_fn, None, on_cpu).debug()
        return _Run(model_fn, train_input_fn, eval_input_fn, options).finish()


class _Run:
    """The constructor makes the checks that it can, and writes nothing."""

    def __init__(
        self, model_fn: ModelFn, train_fn: InputFn, eval_fn: InputFn | None, options: Options
    ) -> None:
        self._model_fn, self._options, self._dir = model_fn, options, options.model_dir
        model_dir.check_usable(self._dir)
        eval_fn = None if options.eval_steps == 0 else eval_fn
        if is_kit_input(train_fn):
            stored = model_dir.stored_encoding(self._dir)
            train_fn = train_fn.like(stored) if stored else train_fn
            eval_fn = eval_fn.like(train_fn) if is_kit_input(eval_fn) else eval_fn
        self._train_fn, self._eval_fn = train_fn, eval_fn
        self._max_steps = inputs.last_step(train_fn, options)
        self._estimator = make_estimator(model_fn, options, params={"max_steps": self._max_steps})
        inputs.check(train_fn, model_fn)
        self._eval_steps = None
        if eval_fn:
            inputs.check(eval_fn, model_fn)
            self._eval_steps = inputs.eval_steps(eval_fn, self._estimator, options.eval_steps)
            if is_built_by_kit(model_fn):
                inputs.check_evaluation_infeed(eval_fn, self._estimator)

    def debug(self) -> Result:
        with inputs.failures_explained(self._train_fn, self._model_fn):
            step = debug.one_step(self._model_fn, self._train_fn, self._estimator)
        return Result(global_step=step - 1, metrics={})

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
        if is_kit_input(self._train_fn):
            model_dir.write_text(self._dir, DATA_FILE, self._train_fn.data_json)

    def _train(self) -> None:
        options, start = self._options, model_dir.saved_step(self._dir)
        if start >= self._max_steps:
            goal = "--max-steps" if options.max_steps else "--num-epochs at this batch size"
            say(
                f"No steps to run: {self._dir} is at step {start}, and {goal} ends at step "
                f"{self._max_steps}. Raise it to train further."
            )
            return
        if start:
            say(f"Resuming from step {start} in {self._dir}")
        every = (self._eval_fn and options.eval_every_steps) or self._max_steps
        for stop in range((start // every + 1) * every, self._max_steps, every):
            if not self._train_to(stop):
                return
            self._evaluate()
        self._train_to(self._max_steps)

    def _train_to(self, stop: int) -> bool:
        """Returns whether the input lasted."""
        options, progress = self._options, Progress(self._max_steps)
        loop = self._estimator.config.tpu_config.iterations_per_loop if options.use_tpu else 1
        hook = ProgressHook(progress, self._write_config, options.log_every_steps, loop)
        with inputs.failures_explained(self._train_fn, self._model_fn), progress.shown():
            self._estimator.train(inputs.taking_params(self._train_fn), [hook], max_steps=stop)
        reached = model_dir.saved_step(self._dir)
        if not reached:
            raise UsageError(
                f"{name_of(self._train_fn)} ended before step 1 was complete. Repeat its data."
            )
        if reached < stop:
            _logger.warning(
                "The training input ended at step %d of %d. Repeat the dataset to go on.",
                reached,
                self._max_steps,
            )
        return reached >= stop

    def _evaluate(self) -> dict[str, Any]:
        if not self._eval_fn:
            say("Not evaluating: no evaluation was asked for")
            return {}
        eval_fn = inputs.taking_params(self._eval_fn)
        try:
            with inputs.failures_explained(self._eval_fn, self._model_fn):
                evaluation = self._estimator.evaluate(eval_fn, steps=self._eval_steps)
        except Exception:
            say("Evaluation failed. The training is saved, and --eval-steps=0 skips evaluation.")
            raise
        metrics = plain_metrics(evaluation)
        if math.isnan(metrics["loss"]):
            inputs.blame_data(self._eval_fn, self._model_fn)
        overall = {name: value for name, value in metrics.items() if not _PER_CLASS.search(name)}
        say(f"Evaluated step {evaluation['global_step']}: {format_scalars(overall)}")
        return metrics

    def _export(self) -> str | None:
        built = is_built_by_kit(self._model_fn)
        try:
            stored = os.path.join(self._dir, DATA_FILE)
            sidecars = {DATA_FILE: stored} if tf.io.gfile.exists(stored) else {}
            path = export(self._estimator, self._receiver_fn(), sidecars)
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

    def _receiver_fn(self) -> Callable[[], Any]:
        if is_kit_input(self._train_fn):
            make = self._train_fn.serving_input_receiver_fn
        else:
            make = functools.partial(
                receiver_of, inputs.feature_specs(self._train_fn, self._estimator)
            )

        def without_mask() -> Any:
            receiver = make()
            if isinstance(receiver.features, dict):
                receiver.features.pop(MASK_KEY, None)
            return receiver

        # Only a user's model_fn may insist on the mask.
        return without_mask if is_built_by_kit(self._model_fn) else make


def _describe_device(config: Any, options: Options) -> str:
    if not options.use_tpu:
        return "a GPU" if tf.config.get_visible_devices("GPU") else "the CPU"
    cores = config.tpu_config.num_shards
    return f"{config.master or 'the local TPU'} ({cores} {'core' if cores == 1 else 'cores'})"
