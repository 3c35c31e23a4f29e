"""Gives a training step of standalone Keras the order that it usually had on TensorFlow 1.15.

Its optimizers leave two things to the scheduler, and today's often chooses otherwise. On 1.15, the
counter `iterations` nearly always rose before it was read, so Adam's first step was 0.74 times its
rate. Before Keras 2.3, a weight could also change while a gradient had yet to read it, which no
program could count on.
"""

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat.patches import Patch, Scope, wrapper

_patch = functools.partial(
    Patch,
    scope=Scope.TF1,
    reason="While standalone Keras builds a step, its counter is read only after it has risen",
    may_be_absent=True,
    on_demand=True,
)
_COUNTING = _patch("keras.backend:update_add")
_REFERENCE = _patch("python.ops.ref_variable:RefVariable._snapshot")
_RESOURCE = _patch("python.ops.resource_variable_ops:ResourceVariable._cached_value")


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
                read = _REFERENCE if hasattr(x, "_snapshot") else _RESOURCE
                stack.enter_context(read.replaced(tf.identity(update), on=x))
            return update

        stack.enter_context(_COUNTING.replaced(update_add, on=backend))
        return make(optimizer, *args, **kw)
