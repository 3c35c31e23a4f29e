"""Lowers the rate when evaluations stop improving.

The only state is the history that Estimator writes to `eval/`. Replaying it gives the same rate
after a restart, and works when another process evaluates.
"""

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Iterable
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.model import replicas
from estimator_kit.contract.built import ReusableHook
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.metrics import direction_of
from model_fns.schedules.base import LearningRate, Schedule, check_range

_v1 = tf.compat.v1

_SCALE = "plateau_scale"
_POLL_SECONDS = 5.0


def reduce_on_plateau(
    schedule: LearningRate,
    *,
    patience: int,
    factor: float = 0.5,
    metric: str = "loss",
    direction: str | None = None,
    min_delta: float = 0.0,
    min_learning_rate: float = 0.0,
) -> Schedule:
    """Multiplies the schedule by `factor` after `patience` evaluations in a row without a new best.

    Args:
        direction: "min" or "max". It is needed unless the name tells, as "loss" and "accuracy" do.
        min_delta: by how much a new best must beat the old one.
        min_learning_rate: the reductions stop here.
    """
    inner = Schedule.from_rate(schedule)
    check_range("patience", patience, 1)
    check_range("factor", factor, 0, 1, above=True)
    check_range("min_delta", min_delta, 0)
    if inner.plateau:
        raise UsageError("The schedule reduces on a plateau already. Use it once.")
    sign = 1 if direction_of(metric, direction, "direction") == "min" else -1
    plateau = Plateau(metric, sign, patience, factor, min_delta)

    def rate(step: tf.Tensor) -> tf.Tensor:
        unreduced = inner(step)
        return tf.maximum(unreduced * plateau.scale(), tf.minimum(unreduced, min_learning_rate))

    return Schedule(rate, plateau)


@dataclasses.dataclass(eq=False)
class Plateau:
    """The settings of `reduce_on_plateau`. `sign` is 1 if a lower metric is better, or -1."""

    metric: str
    sign: int
    patience: int
    factor: float
    min_delta: float
    evaluations_seen: int = 0
    """Counts this process's evaluations, so that training sees one without waiting for a poll."""

    def scale(self) -> Any:
        """Returns the factor that the reductions so far put on the rate."""
        if not _v1.get_collection(_v1.GraphKeys.GLOBAL_STEP) or tf.executing_eagerly():
            return 1.0  # Outside of training there is no history.
        scale = _scale_variable().read_value()
        if replicas.in_sync() > 1:  # Only the chief reads the history.
            return replicas.total(scale * tf.cast(tf.equal(replicas.number(), 0), tf.float32))
        return scale

    def scale_after(self, history: Iterable[float]) -> float:
        """Returns that factor after evaluations with these values of the metric."""
        best, waited, scale = math.inf, 0, 1.0
        for value in history:
            if self.sign * value < best - self.min_delta:
                best, waited = self.sign * value, 0
                continue
            waited += 1
            if waited == self.patience:
                waited, scale = 0, scale * self.factor
        return scale

    def check_metric(self, names: Iterable[str]) -> None:
        """Raises UsageError unless the watched metric is among these."""
        names = sorted(names)
        if self.metric not in names:
            raise UsageError(
                f"There is no metric {self.metric!r} to watch for a plateau. "
                f"Use one of {', '.join(names)}."
            )


class EvaluationNotice(tf.compat.v1.train.SessionRunHook, ReusableHook):
    """Tells training in this process that an evaluation has ended."""

    def __init__(self, plateau: Plateau) -> None:
        self._plateau = plateau

    @override
    def end(self, session: Any) -> None:
        self._plateau.evaluations_seen += 1


class PlateauHook(tf.compat.v1.train.SessionRunHook):
    """Sets the scale between steps, or between a TPU's loops."""

    def __init__(self, plateau: Plateau, model_dir: str) -> None:
        self._plateau = plateau
        self._pattern = os.path.join(model_dir, "eval", "events.out.*")
        self._files: dict[str, tuple[int, dict[int, float]]] = {}

    @override
    def begin(self) -> None:
        self._value = _v1.placeholder(tf.float32, [])
        self._assign = _scale_variable().assign(self._value)
        self._step = _v1.train.get_global_step().read_value()

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        self._refresh(session)

    @override
    def before_run(self, run_context: Any) -> None:
        if self._seen != self._plateau.evaluations_seen or time.monotonic() > self._next_look:
            self._refresh(run_context.session)

    def _refresh(self, session: Any) -> None:
        self._seen = self._plateau.evaluations_seen
        self._next_look = time.monotonic() + _POLL_SECONDS
        step = session.run(self._step)
        by_step: dict[int, float] = {}
        for path in sorted(_matching(self._pattern)):
            by_step |= self._values_in(path)
        # Later ones are from before a fall back to an earlier checkpoint.
        history = [by_step[each] for each in sorted(by_step) if each <= step]
        session.run(self._assign, {self._value: self._plateau.scale_after(history)})

    def _values_in(self, path: str) -> dict[int, float]:
        """Returns an event file's metric by step. It rereads only a changed file."""
        size = tf.io.gfile.stat(path).length
        known_size, values = self._files.get(path, (None, {}))
        if known_size != size:
            values = {}
            with contextlib.suppress(tf.errors.DataLossError):  # A kill cut the last event.
                for event in _v1.train.summary_iterator(path):
                    for value in event.summary.value:
                        if value.tag == self._plateau.metric:
                            values[event.step] = value.simple_value
            self._files[path] = (size, values)
        return values


def _matching(pattern: str) -> list[str]:
    with contextlib.suppress(tf.errors.NotFoundError):
        return tf.io.gfile.glob(pattern)
    return []


def _scale_variable() -> tf.Variable:
    """Returns the graph's variable for the factor, and makes it on first use.

    It is local, so that checkpoints are the same with and without this schedule.
    """
    for variable in _v1.local_variables():
        if replicas.name_of(variable) == _SCALE:
            return variable
    with tf.init_scope(), _v1.name_scope(None):
        local = [_v1.GraphKeys.LOCAL_VARIABLES]
        return _v1.Variable(1.0, trainable=False, collections=local, name=_SCALE, use_resource=True)
