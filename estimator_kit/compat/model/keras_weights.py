"""Keeps the weights that a model factory loads, which would otherwise be lost.

In a graph, Keras puts them into a session of its own, and Estimator then starts from random ones.
"""

import contextlib
import contextvars
import sys
from collections.abc import Iterator
from typing import Any

from estimator_kit.compat.model import replicas
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.errors import UsageError

_recorded: contextvars.ContextVar[list[Any]] = contextvars.ContextVar("recorded")
_SETTERS = Patch(
    "keras.backend:batch_set_value,set_value",
    Scope.MODEL,
    "Records the weights that a model factory loads, as Estimator never sees Keras's session",
)
_SESSION = Patch(
    "keras.backend:get_session", Scope.MODEL, "Refuses to restore a checkpoint into Keras's session"
)


class LoadedWeights:
    """The values that Keras was asked to assign while a model was built.

    False if there are none.
    """

    def __init__(self) -> None:
        self._values: list[tuple[Any, Any, Any]] = []

    def __bool__(self) -> bool:
        return bool(self._values)

    def initialize(self, session: Any) -> None:
        """Assigns the recorded values in the session, except where a warm start has set others."""
        for variable, initializer, value in self._values:
            if variable.initializer is initializer:  # A warm start replaces it, and should win.
                session.run(initializer, {initializer.inputs[1]: value})

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Records within the block what Keras would assign, and assigns nothing."""
        token = _recorded.set(self._values)
        try:
            with _setters_patched():
                yield
        finally:
            _recorded.reset(token)


def _record(pairs: Any) -> None:
    firsts = [(replicas.first_copy(variable), value) for variable, value in pairs]
    _recorded.get().extend((variable, variable.initializer, value) for variable, value in firsts)


@replicas.shared_among_replicas
@contextlib.contextmanager
def _setters_patched() -> Iterator[None]:
    _SESSION.wrap(_unless_restoring)
    with _SETTERS.replaced(_record, lambda variable, value: _record([(variable, value)])):
        yield


def _unless_restoring(get_session: Any, *args: Any, **kwargs: Any) -> Any:
    """Refuses a session to a restore. Keras also needs one for harmless things."""
    is_restore = sys._getframe(2).f_code.co_name in ("load_weights", "load", "_finalize_objects")
    if is_restore and _recorded.get(None) is not None:
        raise UsageError(
            "The network restores a TensorFlow checkpoint into a Keras session, which an Estimator "
            "never sees. Load the weights from an .h5 file, or with set_weights."
        )
    return get_session(*args, **kwargs)
