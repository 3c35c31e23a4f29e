"""Hands a model_fn's scalars to the driver, which logs them."""

import contextvars
from collections.abc import Callable, Mapping
from typing import Any, Protocol

Report = Callable[[int, Mapping[str, float]], None]


class Display(Protocol):
    """Where a model_fn's scalars go while the driver trains."""

    scalars: Mapping[str, Any]
    """Off a TPU, the driver fetches the tensors that are put here."""

    def claim_report(self) -> Report:
        """Returns the function that logs a step, which the model_fn then calls itself.

        That is for a TPU, where the driver cannot fetch tensors from within the loop.
        """


display: contextvars.ContextVar[Display | None] = contextvars.ContextVar("display", default=None)
