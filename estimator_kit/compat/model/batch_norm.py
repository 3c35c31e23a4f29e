"""Lets batch norm take its statistics over all replicas, as one device would.

Keras can do that only under a distribution strategy, and only for layers that ask for it.
"""

import contextlib
import contextvars
import math
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from estimator_kit.compat.model import replicas
from estimator_kit.compat.patches import Patch, Scope
from estimator_kit.contract.errors import UsageError

_replicas: contextvars.ContextVar[int] = contextvars.ContextVar("replicas", default=1)
_CALL = Patch(
    "keras.layers.normalization.batch_normalization:BatchNormalizationBase.call",
    Scope.MODEL,
    "Takes the statistics over all replicas, which Keras does only under a strategy",
)
_MOMENTS = Patch(
    "keras.layers.normalization.batch_normalization:BatchNormalizationBase._moments,"
    "_assign_moving_average",
    Scope.MODEL,
    "Adds up the replicas' moments, and stores the variance that one device would",
)


@contextlib.contextmanager
def over_replicas(count: int) -> Iterator[None]:
    """Makes the batch norms that are called within the block span `count` replicas."""
    if count > 1:
        _CALL.wrap(_synchronized)
    token = _replicas.set(count)
    try:
        yield
    finally:
        _replicas.reset(token)


@tf.autograph.experimental.do_not_convert
def _synchronized(call: Any, layer: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
    is_plain = _replicas.get() == 1 or layer.virtual_batch_size or not _is_in_a_replica(inputs)
    with contextlib.nullcontext() if is_plain else _global_moments(layer, _replicas.get()):
        return call(layer, inputs, *args, **kwargs)


def _is_in_a_replica(inputs: tf.Tensor) -> bool:
    """Returns whether a call is in code that all replicas run. Raises where they cannot meet."""
    if not inputs.shape.is_fully_defined():  # A functional model is first built on placeholders.
        return False
    graph = tf.compat.v1.get_default_graph()
    if replicas.in_sync() == 1:
        return control_flow_util.GraphOrParentsInXlaContext(graph)
    if graph.building_function or graph._get_control_flow_context():
        raise UsageError(
            "Under a strategy, batch norm cannot span the replicas from inside microbatches, a "
            "loop or a cond. Give --sync-batch-norm=false, or leave out --microbatches."
        )
    return True


@contextlib.contextmanager
def _global_moments(layer: Any, count: int) -> Iterator[None]:
    """Makes one layer average its moments over the replicas, within the block."""
    was_fused, assign = layer.fused, layer._assign_moving_average
    values = 0  # How many each statistic is taken over.

    def moments(inputs: tf.Tensor, axes: list[int], keep_dims: bool, **_: Any) -> Any:
        nonlocal values
        values = count * math.prod(inputs.shape[axis] for axis in axes)

        def mean_of(x: tf.Tensor) -> tf.Tensor:
            return replicas.total(tf.reduce_mean(x, axes, True)) / count

        mean = mean_of(inputs)
        variance = mean_of(tf.math.squared_difference(inputs, tf.stop_gradient(mean)))
        if keep_dims:
            return mean, variance
        return tf.squeeze(mean, axes), tf.squeeze(variance, axes)

    def assign_as_if_fused(variable: tf.Variable, value: tf.Tensor, *rest: Any) -> Any:
        # The fused kernel stores the unbiased variance.
        if was_fused and variable is layer.moving_variance:
            value = value * (values / max(values - 1, 1))
        return assign(variable, value, *rest)

    vars(layer)["fused"] = False  # Keras would track a plain assignment.
    try:
        with _MOMENTS.replaced(moments, assign_as_if_fused, on=layer):
            yield
    finally:
        vars(layer)["fused"] = was_fused
