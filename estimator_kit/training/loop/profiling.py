"""Traces a stretch of steps for TensorBoard's profiler."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.console import say

_profiler = tf.profiler.experimental


class Profiler:
    """Traces from the first of `steps` to the last. Without any, it does nothing."""

    def __init__(self, steps: Sequence[int] | None, folder: str) -> None:
        self._steps = range(steps[0], steps[-1] + 1) if steps else range(0)
        self._folder = folder
        self._first: int | None = None
        self._last = 0

    @property
    def has_traced(self) -> bool:
        """Whether any step has been traced."""
        return bool(self._last)

    def edges_after(self, step: int) -> list[int]:
        """Returns the later steps at which a TPU's loop must end, to trace no others."""
        if not self._steps:
            return []
        edges = self._steps.start - 1, self._steps.stop - 1
        return [edge for edge in edges if edge > step]

    def tracing(self, step: int, count: int) -> contextlib.AbstractContextManager[Any]:
        """Returns the context in which to take `count` steps from `step` on."""
        if step + 1 not in self._steps:
            return contextlib.nullcontext()
        if self._first is None:
            _profiler.start(self._folder)
            self._first = step + 1
        self._last = step + count
        return _profiler.Trace("train", step_num=step + 1, _r=1)

    def stop_unless_due(self, step: int | None) -> None:
        """Ends and writes a running trace, unless the next step belongs in it.

        None always ends it.
        """
        if self._first is not None and (step is None or step + 1 not in self._steps):
            first, self._first = self._first, None
            _profiler.stop()
            place = os.path.join(self._folder, "plugins", "profile")
            say(f"Wrote a trace of steps {first} to {self._last} to {place}")
