"""Stops a script at its first call of an Estimator, and keeps TensorFlow out of its folders."""

from __future__ import annotations

import importlib.util
import inspect
import json
import os
import platform
import sys
from typing import Any, NoReturn

import numpy as np

from . import draws, folders, stand_ins, trial
from .patching import declare, wrap

_STOPS = "The comparison starts here, in place of the call"
_CALLS = [
    declare("estimator.estimator:Estimator.evaluate,predict,train", _STOPS),
    declare("estimator.tpu.tpu_estimator:TPUEstimator.evaluate,predict,train", _STOPS),
]
_BOTH = declare("estimator.training:_TrainingExecutor.run", _STOPS)
_EXPORT = declare(
    "estimator.estimator:Estimator._export_all_saved_models", "Stops a script that only exports"
)
_OTHER_TRAINING = declare(
    "python.training.basic_session_run_hooks:CheckpointSaverHook.begin",
    "Stops a script that trains without an Estimator",
)
_ELSEWHERE = "Nothing may be written to the script's model directory"
_EVENTS = declare("python.summary.writer.event_file_writer:EventFileWriter.__init__", _ELSEWHERE)
_SUMMARIES = declare("python.ops.gen_summary_ops:create_summary_file_writer", _ELSEWHERE)
_SAVES = declare("python.training.saver:Saver.save", _ELSEWHERE)
_OF_KERAS = declare("estimator.keras_lib:_save_first_checkpoint", _ELSEWHERE)
_DELETIONS = [
    declare(target, folders.SPARES)
    for target in (
        "python.lib.io.file_io:delete_file_v2,delete_recursively_v2",
        "tensorflow:compat.v1.io.gfile.remove,rmtree",
        "tensorflow:compat.v2.io.gfile.remove,rmtree",
        "tensorflow:io.gfile.remove,rmtree",
    )
]
_MODES = {"train": "train", "evaluate": "eval", "predict": "infer"}


def start(settings: dict[str, Any]) -> None:
    interception = _Interception(settings)
    draws.allow()
    stand_ins.allow(settings["serves_tpus"], draws.replicas)
    for target in _CALLS:
        wrap(target, interception.on_call)
    wrap(_BOTH, interception.on_train_and_evaluate)
    wrap(_EXPORT, interception.refuse("exports before it trains, evaluates or predicts"))
    wrap(_OTHER_TRAINING, interception.refuse("trains without a tf.estimator.Estimator"))
    wrap(_SAVES, interception.on_save)
    _keep_writers_within(os.path.join(settings["folder"], "unwanted"))


def _keep_writers_within(folder: str) -> None:
    def events(real: Any, writer: Any, logdir: Any, *args: Any, **kwargs: Any) -> None:
        real(writer, folder, *args, **kwargs)

    def summaries(real: Any, writer: Any, logdir: Any, *args: Any, **kwargs: Any) -> Any:
        return real(writer, folder, *args, **kwargs)

    def first_checkpoint(real: Any, model: Any, objects: Any, config: Any, *args: Any) -> Any:
        return real(model, objects, config.replace(model_dir=folder), *args)

    wrap(_EVENTS, events)
    wrap(_SUMMARIES, summaries)
    is_renamed = importlib.util.find_spec("tensorflow_estimator.python.estimator.keras_lib")
    wrap(_OF_KERAS if is_renamed else _OF_KERAS.replace("keras_lib", "keras"), first_checkpoint)
    for target in _DELETIONS:
        wrap(target, folders.spare_tree)


class _Interception:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings, self._is_comparing, self._has_ended = settings, False, False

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

    def on_save(
        self, real: Any, saver: Any, sess: Any, save_path: Any, *args: Any, **kwargs: Any
    ) -> Any:
        is_foreign = self._is_comparing and not str(save_path).startswith(self._settings["folder"])
        return save_path if is_foreign else real(saver, sess, save_path, *args, **kwargs)

    def refuse(self, fault: str) -> Any:
        return lambda *_, **__: self._end({"refusal": f"The script {fault}."})

    def _compare(
        self, name: str, estimator: Any, inputs: dict[str, trial.Input], checkpoint: Any
    ) -> NoReturn:
        if self._has_ended:
            self._end({})
        if self._settings["needs_a_tpu_estimator"] and not stand_ins.is_for_a_tpu(estimator):
            kind = type(estimator).__name__
            self._end({"refusal": f"--tpu needs a TPUEstimator, and the script's is a {kind}."})
        checkpoint = os.fsdecode(checkpoint) if checkpoint else _latest_checkpoint(estimator)
        if checkpoint and "://" not in checkpoint:
            checkpoint = os.path.abspath(checkpoint)
        self._is_comparing = True
        try:
            found = trial.Trial(self._settings, estimator, inputs, checkpoint).run()
        finally:
            self._is_comparing = False
        strategy = estimator._train_distribution or estimator._eval_distribution
        found.update(call=name, estimator=type(estimator).__name__, has_strategy=bool(strategy))
        self._end({**found, "checkpoint": checkpoint, "stack": _stack()})

    def _end(self, outcome: dict[str, Any]) -> NoReturn:
        """Lets the script clean up. One that catches the exit and calls again gets it again."""
        if not self._has_ended:
            self._has_ended = True
            with open(os.path.join(self._settings["folder"], trial.OUTCOME), "w") as file:
                json.dump(outcome, file)
        sys.exit(0)


def _latest_checkpoint(estimator: Any) -> str | None:
    if folders.counts_as_deleted(os.path.join(estimator.model_dir, "checkpoint")):
        return None
    found = estimator.latest_checkpoint()
    return None if folders.counts_as_deleted(f"{found}.index") else found


def _stack() -> dict[str, str]:
    versions = importlib.import_module("tensorflow.python.framework.versions")
    return {
        "python": platform.python_version(),
        "interpreter": sys.executable,
        "tensorflow": versions.__version__,
        "numpy": np.__version__,
    }
