"""Measures a call of `train`: its first steps, its length, and some of its late steps.

It then saves a checkpoint at the step where the real call would have ended, so that the script goes
on as it would have.
"""

from __future__ import annotations

import contextlib
from typing import Any, Iterable

import numpy as np
import tensorflow.compat.v1 as tf

from .. import distances
from ..record import Call
from . import batch_norms, schedule, script_hooks, updates
from .probe import Probe, Procedure, Step

_NO_LIMIT = 2**62


def train(call: Call, estimator: Any, given: dict[str, Any]) -> Any:
    """Stands in for `estimator.train(**given)`."""
    probe = _Training(call, estimator, given)
    with contextlib.closing(probe.device):
        probe.stand_in.train(probe.device.input_fn, hooks=[probe], max_steps=_NO_LIMIT)
    return estimator


def step_of(checkpoint: str | None) -> int:
    """Returns the global step in a checkpoint, which is 0 without one."""
    return int(tf.train.load_variable(checkpoint, "global_step")) if checkpoint else 0


def step_limit(start: int, given: dict[str, Any], hooks: Iterable[Any]) -> int | None:
    """Returns the global step at which a call's arguments or hooks would stop it, if any."""
    limits = [given["max_steps"], *script_hooks.step_limits(hooks, start)]
    if given["steps"] is not None:
        limits.append(start + given["steps"])
    return min((int(np.ceil(x)) for x in limits if x is not None), default=None)


