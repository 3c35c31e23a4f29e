"""A learning rate, and whatever has to watch the training for it."""

import contextlib
import dataclasses
import math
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
    """A function from the global step to a float32 learning rate.

    `plateau` is set if the rate also depends on evaluations, which the model_fn must then watch.
    """

    _rate: Callable[[tf.Tensor], Any]
    plateau: "Plateau | None" = None

    @classmethod
    def from_rate(cls, rate: LearningRate) -> "Schedule":
        """Returns the schedule of a number or of a function of the step."""
        if isinstance(rate, Schedule):
            return rate
        if callable(rate):
            return cls(rate)
        check_range("The learning rate", rate, 0)
        return cls(lambda _: rate)

    def __call__(self, step: Any) -> tf.Tensor:
        """Returns the learning rate at this step."""
        try:
            return tf.cast(self._rate(tf.cast(step, tf.int64)), tf.float32)
        except TypeError as error:
            raise UsageError(
                f"The schedule failed: {error} It gets the step as an int64 tensor, so arithmetic "
                "needs tf.cast(step, tf.float32)."
            ) from error


def check_range(
    name: str, value: Any, low: float, high: float = math.inf, *, above: bool = False
) -> None:
    """Raises UsageError unless `low <= value < high`. With `above`, `low` itself is refused."""
    with contextlib.suppress(TypeError):  # It is no number.
        is_high_enough = low < value if above else low <= value
        if is_high_enough and value < high:
            return
    lower = f"above {low}" if above else f"at least {low}"
    upper = f" and below {high}" if high < math.inf else ""
    raise UsageError(f"{name} must be {lower}{upper}, not {value!r}.")
