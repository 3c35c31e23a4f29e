"""Registers the old derivatives, where today's give another number."""

import functools
from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.patches import Patch, Scope

_GRADIENTS = Patch(
    "python.framework.ops:_gradient_registry",
    Scope.LEGACY,
    "`dynamic_stitch` gave a gradient to overwritten values too. `cumprod`, `xlogy` and `xlog1py` "
    "gave none to a 0",
)


def restore() -> None:
    """Replaces the registered gradients."""
    old: dict[str, Any] = {
        "Cumprod": _cumprod,
        "DynamicStitch": _stitch,
        "ParallelDynamicStitch": _stitch,
        "Xlog1py": functools.partial(_times_a_logarithm, tf.math.xlog1py, 1),
        "Xlogy": functools.partial(_times_a_logarithm, tf.math.xlogy, 0),
    }
    with _GRADIENTS.applying() as (ops,):
        for op_type, gradient in old.items():
            ops._gradient_registry._registry[op_type]["type"] = gradient


def _stitch(op: Any, slope: Any) -> list[Any]:
    places = op.inputs[: len(op.inputs) // 2]
    if isinstance(slope, tf.IndexedSlices):
        rows = tf.shape(op.outputs[0])[0]
        slope = tf.math.unsorted_segment_sum(slope.values, slope.indices, rows)
    return [None] * len(places) + [tf.gather(slope, each) for each in places]


def _cumprod(op: Any, slope: Any) -> list[Any]:
    x, axis = op.inputs
    exclusive, reverse = op.get_attr("exclusive"), op.get_attr("reverse")
    sums = tf.cumsum(
        tf.math.cumprod(x, axis, exclusive, reverse) * slope, axis, exclusive, not reverse
    )
    return [sums / x if written_for.is_before(2, 5) else tf.math.divide_no_nan(sums, x), None]


def _times_a_logarithm(function: Any, offset: int, op: Any, slope: Any) -> list[Any]:
    x, y = op.inputs
    argument = y + offset if offset else y  # Adding 0 would lose the sign of -0.0.
    derivatives = function(tf.cast(tf.not_equal(x, 0), x.dtype), y), tf.math.xdivy(x, argument)
    broadcast_axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(x), s1=tf.shape(y))
    return [
        tf.reshape(tf.reduce_sum(derivative * slope, axes), tf.shape(operand))
        for operand, derivative, axes in zip(op.inputs, derivatives, broadcast_axes, strict=True)
    ]