class _Training(Probe):
    # These are known once the graph is built.
    _scaffold: Any
    _global_step: str
    # These are found by the early steps.
    _counters: list[str]
    _hook_counters: dict[tuple[Any, str], tuple[int, int]]
    """Each attribute that counts a hook's steps, with its value and whether it goes up or down."""
    _hints: set[int]

    def __init__(self, call: Call, estimator: Any, given: dict[str, Any]) -> None:
        super().__init__(call, estimator, "train", given)
        self._given = given
        self._saves = (
            estimator.config.save_checkpoints_secs or estimator.config.save_checkpoints_steps
        )
        self._steps: list[dict[str, Any]] = []
        self._has_work = True
        call.facts.update(steps=self._steps, stopped_at=None, limit=None, start=0, end=0)
        build = self.stand_in._call_model_fn

        def keep_the_scaffold(*args: Any, **kwargs: Any) -> Any:
            spec = build(*args, **kwargs)
            self._scaffold = spec.scaffold
            return spec

        self.stand_in._call_model_fn = keep_the_scaffold

    def begin(self) -> None:
        if self._saves and not self.hooks.savers:
            folder = self.stand_in.model_dir
            saver = tf.train.CheckpointSaverHook(folder, save_steps=1, scaffold=self._scaffold)
            self.hooks.all.append(saver)
        for saver in self.hooks.savers[:1]:
            listeners = self._given["saving_listeners"] or []
            saver._listeners += [each for each in listeners if each not in saver._listeners]
        for saver in self.hooks.savers:
            saver.begin()
        self._global_step = tf.train.get_global_step().op.name
        super().begin()

    def end(self, session: Any) -> None:
        super().end(session)
        if self._has_work:
            for saver in self.hooks.savers:
                saver.end(session)
            checkpoint = self.stand_in.latest_checkpoint()
            listed = tf.train.list_variables(checkpoint) if checkpoint else []
            self.call.facts["saved"] = {name: [None, shape] for name, shape in listed}

    def measure(self, weights: dict[str, Any]) -> Procedure:
        facts = self.call.facts
        start = int(weights[self._global_step])
        limit = step_limit(start, self._given, self.hooks.all)
        facts.update(start=start, limit=limit, end=start, trainable=self.weights.trainable)
        # A finished run is still measured, but it saves nothing.
        self._has_work = limit is None or start < limit
        first_weights, first_counts, last = weights, self.hooks.counts(), None
        self._hints = {x + shift for x in self.hooks.whole_numbers() for shift in (0, start)}
        for number in range(1, self._early_steps(limit - start if limit else 0) + 1):
            if number > 1:
                weights = self.share_weights(f"weights-{number}", weights)
            step, after = yield from self._measured_step(weights)
            if not step:
                break
            weights, last = after, step
            if step.asks_to_stop:
                facts["stopped_at"] = start + number
                break
        facts["early_steps"] = len(self._steps)
        if not last:
            return
        weights = self.share_weights("weights-last", weights)
        self._counters = self._find_counters(first_weights, weights)
        self._hook_counters = {
            key: (count, (count - first_counts[key]) // len(self._steps))
            for key, count in self.hooks.counts().items()
            if abs(count - first_counts.get(key, count)) == len(self._steps)
        }
        steps_held = self.input.count(last.hook_feeds, limit and max(0, limit - start))
        ends = [limit, facts["stopped_at"], None if steps_held is None else start + steps_held]
        end = min((each for each in ends if each is not None), default=None)
        if not facts["stopped_at"]:
            end = yield from self._measure_late_steps(weights, last, end)
        facts["has_end"] = end is not None
        facts["end"] = max(start, end) if end is not None else start + facts["early_steps"]
        self._move_to(weights, self.call.old_facts.get("end") or facts["end"])

    def _early_steps(self, steps_left: int) -> int:
        if "early_steps" in self.call.old_facts:
            return self.call.old_facts["early_steps"] or 1
        most = self.call.settings.steps if self.call.facts["round"] == 1 else 1
        return min(most, steps_left) if steps_left > 0 else most

    def _measure_late_steps(
        self, weights: dict[str, Any], last: Step, end: int | None
    ) -> Procedure:
        """Repeats the last step at later global steps. Returns the end, which a hook may set."""
        if self.call.is_old:
            self.call.facts["late_steps"] = self._choose_late_steps(weights, end)
        for global_step in self.call.old_facts.get("late_steps", []):
            before = self._move_to(weights, global_step)
            step, _ = yield from self._measured_step(before, last.batches)
            if step.asks_to_stop and (end is None or global_step < end):
                self.call.facts["stopped_at"] = global_step + 1
                return global_step + 1
        return end

    def _choose_late_steps(self, weights: dict[str, Any], end: int | None) -> list[int]:
        first = int(weights[self._global_step])
        if self.call.facts["round"] > 1:
            return [end - 1] if end and end > first else []

        def run_at(global_step: int, fetches: Any) -> Any:
            moved = self._at_step(weights, global_step)
            self.weights.write(self.session, {name: moved[name] for name in self._counters})
            return self.session.run(fetches)

        counters = [self.weights.variables[name] for name in self._counters]
        of_the_step = schedule.Schedule(self.session.graph, counters)
        hints = of_the_step.constants() | self._hints
        return schedule.late_steps(first, end, of_the_step.turns(first, run_at), hints)

    def _find_counters(self, before: dict[str, Any], after: dict[str, Any]) -> list[str]:
        """Returns the global step's name, and that of each other variable that counts steps."""
        found = [self._global_step]
        for name, value in self.weights.without_locals(after).items():
            is_a_number = value.shape == () and value.dtype.kind in "iuf"
            if is_a_number and name not in found and value - before[name] == len(self._steps):
                found.append(name)
        return found

    def _move_to(self, weights: dict[str, Any], global_step: int) -> dict[str, Any]:
        """Sets the weights, with all that counts steps moved on to `global_step`. Returns them."""
        ahead = global_step - int(weights[self._global_step])
        for (hook, name), (count, direction) in self._hook_counters.items():
            setattr(hook, name, count + direction * ahead)
        moved = self._at_step(weights, global_step)
        self.weights.write(self.session, moved)
        return moved

    def _at_step(self, weights: dict[str, Any], global_step: int) -> dict[str, Any]:
        ahead = global_step - int(weights[self._global_step])
        moved = {k: np.asarray(weights[k].item() + ahead, weights[k].dtype) for k in self._counters}
        return {**weights, **moved}

    def _measured_step(self, before: dict[str, Any], batches: Any = None) -> Procedure:
        """Takes a step, and stores its loss and updates. Returns it, and the weights after it."""
        _, loss = self.work
        step = yield from self.step(loss, batches)
        if not step:
            return None, before
        after = self.weights.read(self.session)
        changes = updates.between(before, self.weights.without_locals(after))
        facts = {"global_step": int(before[self._global_step]), "loss": float(step.results)}
        self._steps.append(facts)
        sketches = {name: distances.sketch(change) for name, change in changes.items()}
        self.call.write(f"updates-{len(self._steps)}", sketches)
        if self.call.is_old:
            self._measure_noise(step, before, after, changes)
        return step, after

    def _measure_noise(self, step: Step, before: Any, after: Any, changes: dict[str, Any]) -> None:
        """Stores the length of each update, of its noise and of its resolution."""
        rows = [len(x) for x in step.batches[0].values() if np.ndim(x)]
        least = batch_norms.noise_of_averages(self.session.graph, min(rows, default=1))
        noise = dict.fromkeys(changes, 0.0)
        for name in set(least) & set(changes):
            noise[name] = least[name] * distances.length(changes[name])
        losses = []
        # Boosted trees are resources, not variables: a repeated step would grow them for good.
        can_repeat = not self.session.graph.get_collection(tf.GraphKeys.RESOURCES)
        directions = distances.DIRECTIONS if can_repeat else ()
        for direction in directions:
            nudged = self.weights.nudged(before, direction)
            self.weights.write(self.session, nudged)
            losses.append(self.run_again(step, self.work, direction)[1])
            again = updates.between(nudged, self.weights.read(self.session))
            for name, change in changes.items():
                noise[name] = max(noise[name], distances.length(again[name] - change))
        self.weights.write(self.session, after)
        self._steps[-1]["noise"] = max(
            (distances.difference(step.results, x) for x in losses), default=0.0
        )
        lengths = {
            name: [distances.length(change), noise[name], updates.resolution(after[name], change)]
            for name, change in changes.items()
        }
        self.call.write(f"lengths-{len(self._steps)}", lengths)
