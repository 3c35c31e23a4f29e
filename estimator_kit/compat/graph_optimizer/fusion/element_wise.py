"""Has XLA compile runs of element-wise ops, so that their values pass through memory only once.

Products stay with TensorFlow's kernels, which are faster, and random ops too, whose draws would
change. XLA compiles anew for each shape, so only steady tensors take part. Equal clusters, such as
those of a network's layers, share one function and so one compilation.
"""

import collections
import dataclasses
from collections.abc import Hashable

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import compiling, patterns
from estimator_kit.compat.graph_optimizer.fusion import clusters
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.sizes import Sizes
from estimator_kit.contract import op_types

_PASSES = op_types.ELEMENT_WISE | {"BroadcastTo", "Fill", "Tile", "ZerosLike", "Mean", "Sum"}
"""Each of these is one pass over its values."""
_FREE = frozenset(("Identity", "NoOp", "Shape", "Reshape", "ExpandDims", "Squeeze", "StopGradient"))
_LARGEST_CONSTANT = 16

# Rough times in microseconds, of which only the ratios matter.
_PER_OP, _PER_VALUE, _PER_CALL = 2, 0.0006, 60
_LEAST_GAIN, _LEAST_GAIN_OF_INFERENCE = 300, 3000
"""In a step, for each function. Compiling one takes as long as some hundred training steps then
save. An evaluation has fewer."""


@dataclasses.dataclass
class _Fusion:
    """A cluster with its edges."""

    ops: clusters.Cluster
    constants: list[tf.Operation]
    inputs: list[tf.Tensor]
    outputs: list[tf.Tensor]


def rewrite(copy: GraphCopy) -> int:
    """Fuses the clusters that repay their compilation."""
    if not tf.test.is_built_with_xla():
        return 0
    sizes = Sizes(copy.step)
    least_gain = _LEAST_GAIN if copy.step.trains else _LEAST_GAIN_OF_INFERENCE
    alike = collections.defaultdict(list)
    fusible = {op for op in copy.live if _is_fusible(op, sizes) and not copy.step.is_in_loop(op)}
    for cluster in clusters.find(copy.step, fusible.__contains__):
        fusion = _with_edges(copy, cluster)
        if _gain(fusion, sizes) > 0:
            alike[_structure(fusion)].append(fusion)
    chosen = []
    for fusions in alike.values():
        if _gain(fusions[0], sizes) * len(fusions) >= least_gain:
            function = _compiled(fusions[0])
            chosen += [(fusion, function) for fusion in fusions]
    for fusion, function in chosen:
        _replace(copy, fusion, function, sizes.batch)
    return len(chosen)


def _is_fusible(op: tf.Operation, sizes: Sizes) -> bool:
    if op.type == "NoOp":
        return True
    if op.type not in _PASSES and op.type not in _FREE:
        return False
    for each in op.inputs:  # A constant that waits for something goes with its only user.
        if each.op.type == "Const" and each.op.control_inputs and len(each.consumers()) > 1:
            return False
    tensors = [*op.inputs, *op.outputs]
    values = [each for each in tensors if each.dtype.base_dtype in (tf.float32, tf.bool)]
    # Whole numbers may only come in, as shapes and axes do, or go out of a `Shape`.
    makes_values = op.type == "Shape" or op.outputs[0].dtype in (tf.float32, tf.bool)
    others_are_whole = all(x.dtype in (tf.float32, tf.bool, tf.int32, tf.int64) for x in tensors)
    return (
        makes_values
        and others_are_whole
        and any(each.shape.rank != 0 for each in values)
        and all(sizes.is_steady(each) or _is_about_shapes(op, each) for each in tensors)
    )


def _is_about_shapes(op: tf.Operation, tensor: tf.Tensor) -> bool:
    """Returns whether the tensor is part of the sum that undoes a broadcast in a gradient.

    The graph does not know those shapes, though they follow from the steady ones around them.
    """
    if op.type == "Reshape":
        return tensor is op.inputs[0] and tensor.op.type == "Sum"
    is_undoing = op.type == "Sum" and op.inputs[1].op.type == "BroadcastGradientArgs"
    return is_undoing and tensor is not op.inputs[0]


