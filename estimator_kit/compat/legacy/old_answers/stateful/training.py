"""The old answers of `tf.train`."""

import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.training import checkpoint_utils

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores
from estimator_kit.compat.patches import Patch, Scope

_NEW_CHECKPOINTS = [
    Patch(
        f"{module}checkpoints_iterator",
        Scope.LEGACY,
        "It asked `timeout_fn` only after a timeout, and so never ended before the last checkpoint",
    )
    for module in (
        "tensorflow:train.",
        "tensorflow:compat.v1.train.",
        "tensorflow:compat.v2.train.",
        "python.training.checkpoint_utils:",
    )
]
_GLOBAL_STEP = Patch("tensorflow:compat.v1.train.global_step", Scope.LEGACY, "It gave an `int`")
_FTRL = Patch(
    "python.training.ftrl:FtrlOptimizer._prepare",
    Scope.TF1,
    "Its rate could be of any dtype",
)
_AVERAGE = Patch(
    "python.training.moving_averages:ExponentialMovingAverage.apply",
    Scope.TF1,
    "Its decay could be a tensor of any dtype",
)


def restore() -> None:
    """Patches what changed after 2.15."""
    iterate = functools.wraps(tf.train.checkpoints_iterator)(_checkpoints_iterator)
    for patch in _NEW_CHECKPOINTS:
        patch.set(iterate)
    _GLOBAL_STEP.wrap(lambda today, *args, **kwargs: int(today(*args, **kwargs)))


def restore_for_tensorflow_1() -> None:
    """Patches the methods that took more in 1.15."""
    _FTRL.wrap(_prepare_ftrl)
    _AVERAGE.wrap(_apply_average)


def _checkpoints_iterator(
    checkpoint_dir: Any,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    last = None
    while True:
        found = checkpoint_utils.wait_for_new_checkpoint(checkpoint_dir, last, timeout=timeout)
        if found:
            last, earliest_next = found, time.time() + min_interval_secs
            yield found
            time.sleep(max(0, earliest_next - time.time()))
        elif not timeout_fn or timeout_fn():
            return


def _prepare_ftrl(today: Function, optimizer: Any) -> None:
    """Takes the L2 strength as it is, rather than adding a term in `beta`, which 1.15 lacked."""
    if optimizer._beta:
        today(optimizer)
        return
    strength, rate = optimizer._l2_regularization_strength, optimizer._learning_rate
    optimizer._l2_regularization_strength, optimizer._learning_rate = 0.0, 1.0
    try:
        today(optimizer)
    finally:
        optimizer._l2_regularization_strength, optimizer._learning_rate = strength, rate
    optimizer._learning_rate_tensor = tf.convert_to_tensor(rate)
    # Subclasses that were written for 1.15 know it by the second name.
    optimizer._adjusted_l2_regularization_strength_tensor = tf.convert_to_tensor(strength)
    optimizer._l2_regularization_strength_tensor = tf.convert_to_tensor(strength)


def _apply_average(today: Function, average: Any, var_list: Any = None) -> Any:
    if tf.is_tensor(average._decay) and average._decay.dtype.base_dtype != tf.float32:
        average._decay = tf.cast(average._decay, tf.float32)
    return today(average, var_list)


@restores("train.piecewise_constant", "boundaries could be a `range`, and each value a list")
def _piecewise_constant(
    today: Function, x: Any, boundaries: Any, values: Any, name: str | None = None
) -> Any:
    boundaries = [tf.convert_to_tensor(each) for each in boundaries]
    return today(x, boundaries, [tf.convert_to_tensor(each) for each in values], name)
