"""Hands those ops to oneDNN that it computes faster, and that need no more than another type.

Each rule says for which shapes. `python -m benchmarks.kernels` times them.
"""

from collections.abc import Callable

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.kernels import onednn
from estimator_kit.compat.graph_optimizer.sizes import Sizes


def _is_transposed(op: tf.Operation, sizes: Sizes) -> bool:
    """Eigen is at half its speed on the products of a gradient, and as fast on the others."""
    return op.get_attr("transpose_a") or op.get_attr("transpose_b")


def _is_steady_product(op: tf.Operation, sizes: Sizes) -> bool:
    """oneDNN compiles a kernel for each shape."""
    tensors = [*op.inputs, *op.outputs]
    return len(op.inputs) == 2 and all(sizes.is_steady(x) and x.shape.rank >= 2 for x in tensors)


def _are_steady_matrices(op: tf.Operation, sizes: Sizes) -> bool:
    """On a batch of vectors, oneDNN gains nothing."""
    return _is_steady_product(op, sizes) and all(
        (patterns.size(op.outputs[0], axis) or 8) >= 8 for axis in (-2, -1)
    )


def _has_channels_last(op: tf.Operation, sizes: Sizes) -> bool:
    return op.get_attr("data_format") in (b"NHWC", b"NDHWC")


def _is_plain_depthwise(op: tf.Operation, sizes: Sizes) -> bool:
    is_plain = op.get_attr("padding") != b"EXPLICIT" and max(op.get_attr("dilations")) == 1
    return is_plain and _has_channels_last(op, sizes)


def _is_small_depthwise(op: tf.Operation, sizes: Sizes) -> bool:
    """oneDNN is quicker for a filter of 3x3, which must fit within the image."""
    sides = op.inputs[0].shape.with_rank(4).as_list()[1:3]
    fits = op.outputs[0].shape[:2] == [3, 3] and all((side or 0) >= 3 for side in sides)
    return fits and _is_plain_depthwise(op, sizes)


def _pools_over_space(op: tf.Operation, sizes: Sizes) -> bool:
    batch, _, _, channels = op.get_attr("ksize")
    return batch == channels == 1 and _has_channels_last(op, sizes)


_SWAPS: dict[str, tuple[str, Callable[[tf.Operation, Sizes], bool]]] = {
    "MatMul": ("_MklMatMul", _is_transposed),
    "BatchMatMulV2": ("_MklBatchMatMulV2", _are_steady_matrices),
    "Einsum": ("_MklEinsum", _is_steady_product),
    "FusedBatchNormV3": ("_MklNativeFusedBatchNormV3", _has_channels_last),
    "FusedBatchNormGradV3": ("_MklNativeFusedBatchNormGradV3", _has_channels_last),
    "DepthwiseConv2dNative": ("_MklNativeDepthwiseConv2dNative", _is_plain_depthwise),
    "DepthwiseConv2dNativeBackpropInput": (
        "_MklNativeDepthwiseConv2dNativeBackpropInput",
        _is_plain_depthwise,
    ),
    "DepthwiseConv2dNativeBackpropFilter": (
        "_MklNativeDepthwiseConv2dNativeBackpropFilter",
        _is_small_depthwise,
    ),
    "Conv3DBackpropInputV2": ("_MklNativeConv3DBackpropInputV2", _has_channels_last),
    "AvgPool": ("_MklNativeAvgPool", _pools_over_space),
}


def rewrite(copy: GraphCopy) -> int:
    """Replaces each op that has a rule, and meets it."""
    ops = copy.ops(*_SWAPS)
    if not (ops and onednn.is_available()):
        return 0
    sizes, count = Sizes(copy.step), 0
    for op in ops:
        new_type, suits = _SWAPS[op.type]
        is_large = max(map(sizes.estimate, [*op.inputs, op.outputs[0]])) >= onednn.LEAST_VALUES
        if is_large and onednn.is_float32(op) and suits(op, sizes):
            with copy.replacing(op):
                results = onednn.build_for(op, new_type)
                for old, new in zip(op.outputs, results, strict=True):
                    if old.consumers() or copy.is_wanted(old):
                        copy.replace(old, new)
            count += 1
    return count
