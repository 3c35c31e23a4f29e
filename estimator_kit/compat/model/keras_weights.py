"""Keeps the weights that a model factory loads, which would otherwise be lost.

In a graph, Keras puts them into a session of its own, and Estimator then starts from random ones.
"""

import contextlib
import contextvars
import functools
import importlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

from estimator_kit.compat.model import keras_layers, replicas
from estimator_kit.contract import UsageError

_recorded: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("recorded")


class LoadedWeights:
    def __init__(self) -> None:
        self._values: list[tuple[Any, Any, Any]] = []

    def __bool__(self) -> bool:
        return bool(self._values)

    def initialize(self, session: Any) -> None:
        for variable, initializer, value in self._values:
            if variable.initializer is initializer:  # A warm start replaces it, and should win.
                session.run(initializer, {initializer.inputs[1]: value})

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        token = _recorded.set(self._values)
        try:
            with _setters_patched():
                yield
        finally:
            _recorded.reset(token)


def _record(pairs: Any) -> None:
    firsts = [(replicas.first_copy(variable), value) for variable, value in pairs]
    _recorded.get().extend((variable, variable.initializer, value) for variable, value in firsts)


@replicas.held_until_the_last_leaves
@contextlib.contextmanager
def _setters_patched() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for package in keras_layers.packages():
            backend = importlib.import_module(f"{package}.src.backend")
            patches: dict[str, Any] = {
                "batch_set_value": _record,
                "set_value": lambda variable, value: _record([(variable, value)]),
                "get_session": functools.partial(_unless_restoring, backend.get_session),
            }
            stack.enter_context(mock.patch.multiple(backend, **patches))
        yield


def _unless_restoring(get_session: Any, *args: Any) -> Any:
    """Keras also needs a session for harmless things, such as reading a constant."""
    if sys._getframe(1).f_code.co_name in ("load_weights", "load", "_finalize_objects"):
        raise UsageError(
            "The network restores a TensorFlow checkpoint into a Keras session, which an Estimator "
            "never sees. Load the weights from an .h5 file, or with set_weights."
        )
    return get_session(*args)
