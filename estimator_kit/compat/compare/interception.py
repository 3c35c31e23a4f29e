"""Takes over each call that a script makes of an Estimator."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Iterator

from . import contrib_learn, loops, script_source, waiting
from .calls import evaluation, prediction, stand_ins, training
from .chance import input_order, seeding, seeds
from .devices import reference
from .exports import serving
from .patching import by_name, declare, wrap
from .record import Call, Record, kind_and_message

_MEASURES = "Measures a few steps in place of the call"
_CALLS = [
    declare("estimator.estimator:Estimator.evaluate,predict,train", _MEASURES),
    declare("estimator.tpu.tpu_estimator:TPUEstimator.evaluate,predict,train", _MEASURES),
]
_EXPORT = declare(
    "estimator.estimator:Estimator._export_all_saved_models", "Measures each export that is made"
)
_TRAIN_AND_EVALUATE = declare(
    "estimator.training:_TrainingExecutor.run", "Runs the whole job in this process"
)
_BEST = declare(
    "estimator.exporter:BestExporter.export", "Exports at the first evaluation, as 1.15 did not"
)
_NOTICES = "Notices a script that trains without an Estimator"
_GRADIENTS = [
    declare("python.ops.gradients_util:_GradientsHelper", _NOTICES),
    declare("python.eager.backprop:GradientTape.gradient", _NOTICES),
]
_MEASURING = {"train": training.train, "evaluate": evaluation.evaluate}


def start(record: Record) -> None:
    """Applies a side's patches to TensorFlow, which the script has just imported."""
    record.facts["stack"] = serving.stack()
    record.save()
    interception = _Interception(record)
    seeds.apply_patches()
    input_order.apply_patches()
    stand_ins.apply_patches(has_a_tpu=bool(record.settings.tpu))
    reference.apply_patches()
    for target in _CALLS:
        wrap(target, interception.on_call)
    for target in _GRADIENTS:
        wrap(target, interception.on_gradient)
    wrap(_EXPORT, interception.on_export)
    contrib_learn.apply_patches(interception.on_export)
    wrap(_BEST, _export_the_first_too)
    wrap(_TRAIN_AND_EVALUATE, lambda _, executor: executor.run_local())
    waiting.shorten_waits(record, lambda: not interception.open_calls)


def _export_the_first_too(real: Any, exporter: Any, *args: Any, **kwargs: Any) -> Any:
    """Has the one evaluation of a comparison lead to an export, as a later one of the run would."""
    is_better = exporter._compare_fn
    if exporter._best_eval_result is None:
        exporter._compare_fn = lambda *_, **__: True
    try:
        return real(exporter, *args, **kwargs)
    finally:
        exporter._compare_fn = is_better


class _Interception:
    """Numbers the script's calls, and has each measured or skipped."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._loops = loops.Loops()
        self._branches = script_source.Branches()
        self.open_calls = 0

    def on_call(self, real: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        if stand_ins.is_one(estimator):
            return real(estimator, *args, **kwargs)
        given = by_name(real, (estimator, *args), kwargs)
        if real.__name__ == "predict":
            return self._predict(estimator, given)
        call, place = self._begin(real.__name__, estimator, given["input_fn"])
        if call.facts["is_skipped"]:
            return self._loops.skip(place, call, estimator, given)
        with self._measuring(call):
            result = _MEASURING[real.__name__](call, estimator, given)
        self._loops.keep(place, call, result)
        return result

    def on_export(self, real: Any, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        given = by_name(real, (estimator, *args), kwargs)
        call, place = self._begin("export", estimator, given["input_receiver_fn_map"])
        if call.facts["is_skipped"]:
            return self._loops.skip(place, call, estimator, given)
        with self._measuring(call):
            path = real(estimator, *args, **kwargs)
            serving.measure_a_copy(call, os.fsdecode(path))
        self._loops.keep(place, call, path)
        return path

    def on_gradient(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        """Ends a script that has no Estimator. Of one that has, it notes the line."""
        modules = script_source.calling_modules()
        is_an_estimators = self.open_calls or any(
            x.startswith("tensorflow_estimator") for x in modules
        )
        if not is_an_estimators and "other_training" not in self._record.facts:
            if not self._record.facts["calls"] and not script_source.mentions_an_estimator():
                self._record.end_script(refusal="The script trains without an Estimator.")
            self._record.facts["other_training"] = script_source.current_line()
        return real(*args, **kwargs)

    def _predict(self, estimator: Any, given: dict[str, Any]) -> Iterator[Any]:
        call, place = self._begin("predict", estimator, given["input_fn"])
        if call.facts["is_skipped"]:
            yield from self._loops.skip(place, call, estimator, given)
            return
        made: list[Any] = []
        self._loops.keep(place, call, made)
        predictions = prediction.predict(call, estimator, given)
        self._record.unfinished.callback(predictions.close)
        with self._measuring(call), contextlib.closing(predictions):
            for each in predictions:
                made.append(each)
                self.open_calls -= 1  # The script has the word until it asks for the next.
                try:
                    yield each
                finally:
                    self.open_calls += 1

    def _begin(self, name: str, estimator: Any, inputs: Any) -> tuple[Call, Any]:
        """Returns a new call's record and its place, or ends a script that is to go no further."""
        record = self._record
        record.leave_to_the_parent_if_forked()
        self._branches.note_call(gives_metrics=name == "evaluate")
        record.facts["branches"] = self._branches.unseen()
        number = len(record.facts["calls"]) + 1
        is_past_the_old_side = number > len(record.old_facts["calls"]) and not record.is_old
        if record.facts.get("was_ended") or number > (record.settings.last_call or number):
            record.end_script()
        if is_past_the_old_side and record.old_facts.get("is_endless"):
            record.end_script(is_endless=True)
        call = record.next_call(name)
        call.facts.update(estimator=type(estimator).__name__, line=script_source.current_line())
        if call.old_facts.get("name") != name:
            record.end_script()
        return call, self._loops.place_of(call, estimator, inputs)

    @contextlib.contextmanager
    def _measuring(self, call: Call) -> Iterator[None]:
        """Notes how a call ends. After it, both sides' generators are in the same state."""
        self._record.save()
        self.open_calls += 1
        seeding.seed(call.facts["number"])
        try:
            yield
        except Exception as error:
            call.facts["error"] = kind_and_message(error)
            raise
        finally:
            self.open_calls -= 1
            seeding.seed(call.facts["number"])
            self._record.save()
