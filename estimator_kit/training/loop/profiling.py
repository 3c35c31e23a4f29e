"""Traces a stretch of steps for TensorBoard's profiler."""

import contextlib
import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.console import say

_profiler = tf.profiler.experimental


class Profiler:
    def __init__(self, steps: Sequence[int] | None, folder: str) -> None:
        self._steps = range(steps[0], steps[-1] + 1) if steps else range(0)
        self._folder = folder
        self._first: int | None = None
        self._last = 0

    @property
    def has_traced(self) -> bool:
        return bool(self._last)

    def edges_after(self, step: int) -> list[int]:
        """Where a TPU's loop must end, for the trace to hold these steps and no others."""
        edges = (self._steps.start - 1, self._steps.stop - 1) if self._steps else ()
        return [edge for edge in edges if edge > step]

    def tracing(self, step: int, count: int) -> Any:
        """Returns the context in which to take `count` steps from `step` on."""
        if step + 1 not in self._steps:
            return contextlib.nullcontext()
        if self._first is None:
            _profiler.start(self._folder)
            self._first = step + 1
        self._last = step + count
        return _profiler.Trace("train", step_num=step + 1, _r=1)

    def stop_unless_due(self, step: int | None) -> None:
        if self._first is not None and (step is None or step + 1 not in self._steps):
            first, self._first = self._first, None
            _profiler.stop()
            place = os.path.join(self._folder, "plugins", "profile")
            say(f"Wrote a trace of steps {first} to {self._last} to {place}")
