"""Measures a call of `predict`, whose batches run as the script asks for them.

The script gets all its predictions, as it may count them. Only the first batches are measured.
"""

from __future__ import annotations

import contextlib
import itertools
import time
from typing import Any, Generator

import tensorflow.compat.v1 as tf

from .. import distances
from ..record import Call
from .probe import Probe, Procedure, Step


def predict(call: Call, estimator: Any, given: dict[str, Any]) -> Generator[Any, None, None]:
    """Stands in for `estimator.predict(**given)`."""
    probe = _Prediction(call, estimator, given)
    passed_on = ("predict_keys", "checkpoint_path", "yield_single_examples")
    arguments = {name: given[name] for name in passed_on}
    made = probe.stand_in.predict(probe.device.input_fn, hooks=[probe], **arguments)
    # The device closes first, as a TPU's session waits for its input to end.
    with contextlib.closing(made), contextlib.closing(probe.device):
        for prediction in made:  # noqa: UP028  `yield from` would close `made` first.
            yield prediction


class _Prediction(Probe):
    def __init__(self, call: Call, estimator: Any, given: dict[str, Any]) -> None:
        super().__init__(call, estimator, "infer", given)
        call.facts.update(measured_steps=0, noise={}, cut_after=None)

    def measure(self, weights: dict[str, Any]) -> Procedure:
        named = self.work if isinstance(self.work, dict) else {"output": self.work}
        began = time.monotonic()
        for number in itertools.count(1):
            is_measured = number <= self.call.settings.steps
            step = yield from self.step(named if is_measured else [], is_measured=is_measured)
            if not step:
                break
            if is_measured:
                self._store(number, step, named, weights)
            yield None  # The script takes this batch before the input is asked for another.
            is_late = time.monotonic() - began > self.call.settings.patience
            if self.call.is_old and is_late and not is_measured:
                self.call.facts["cut_after"] = number
            if step.asks_to_stop or number == self.call.old_facts.get("cut_after"):
                break
        if self.device.address:  # A TPU learns of the end from one more run.
            self.device.close()
            while True:
                yield tf.train.SessionRunArgs([])

    def _store(self, number: int, step: Step, named: dict[str, Any], weights: Any) -> None:
        self.call.write(f"predictions-{number}", step.results)
        self.call.facts["measured_steps"] = number
        if self.call.is_old:
            again = []
            for direction in distances.DIRECTIONS:
                self.weights.write(self.session, self.weights.nudged(weights, direction))
                again.append(self.run_again(step, named, direction))
            self.weights.write(self.session, weights)
            noise = self.call.facts["noise"]
            for name, size in distances.noise(step.results, again).items():
                noise[name] = max(size, noise.get(name, 0))
        self.call.record.save()
