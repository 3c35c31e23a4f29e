"""Runs a step where the Estimator would, with the chosen batch fed in place of the input's."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator

import tensorflow.compat.v1 as tf

from ..calls import batches, stand_ins
from ..chance import input_order


class Device:
    """The CPU or GPU of one call. A probe calls these methods in the order that they stand in."""

    address: str | None = None
    cores = 0
    """The replicas of a TPU's program, or 0 without a TPU."""
    batches_per_step = 1

    def __init__(self, input_fn: Any, mode: str) -> None:
        self._own_input_fn = input_fn
        self._mode = mode
        self.own_tensors: dict[str, Any] = {}
        """The tensors of the script's input_fn. Fetching them reads its next batch."""
        self.stages: list[list[Any]] = []

    def input_fn(self, params: Any, config: Any) -> Any:
        """The input_fn to give the Estimator."""
        with input_order.building_an_input() as self.stages:
            return stand_ins.call_with_accepted(
                self._own_input_fn, mode=self._mode, params=params, config=config
            )

    @contextlib.contextmanager
    def building_the_model(self, features: Any, labels: Any, params: Any) -> Iterator[Any]:
        """Surrounds the script's model_fn. Yields its params, and the number of its core."""
        self.own_tensors = batches.tensors_of(features, labels)
        yield params, 0

    def adapted_spec(self, spec: Any) -> Any:
        """Returns the spec that the Estimator gets for the one of the script's model_fn."""
        return spec

    def evaluation_hooks(self) -> list[Any]:
        """Returns the hooks that make each run of an evaluation take one step."""
        return []

    def begin(self, weights: Any) -> None:
        """Adds its last ops to the graph."""

    def open(self, session: Any) -> None:
        """Prepares for steps in this session."""

    def can_run(self, step_batches: list[dict[str, Any]]) -> bool:
        """Returns whether these batches, which may be the input's last, make a step."""
        return len(step_batches) == self.batches_per_step

    def begin_step(self, step_batches: list[dict[str, Any]], work: Any) -> dict[Any, Any]:
        """Returns the feeds for the run of `work` that follows."""
        (batch,) = step_batches
        return {tensor: batch[name] for name, tensor in self.own_tensors.items()}

    def end_step(self) -> None:
        """Follows that run."""

    def close(self) -> None:
        """Ends whatever waits for another step. It may be called more than once."""


class Tpu(Device):
    """What a TPU and its reference share: they read the script's input beside the Estimator."""

    def __init__(self, input_fn: Any, mode: str, layout: Any) -> None:
        super().__init__(input_fn, mode)
        self._layout = layout
        self.cores, self.batches_per_step = layout.replicas, layout.batches_per_step
        self._initializers: list[Any] = []

    def _read_own_input(self, params: Any, config: Any) -> Any:
        """Calls the script's input_fn, and returns the tensors of its next batch."""
        element = super().input_fn(params, config)
        if isinstance(element, batches.Dataset):
            iterator = tf.data.make_initializable_iterator(element)
            self._initializers.append(iterator.initializer)
            element = iterator.get_next()
        self.own_tensors = batches.tensors_of(*batches.features_and_labels(element))
        return element

    def open(self, session: Any) -> None:
        """Starts the script's input."""
        session.run(self._initializers)

    def can_run(self, step_batches: list[dict[str, Any]]) -> bool:
        """Only a prediction is padded to fill all cores."""
        return bool(step_batches) if self._mode == "infer" else super().can_run(step_batches)
