"""Gives a training step of standalone Keras the order that it usually had on TensorFlow 1.15.

Its optimizers leave two things to the scheduler, and today's often chooses otherwise. On 1.15, the
counter `iterations` nearly always rose before it was read, so Adam's first step was 0.74 times its
rate. Before Keras 2.3, a weight could also change while a gradient had yet to read it, which no
program could count on.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import tensorflow as tf

from estimator_kit.compat.patches import wrapper


def fix(optimizer: Any) -> None:
    """Fixes that order for Keras's class `Optimizer`, and its present and future subclasses."""
    optimizer.get_gradients = wrapper(optimizer.get_gradients, _complete_gradients)
    optimizer.__init_subclass__ = classmethod(_count_first)
    for subclass in optimizer.__subclasses__():
        _count_first(subclass)


def _complete_gradients(compute: Callable[..., Any], optimizer: Any, loss: Any, params: Any) -> Any:
    """Returns gradients of which none can be used until all of them, and the loss, are there."""
    gradients = compute(optimizer, loss, params)
    if all(each is None for each in gradients):
        return gradients
    return tf.compat.v1.tuple(gradients, control_inputs=[loss] if tf.is_tensor(loss) else None)


def _count_first(subclass: Any) -> None:
    if "get_updates" in vars(subclass):
        subclass.get_updates = wrapper(subclass.get_updates, _updates_after_counting)


def _updates_after_counting(
    make: Callable[..., Any], optimizer: Any, /, *args: Any, **kw: Any
) -> Any:
    """Calls `get_updates`. Once that has added to `iterations`, its reads get the new value."""
    backend: Any = sys.modules["keras.backend"]
    usual_add = backend.update_add
    with contextlib.ExitStack() as stack:

        def update_add(x: Any, increment: Any) -> Any:
            update = usual_add(x, increment)
            if x is getattr(optimizer, "iterations", None):
                # A reference variable is read through the first, and a resource through the second.
                cache = "_snapshot" if hasattr(x, "_snapshot") else "_cached_value"
                stack.enter_context(mock.patch.object(x, cache, tf.identity(update)))
            return update

        stack.enter_context(mock.patch.object(backend, "update_add", update_add))
        return make(optimizer, *args, **kw)
