"""Stops a script at its first call of an Estimator."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import platform
import sys
from typing import Any, NoReturn

import numpy as np

from ..guard import tensorflow_files
from . import draws, stand_ins, tpu_arguments, trial
from .patching import declare, wrap
from .side_settings import SideSettings

_STOPS = "The comparison starts here, in place of the call"
_CALLS = [
    declare("estimator.estimator:Estimator.evaluate,predict,train", _STOPS),
    declare("estimator.tpu.tpu_estimator:TPUEstimator.evaluate,predict,train", _STOPS),
]
_TRAIN_AND_EVALUATE = declare("estimator.training:_TrainingExecutor.run", _STOPS)
_EXPORT = declare(
    "estimator.estimator:Estimator._export_all_saved_models", "Stops a script that only exports"
)
_OTHER_TRAINING = declare(
    "python.training.basic_session_run_hooks:CheckpointSaverHook.begin",
    "Stops a script that trains without an Estimator",
)
_MODES = {"train": "train", "evaluate": "eval", "predict": "infer"}


def start(settings: SideSettings) -> None:
    """Applies a side's patches to TensorFlow, which the script has just imported."""
    interception = _Interception(settings)
    draws.apply_patches()
    stand_ins.apply_patches(bool(settings.tpu), draws.replicas)
    for target in _CALLS:
        wrap(target, interception.on_call)
    wrap(_TRAIN_AND_EVALUATE, interception.on_train_and_evaluate)
    wrap(_EXPORT, interception.refuse("exports before it trains, evaluates or predicts"))
    wrap(_OTHER_TRAINING, interception.refuse("trains without a tf.estimator.Estimator"))


class _Interception:
    """Runs the trial in place of the first call, writes its outcome, and ends the script."""

    def __init__(self, settings: SideSettings) -> None:
        self._settings = settings
        self._is_comparing = False
        self._has_ended = False

    def on_call(self, real: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        if self._is_comparing:
            return real(estimator, *args, **kwargs)
        given = inspect.signature(real).bind(estimator, *args, **kwargs).arguments
        inputs = {_MODES[real.__name__]: trial.Input(given["input_fn"], given.get("hooks"))}
        return self._compare(real.__name__, estimator, inputs, given.get("checkpoint_path"))

    def on_train_and_evaluate(self, _: Any, executor: Any) -> None:
        specs = {"train": executor._train_spec, "eval": executor._eval_spec}
        inputs = {mode: trial.Input(spec.input_fn, spec.hooks) for mode, spec in specs.items()}
        self._compare("train_and_evaluate", executor._estimator, inputs, None)

    def refuse(self, fault: str) -> Any:
        """Returns a function that ends the script, with `fault` as the reason."""
        return lambda *_, **__: self._end({"refusal": f"The script {fault}."})

    def _compare(
        self, name: str, estimator: Any, inputs: dict[str, trial.Input], checkpoint: Any
    ) -> NoReturn:
        if self._has_ended:
            self._end({})
        if self._settings.needs_a_tpu_estimator and not tpu_arguments.are_recorded(estimator):
            kind = type(estimator).__name__
            self._end({"refusal": f"--tpu needs a TPUEstimator, and the script's is a {kind}."})
        checkpoint = os.fsdecode(checkpoint) if checkpoint else estimator.latest_checkpoint()
        # The script may have written it, and the other side must then find this side's.
        location = tensorflow_files.to_read(checkpoint) if checkpoint else None
        self._is_comparing = True
        try:
            found = trial.Trial(self._settings, estimator, inputs, location).run()
        finally:
            self._is_comparing = False
        strategy = estimator._train_distribution or estimator._eval_distribution
        found.update(
            call=name,
            estimator=type(estimator).__name__,
            has_strategy=bool(strategy),
            checkpoint=tensorflow_files.as_shown(location) if location else None,
            checkpoint_location=location,
            stack=_stack(),
        )
        self._end(found)

    def _end(self, outcome: dict[str, Any]) -> NoReturn:
        """Writes the first outcome, and raises SystemExit so that the script can clean up.

        A script that catches the exit and calls again gets it again.
        """
        if not self._has_ended:
            self._has_ended = True
            with open(os.path.join(self._settings.folder, trial.OUTCOME), "w") as file:
                json.dump(outcome, file)
        sys.exit(0)


def _stack() -> dict[str, str]:
    versions = importlib.import_module("tensorflow.python.framework.versions")
    return {
        "python": platform.python_version(),
        "interpreter": sys.executable,
        "tensorflow": versions.__version__,
        "numpy": np.__version__,
    }
