"""Runs a step on the new side's TPU, which gets the chosen batches through its real infeed."""

from __future__ import annotations

import contextlib
import importlib
import queue
from typing import Any, Callable, Iterator

import tensorflow.compat.v1 as tf

from ..calls import batches
from .layout import Layout
from .plain import Tpu


class Infeed(Tpu):
    """Gives TPUEstimator inputs that wait for the batches of each step."""

    def __init__(self, input_fn: Any, mode: str, layout: Layout, address: str) -> None:
        super().__init__(input_fn, mode, layout)
        self.address = address
        self._queues: list[queue.Queue[Any]] = []

    def input_fn(self, params: Any, config: Any) -> Any:
        """Returns a Dataset of the batches that `begin_step` will give this host or core."""
        if not self._queues:
            self._element = self._read_own_input(params, config)
        waiting: queue.Queue[Any] = queue.Queue()
        self._queues.append(waiting)
        tensors = self.own_tensors.values()
        types, shapes = zip(*((x.dtype.base_dtype, x.shape) for x in tensors))
        dataset = tf.data.Dataset.from_generator(_generator_of(waiting), types, shapes)
        packed = tf.autograph.experimental.do_not_convert(
            lambda *values: batches.with_tensors(self._element, values)
        )
        if not self._initializers:  # The script's input is tensors too.
            return packed(*tf.data.make_one_shot_iterator(dataset).get_next())
        return dataset.map(packed)

    @contextlib.contextmanager
    def building_the_model(self, features: Any, labels: Any, params: Any) -> Iterator[Any]:
        """Yields the params as they are, and the core's number on the TPU."""
        xla = importlib.import_module("tensorflow.compiler.tf2xla.python.xla")
        yield params, xla.replica_id()

    def adapted_spec(self, spec: Any) -> Any:
        """Makes the loss the mean over the cores. TPUEstimator would report the first core's."""
        if self._mode == "infer":
            return spec
        return spec._replace(loss=tf.tpu.cross_replica_sum(spec.loss) / self.cores)

    def evaluation_hooks(self) -> list[Any]:
        """Returns the hook that sets the TPU's loop to one step."""
        module = "tensorflow_estimator.python.estimator.tpu.tpu_estimator"
        return [importlib.import_module(module)._SetEvalIterationsHook(1)]

    def begin_step(self, step_batches: list[dict[str, Any]], work: Any) -> dict[Any, Any]:
        """Deals the batches out to the inputs. It needs no feeds."""
        for_each_input = self.batches_per_step // len(self._queues)
        for index, batch in enumerate(step_batches):
            values = tuple(batch[name] for name in self.own_tensors)
            self._queues[index // for_each_input].put(values)
        if len(step_batches) < self.batches_per_step:
            self.close()
        return {}

    def close(self) -> None:
        """Ends the inputs."""
        for waiting in self._queues:
            waiting.put(None)


def _generator_of(waiting: queue.Queue[Any]) -> Callable[[], Iterator[Any]]:
    """Returns a generator function for the batches in a queue, which None ends.

    After a prediction's last batch, TPUEstimator starts the input again for one to pad with.
    """
    first: list[Any] = []

    def generate() -> Iterator[Any]:
        if first:
            yield from first
            return
        for batch in iter(waiting.get, None):
            first[:] = first or [batch]
            yield batch

    return generate
