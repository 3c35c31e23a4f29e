"""Gives the eager context its old list of callbacks, on which `tf.contrib.eager.seterr` stands."""

import threading
from collections.abc import Callable
from typing import Any

from tensorflow.python.eager import context

from estimator_kit.compat.patches import Patch, Scope

_CONTEXT = Patch(
    "python.eager.context:Context.post_execution_callbacks,add_post_execution_callback,"
    "clear_post_execution_callbacks",
    Scope.TF1,
    "`tf.contrib.eager`'s checks for NaN, and its other callbacks, are kept there",
    adds=True,
    on_demand=True,
)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.callbacks: list[Callable[..., Any]] = []


_this_thread = _ThisThread()


def restore() -> None:
    """Adds the list, and the methods that change it, to the class of the context."""
    _CONTEXT.set(property(lambda _: _this_thread.callbacks), _add, _clear)


def _add(eager_context: context.Context, callback: Callable[..., Any]) -> None:
    if not _this_thread.callbacks:
        eager_context.add_op_callback(_call_each)
    _this_thread.callbacks.append(callback)


def _clear(eager_context: context.Context) -> None:
    if _this_thread.callbacks:
        eager_context.remove_op_callback(_call_each)
    _this_thread.callbacks.clear()


def _call_each(
    op_type: str, inputs: Any, attrs: Any, outputs: Any, op_name: Any = None, graph: Any = None
) -> None:
    """Passes an op that has run on. Today's callbacks also hear of ops that a graph is given."""
    if graph is None:
        for callback in _this_thread.callbacks:
            callback(op_type, inputs, attrs, outputs, op_name)
