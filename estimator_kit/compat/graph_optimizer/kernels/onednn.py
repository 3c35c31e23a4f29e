"""Builds an op with the kernel of oneDNN or of Eigen, whichever TensorFlow would choose itself.

TensorFlow has one switch for the process: with it, every op that oneDNN knows goes there. Its
kernels are registered either way, as ops of their own whose names start with `_Mkl`.
"""

import functools
import os
import platform
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import patterns

LEAST_VALUES = 1 << 15
"""With fewer in its largest input, the call of a oneDNN kernel takes longer than it saves."""
_LABEL = {"_kernel": tf.compat.v1.AttrValue(s=b"MklNameChangeOp")}


def is_available() -> bool:
    """Returns whether this TensorFlow has oneDNN for x86-64, and the user has not turned it off."""
    is_off = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "").lower() in ("0", "false")
    return not is_off and _is_built_in()


@functools.cache
def _is_built_in() -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and bool(kernels.get_registered_kernels_for_op("_MklNativeConv2D").kernel)


def build(op_type: str, inputs: Sequence[tf.Tensor], attrs: dict[str, Any]) -> list[tf.Tensor]:
    """Adds one of oneDNN's ops, with those of the attributes that it knows."""
    known = {each.name for each in graphs.op_def(op_type).attr}
    return patterns.build(op_type, inputs, {x: attrs[x] for x in attrs if x in known} | _LABEL)


def build_for(
    op: tf.Operation, op_type: str, further: Sequence[tf.Tensor] = (), **attrs: Any
) -> list[tf.Tensor]:
    """Adds one of oneDNN's ops in the place of `op`, with further inputs and attributes.

    Some of its kernels for images fail on an empty batch, or end the process. So where the shapes
    are open, a copy of `op` takes any input that turns out to be small. An op and its gradient
    go by tensors of one size, and so choose alike.
    """
    own = patterns.attributes(op)
    images = [x for x in op.inputs if x.shape.rank != 1 and not x.shape.is_fully_defined()]
    if not images or "data_format" not in own:
        return build(op_type, [*op.inputs, *further], own | attrs)
    is_large = tf.size(images[0], out_type=tf.int64) >= LEAST_VALUES
    small, large = tf.raw_ops.Switch(data=images[0], pred=is_large)
    plain = patterns.build(op.type, [small if x is images[0] else x for x in op.inputs], own)
    inputs = [large if x is images[0] else x for x in op.inputs]
    results = build(op_type, [*inputs, *further], own | attrs)
    merged = [tf.raw_ops.Merge(inputs=pair).output for pair in zip(plain, results, strict=False)]
    return [*merged, *results[len(merged) :]]


def is_float32(op: tf.Operation) -> bool:
    """Returns whether the op computes in the one type for which the kernels have been timed."""
    return op.outputs[0].dtype == tf.float32