def _with_edges(copy: GraphCopy, ops: clusters.Cluster) -> _Fusion:
    members = set(ops)
    given = {x.ref(): x for op in ops for x in op.inputs if x.op not in members}.values()
    constants = [x.op for x in given if _is_small_constant(x)]
    inputs = [x for x in given if not _is_small_constant(x)]
    outputs = [x for op in ops for x in op.outputs if copy.is_used(x, members)]
    return _Fusion(ops, constants, inputs, outputs)


def _is_small_constant(tensor: tf.Tensor) -> bool:
    return tensor.op.type == "Const" and tensor.shape.num_elements() <= _LARGEST_CONSTANT


def _gain(fusion: _Fusion, sizes: Sizes) -> float:
    """Estimates the microseconds that one call saves."""
    passes = [op for op in fusion.ops if op.type in _PASSES]
    saved = sum(_values_passed(op, sizes) for op in passes)
    # XLA makes one pass for each result, and one for each sum.
    sums = [op.inputs[0] for op in passes if op.type in ("Sum", "Mean") and not _is_idle(op)]
    spent = 1.5 * sum(map(sizes.estimate, (*fusion.outputs, *sums)))
    return (saved - spent) * _PER_VALUE + len(passes) * _PER_OP - _PER_CALL if fusion.outputs else 0


def _values_passed(op: tf.Operation, sizes: Sizes) -> int:
    """Returns the size of an op's pass, doubled if it broadcasts, which Eigen does slowly."""
    counts = {sizes.estimate(x) for x in (*op.inputs, *op.outputs) if x.dtype == tf.float32}
    largest = max(counts | {1})
    broadcasts = len(counts - {1}) > 1  # A scalar costs nothing.
    return 2 * largest if broadcasts else largest


def _is_idle(total: tf.Operation) -> bool:
    """Returns whether a sum is there for a broadcast that has not happened."""
    after = total.outputs[0].consumers()
    shape = after[0].outputs[0].shape if after and after[0].type == "Reshape" else None
    return shape is not None and shape.rank is not None and shape == total.inputs[0].shape


def _structure(fusion: _Fusion) -> Hashable:
    """Returns a key that is equal for clusters that compute the same from the same shapes."""
    ops = [*fusion.constants, *fusion.ops]
    tensors = [*fusion.inputs, *(each for op in ops for each in op.outputs)]
    numbers = {each.name: number for number, each in enumerate(tensors)}

    def described(op: tf.Operation) -> Hashable:
        attrs = sorted((k, x.SerializeToString()) for k, x in patterns.attributes(op).items())
        return op.type, *attrs, *(numbers[each.name] for each in op.inputs)

    return (
        tuple((each.dtype, str(each.shape)) for each in fusion.inputs),
        tuple(map(described, ops)),
        tuple(numbers[each.name] for each in fusion.outputs),
    )


def _compiled(fusion: _Fusion) -> compiling.Compiled:
    """Returns the cluster as a function. It notes the ops' inputs now, as these will change."""
    ops = [*fusion.constants, *fusion.ops]
    names = {op: [each.name for each in op.inputs] for op in ops}

    def compute(*inputs: tf.Tensor) -> list[tf.Tensor]:
        values = {old.name: new for old, new in zip(fusion.inputs, inputs, strict=True)}
        for op in ops:
            given = [values[name] for name in names[op]]
            results = patterns.build(op.type, given, patterns.attributes(op))
            values |= {old.name: new for old, new in zip(op.outputs, results, strict=True)}
        return [values[each.name] for each in fusion.outputs]

    return compiling.Compiled(compute)


def _replace(
    copy: GraphCopy, fusion: _Fusion, function: compiling.Compiled, batch: int | None
) -> None:
    old_ops = [*fusion.ops, *(op for op in fusion.constants if op.control_inputs)]
    with copy.replacing(*old_ops):
        inputs = [copy.current(each.name) for each in fusion.inputs]
        values = [each for each in inputs if each.dtype.base_dtype in (tf.float32, tf.bool)]
        results = function.call(inputs, compiling.unknown_rows(values), batch)
        copy.replace_ops(old_ops, [results[0].op])
        for old, new in zip(fusion.outputs, results, strict=True):
            copy.replace(old, new)
