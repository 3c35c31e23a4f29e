"""Runs the script's hooks around the measured steps, and tells what they would do to the run."""

from __future__ import annotations

import numbers
import time
import types
import weakref
from typing import Any, Iterable, Iterator

import tensorflow.compat.v1 as tf

from .. import plain_values

# These only watch, so they change no result.
_WATCHERS = {
    "LoggingTensorHook", "NanTensorHook", "ProfilerHook", "StepCounterHook", "SummarySaverHook",
}  # fmt: skip
_SAVERS = {"CheckpointSaverHook"}
_STEP_LIMITS = {"StopAtStepHook", "_StopAtCheckpointStepHook"}
_EVALUATORS = {"InMemoryEvaluatorHook"}
_LARGEST_SETTING = 1e9  # Above that is a time of day.
_LOADED_AT, _SECONDS_TO_START = time.monotonic(), 600

_seen: Any = weakref.WeakSet()


class ScriptHooks:
    """The hooks of one call, from its arguments and from its model_fn."""

    def __init__(self, hooks: Iterable[Any] | None) -> None:
        self.all = list(hooks or ())

    @property
    def savers(self) -> list[Any]:
        """The hooks that write checkpoints. They do so only at the end."""
        return [hook for hook in self.all if _is_one_of(hook, _SAVERS)]

    @property
    def running(self) -> list[Any]:
        """The hooks that see each step."""
        others = (hook for hook in self.all if not _is_one_of(hook, _SAVERS | _EVALUATORS))
        return [hook for hook in others if not _acts_as_one_of(hook, _WATCHERS | _STEP_LIMITS)]

    def describe(self) -> dict[str, Any]:
        """Returns the hooks that are left out, and the settings of those that may stop the run.

        A hook that has run before holds measurements too, so it is described only once.
        """
        stopping: dict[str, dict[str, float]] = {}
        able = [hook for hook in self.running if "request_stop" in _named_by(hook, "co_names")]
        for hook in able:
            if hook not in _seen:
                _seen.add(hook)
                stopping[f"{type(hook).__name__} {len(stopping) + 1}"] = _settings(hook)
        left_out = [type(hook).__name__ for hook in self.all if _is_one_of(hook, _EVALUATORS)]
        return {"stopping": stopping, "can_stop": bool(able), "left_out": left_out}

    def whole_numbers(self) -> set[int]:
        """Returns the whole numbers in the hooks' settings and code, which may be steps."""
        found: list[Any] = []
        for hook in self.running:
            found += _settings(hook).values()
            if not plain_values.is_of_a_library(type(hook)):
                found += _named_by(hook, "co_consts")
        return {int(x) for x in found if isinstance(x, (int, float)) and float(x).is_integer()}

    def counts(self) -> dict[tuple[Any, str], int]:
        """Returns each attribute of a hook that holds a whole number, and so may count steps."""
        items = ((hook, *item) for hook in self.running for item in vars(hook).items())
        return {(hook, name): value for hook, name, value in items if type(value) is int}

    def before_run(self, context: Any) -> tuple[dict[int, Any], dict[Any, Any]]:
        """Returns what each hook wants fetched, by its position, and all that they feed."""
        fetches, feeds = {}, {}
        for index, hook in enumerate(self.running):
            asked = hook.before_run(context)
            if asked and asked.fetches is not None:
                fetches[index] = asked.fetches
            if asked and asked.feed_dict:
                feeds.update(asked.feed_dict)
        graph = context.session.graph
        return fetches, {
            graph.as_graph_element(key) if isinstance(key, str) else key: value
            for key, value in feeds.items()
        }

    def after_run(self, context: Any, results: dict[int, Any]) -> None:
        """Gives each hook what it has asked for."""
        for index, hook in enumerate(self.running):
            values = tf.train.SessionRunValues(
                results.get(index), tf.RunOptions(), tf.RunMetadata()
            )
            hook.after_run(context, values)


def step_limits(hooks: Iterable[Any], start: int) -> Iterator[int]:
    """Yields the global step at which each of TensorFlow's hooks for that would stop a run."""
    for hook in hooks:
        if _acts_as_one_of(hook, _STEP_LIMITS):
            yield start + hook._num_steps if hook._last_step is None else hook._last_step


def _is_one_of(hook: Any, names: set[str]) -> bool:
    return any(kind.__name__ in names for kind in type(hook).__mro__)


def _acts_as_one_of(hook: Any, names: set[str]) -> bool:
    """Returns whether it is such a hook, and no subclass has changed what it does in a step."""
    methods = type(hook).before_run, type(hook).after_run
    return _is_one_of(hook, names) and all(map(plain_values.is_of_a_library, methods))


def _is_a_time(number: float) -> bool:
    is_on_the_clock = _LOADED_AT - _SECONDS_TO_START < number <= time.monotonic()
    return abs(number) > _LARGEST_SETTING or (is_on_the_clock and not number.is_integer())


def _settings(hook: Any) -> dict[str, float]:
    return {
        name: float(value)
        for name, value in plain_values.of_attributes(hook).items()
        if isinstance(value, numbers.Real) and not _is_a_time(float(value))
    }


def _named_by(hook: Any, field: str) -> list[Any]:
    """Returns the names or the constants in the code of a hook's methods."""
    members = (member for kind in type(hook).__mro__ for member in vars(kind).values())
    methods = (each for each in members if isinstance(each, types.FunctionType))
    return [item for method in methods for item in getattr(method.__code__, field)]
