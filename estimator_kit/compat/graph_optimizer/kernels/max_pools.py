"""Has oneDNN note where each maximum of a pooling was, so that the gradient need not search again.

Eigen's gradient takes ten times as long as the pooling itself.
"""

import tensorflow as tf

from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.kernels import onednn
from estimator_kit.compat.graph_optimizer.sizes import Sizes


def rewrite(copy: GraphCopy) -> int:
    """Replaces each pooling that has a gradient, and that gradient."""
    pools = copy.ops("MaxPool")
    if not (pools and onednn.is_available()):
        return 0
    sizes, count = Sizes(copy.step), 0
    for pool in pools:
        images, pooled = pool.inputs[0], pool.outputs[0]
        gradients = [op for op in copy.consumers(pooled) if _is_gradient_of(op, pool)]
        if not (gradients and _suits(pool) and sizes.estimate(images) >= onednn.LEAST_VALUES):
            continue
        attrs = {"workspace_enabled": tf.compat.v1.AttrValue(b=True)}
        with copy.replacing(pool):
            new, places = onednn.build_for(pool, "_MklNativeMaxPool", **attrs)
            copy.replace(pooled, new)
        for op in gradients:
            with copy.replacing(op):
                (result,) = onednn.build_for(op, "_MklNativeMaxPoolGrad", [places], **attrs)
                copy.replace(op.outputs[0], result)
        count += 1
    return count


def _is_gradient_of(op: tf.Operation, pool: tf.Operation) -> bool:
    return (
        op.type == "MaxPoolGrad"
        and op.inputs[0] is pool.inputs[0]
        and op.inputs[1] is pool.outputs[0]
        and all(
            op.get_attr(name) == pool.get_attr(name) for name in ("ksize", "strides", "padding")
        )
    )


def _suits(pool: tf.Operation) -> bool:
    batch, _, _, channels = pool.get_attr("ksize")
    is_plain = pool.get_attr("data_format") == b"NHWC" and pool.get_attr("padding") != b"EXPLICIT"
    return onednn.is_float32(pool) and is_plain and batch == channels == 1
