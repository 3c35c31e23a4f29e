"""Measures a call of `evaluate`: its metrics on the first batches, and the length of its input."""

from __future__ import annotations

import collections
import contextlib
from typing import Any

import tensorflow.compat.v1 as tf
from google.protobuf.message import DecodeError

from .. import distances
from ..record import Call
from .probe import Probe, Procedure, Step


def evaluate(call: Call, estimator: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Stands in for `estimator.evaluate(**given)`.

    Both sides' scripts get the old side's metrics, so that rounding cannot part their ways.
    """
    probe = _Evaluation(call, estimator, given)
    with contextlib.closing(probe.device):
        metrics = probe.stand_in.evaluate(
            probe.device.input_fn,
            hooks=[probe],
            checkpoint_path=given["checkpoint_path"],
            name=given["name"],
        )
    call.write("metrics", _comparable(metrics))
    old = call.read_old("metrics") or {}
    results = {}
    for name, metric in metrics.items():
        leaves = [old[x][()] if x in old else own for x, own in _leaves(name, metric).items()]
        results[name] = tf.nest.pack_sequence_as(metric, leaves)
    return results


def _leaves(name: str, metric: Any) -> dict[str, Any]:
    """Returns a metric by its name, or the parts of a nested one, such as an RNN's state."""
    if not tf.nest.is_nested(metric):
        return {name: metric}
    leaves = enumerate(tf.nest.flatten(metric))
    return collections.OrderedDict((f"{name}/{index}", leaf) for index, leaf in leaves)


def _comparable(metrics: dict[str, Any]) -> dict[str, Any]:
    """Returns the metrics, with the contents of each serialized summary in its place."""
    found = {}
    for name, metric in metrics.items():
        try:
            parts = tf.Summary.FromString(metric).value if isinstance(metric, bytes) else []
        except DecodeError:  # It is plain text.
            parts = []
        found.update(
            {f"{name}/{x}": _content(part) for x, part in enumerate(parts)} or _leaves(name, metric)
        )
    return found


def _content(part: Any) -> Any:
    """Returns the numbers in one value of a summary. Of an image or a sound, that is its size."""
    if part.HasField("tensor"):
        return tf.make_ndarray(part.tensor)
    if part.HasField("histo"):
        return [part.histo.min, part.histo.max, part.histo.num, part.histo.sum_squares]
    if part.HasField("simple_value"):
        return part.simple_value
    return [part.image.height, part.image.width, part.audio.length_frames]


class _Evaluation(Probe):
    def __init__(self, call: Call, estimator: Any, given: dict[str, Any]) -> None:
        super().__init__(call, estimator, "eval", given)
        self._limit = call.facts["limit"] = given["steps"] and int(given["steps"])
        self.stand_in._convert_eval_steps_to_hooks = lambda _: self.device.evaluation_hooks()
        run = self.stand_in._evaluate_run

        def keep_the_metrics(**arguments: Any) -> Any:
            self._update, self._metrics = arguments["update_op"], arguments["eval_dict"]
            return run(**arguments)

        self.stand_in._evaluate_run = keep_the_metrics

    def measure(self, weights: dict[str, Any]) -> Procedure:
        most = min(self.call.settings.steps, self._limit or self.call.settings.steps)
        steps: list[Step] = []
        for _ in range(self.call.old_facts.get("measured_steps") or most):
            step = yield from self.step([])
            if not step:
                break
            steps.append(step)
            if step.asks_to_stop:
                break
        self.call.facts["measured_steps"] = len(steps)
        if steps and not steps[-1].asks_to_stop:
            self.input.count(steps[-1].hook_feeds, self._limit)
        if self.call.is_old:
            self._measure_noise(weights, steps)

    def _measure_noise(self, start: dict[str, Any], steps: list[Step]) -> None:
        final = self.weights.read(self.session)
        metrics = _comparable(self.session.run(self._metrics))
        again = []
        for direction in distances.DIRECTIONS:
            self.weights.write(self.session, self.weights.nudged(start, direction))
            for step in steps:
                self.run_again(step, self._update, direction)
            again.append(_comparable(self.session.run(self._metrics)))
        self.weights.write(self.session, final)
        self.call.facts["noise"] = distances.noise(metrics, again)
