"""Collects the updates and losses of the Keras layers that a function calls.

`tf.layers` puts its own in graph collections. A Keras layer keeps them to itself, and nothing
lists the layers in a graph, so their `__call__` is wrapped to take note.
"""

import contextlib
import contextvars
import functools
import importlib
import sys
from collections.abc import Iterator
from typing import Any

import tensorflow as tf


class CalledLayers:
    def __init__(self) -> None:
        self.layers: dict[int, Any] = {}

    def updates(self) -> list[Any]:
        pending = [update for layer in self._own() for update in layer._updates]
        return _on_real_inputs([each() if callable(each) else each for each in pending])

    def losses(self) -> list[tf.Tensor]:
        penalties = [make() for layer in self._own() for make in layer._callable_losses]
        return _on_real_inputs([*penalties, *(x for layer in self._own() for x in layer._losses)])

    def _own(self) -> list[Any]:
        return [
            each for each in self.layers.values() if not getattr(each, "_is_legacy_layer", False)
        ]


_current: contextvars.ContextVar[CalledLayers | None] = contextvars.ContextVar(
    "layers", default=None
)


@contextlib.contextmanager
def watch() -> Iterator[CalledLayers]:
    # On TensorFlow 2.15, tf.keras is another package than tf_keras, and a network may use either.
    for package in {tf.keras.layers.Layer.__module__.partition(".")[0], "tf_keras"} & set(
        sys.modules
    ):
        _note_calls(importlib.import_module(f"{package}.src.engine.base_layer_v1").Layer)
    called = CalledLayers()
    token = _current.set(called)
    try:
        yield called
    finally:
        _current.reset(token)


@functools.cache
def _note_calls(layer_class: Any) -> None:
    call = layer_class.__call__

    @functools.wraps(call)
    def noted(layer: Any, *args: Any, **kwargs: Any) -> Any:
        if called := _current.get():
            called.layers[id(layer)] = layer
        return call(layer, *args, **kwargs)

    layer_class.__call__ = noted


def _on_real_inputs(values: list[Any]) -> list[Any]:
    """Building a functional model calls each layer once more, on a `keras.Input`."""
    return [value for value in values if value is not None and not _uses_keras_input(value)]


def _uses_keras_input(value: Any) -> bool:
    seen: set[tf.Operation] = set()
    pending = [getattr(value, "op", value)]
    while pending:
        op = pending.pop()
        if op.type == "Placeholder" and hasattr(op.outputs[0], "_keras_history"):
            return True
        sources = {*(tensor.op for tensor in op.inputs), *op.control_inputs} - seen
        seen |= sources
        pending.extend(sources)
    return False
