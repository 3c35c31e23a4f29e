"""Runs, in the host's session, the ops that a compiled step calls back for."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.rewrites.outside_compilation import HostCall

RunOnHost = Callable[[Iterable[str], Iterable[str], Mapping[str, Any]], list[Any]]
"""Takes fetches, targets and feeds."""


class HostWork:
    """Answers a step's calls to the host, and keeps the first error until the launch asks."""

    def __init__(self, calls: Mapping[int, HostCall]) -> None:
        self._calls = calls
        self._run_on_host: RunOnHost | None = None
        self._error: Exception | None = None

    def add_to(self, host: nd.Nodes) -> None:
        """Copies each call's nodes into the host's, with a placeholder for each argument."""
        for number, call in self._calls.items():
            for index, spec in enumerate(call.arguments.values()):
                nd.add(
                    host, "Placeholder", _value(number, index), dtype=spec.dtype, shape=spec.shape
                )
            renamed = {name: _value(number, index) for index, name in enumerate(call.arguments)}
            # A table, say, must stay the host's own.
            copies = {x: f"{_scope(number)}/{x}" for x in call.nodes if x not in host}
            for name, new_name in copies.items():
                copy = nd.copy(call.nodes[name], new_name)
                copy.input[:] = [renamed.get(x) or _under_new_name(x, copies) for x in copy.input]
                copy.device = ""
                host[copy.name] = copy

    def serve_with(self, run_on_host: RunOnHost | None) -> None:
        """Sets the session that answers from now on, and forgets any earlier error.

        The sessions of one graph share a compiled step, and take turns at it.
        """
        self._run_on_host, self._error = run_on_host, None

    def answer(self, number: int, values: list[Any]) -> list[Any]:
        """Runs call `number` on these values, and returns its results.

        After a failure it answers with zeros, as the other replicas would wait for this one.
        """
        call, scope = self._calls[number], _scope(number)
        if self._run_on_host and not self._error:
            fetches = [f"{scope}/{tensor}" for tensor in call.results]
            feeds = {_value(number, index): value for index, value in enumerate(values)}
            last = f"{scope}/{list(call.nodes)[-1]}"
            try:
                return self._run_on_host(fetches, [last], feeds)
            except (tf.errors.OpError, RuntimeError) as error:
                self._error = error
        return [np.zeros(x.shape, x.dtype.as_numpy_dtype) for x in call.results.values()]

    def raise_any_failure(self) -> None:
        """Raises the error that `answer` has kept back, if there is one."""
        if self._error:
            raise self._error


def _scope(number: int) -> str:
    return f"pjrt/host_{number}"


def _value(number: int, index: int) -> str:
    return f"{_scope(number)}_value_{index}"


def _under_new_name(tensor: str, renamed: Mapping[str, str]) -> str:
    name = nd.producer(tensor)
    return nd.output(renamed.get(name, name), nd.port(tensor))
