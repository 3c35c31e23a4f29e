"""Lets sessions that each run one core's part of a step add up and gather their tensors."""

from __future__ import annotations

import threading
from typing import Any, Callable

import numpy as np
import tensorflow.compat.v1 as tf


class Collectives:
    """Builds ops at which every core waits for all the others. `core` is fed with its number."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self.core = tf.placeholder_with_default(0, [], "core")
        self._barriers: list[threading.Barrier] = []
        self._latest: dict[Any, Any] = {}
        self.is_in_a_step = False

    def sum(self, tensor: Any, groups: Any) -> Any:
        """Returns the sum of a tensor over the cores of this one's group."""

        def add_up(parts: list[Any], core: int, groups: Any) -> Any:
            group = next(each for each in groups.tolist() if core in each)
            return np.sum([parts[index] for index in group], 0, parts[0].dtype)

        @tf.custom_gradient
        def differentiable(own: Any) -> Any:
            total = self._exchange(own, add_up, groups)
            total.set_shape(own.shape)
            return total, lambda gradient: self.sum(gradient, groups)

        return differentiable(tf.convert_to_tensor(tensor))

    def gather(self, tensor: Any) -> Any:
        """Returns all cores' tensors, joined along the first axis."""
        tensor = tf.convert_to_tensor(tensor)
        joined = self._exchange(tensor, lambda parts, _: np.concatenate(parts))
        rows, *others = tensor.shape.as_list()
        joined.set_shape([rows and rows * self._cores, *others])
        return joined

    def abort(self) -> None:
        """Makes every core that waits raise an error."""
        for barrier in self._barriers:
            barrier.abort()

    def _exchange(self, tensor: Any, combine: Callable[..., Any], *more: Any) -> Any:
        barrier = threading.Barrier(self._cores)
        self._barriers.append(barrier)
        parts: list[Any] = [None] * self._cores

        def meet(own: Any, core: Any, *others: Any) -> Any:
            if not self.is_in_a_step:
                raise RuntimeError("Only a step can compute what depends on all cores.")
            parts[core] = own
            barrier.wait()
            combined = combine(parts, core, *others)
            barrier.wait()
            return combined

        sent = tf.cast(tensor, tf.float32) if tensor.dtype == tf.bfloat16 else tensor
        # All cores go through these ops in one order, or each might wait at another.
        graph = tf.get_default_graph()
        scope = graph, graph._get_control_flow_context()
        with tf.control_dependencies([self._latest[scope]] if scope in self._latest else []):
            result = tf.py_func(meet, [sent, self.core, *more], sent.dtype.base_dtype)
        self._latest[scope] = result.op
        return tf.cast(result, tensor.dtype.base_dtype)
