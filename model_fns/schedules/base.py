"""A learning rate, and whatever has to watch the training for it."""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError

if TYPE_CHECKING:
    from model_fns.schedules.plateau import Plateau

LearningRate = float | Callable[[tf.Tensor], Any]
"""A number, or a function of the global step."""


@dataclasses.dataclass(frozen=True)
class Schedule:
    _rate: Callable[[tf.Tensor], Any]
    plateau: "Plateau | None" = None

    @classmethod
    def from_rate(cls, rate: LearningRate) -> "Schedule":
        if isinstance(rate, Schedule):
            return rate
        if callable(rate):
            return cls(rate)
        check_range("The learning rate", rate, 0)
        return cls(lambda _: rate)

    def __call__(self, step: Any) -> tf.Tensor:
        try:
            return tf.cast(self._rate(tf.cast(step, tf.int64)), tf.float32)
        except TypeError as error:
            raise UsageError(
                f"The schedule failed: {error} It gets the step as an int64 tensor, so arithmetic "
                "needs tf.cast(step, tf.float32)."
            ) from error


def check_range(
    name: str, value: Any, low: float, high: float = float("inf"), *, above: bool = False
) -> None:
    """Accepts from `low`, or from just `above` it, to below `high`."""
    try:
        if (low < value if above else low <= value) and value < high:
            return
    except TypeError:
        pass
    upper = f" and below {high}" if high < float("inf") else ""
    raise UsageError(
        f"{name} must be {'above' if above else 'at least'} {low}{upper}, not {value!r}."
    )
