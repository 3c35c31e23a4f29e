"""Has TensorFlow's own op do an Adam that is written out in single ops, as BERT's is.

That one computes the new weights and both new averages in fresh memory, and then copies each into
its variable. `ApplyAdam` changes them in place. A decay of the weights is one more pass before it.

The op computes `1 - beta` in the variable's dtype, where the script had Python's. In float32, that
makes `1 - 0.999` too small by 1.3e-5. So the gradient is scaled until the average of its squares is
right, and the rate until the weights are. The average of the gradients is then off by half as much.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import GraphCopy
from estimator_kit.compat.graph_optimizer.updates import adam_op

_ADD, _ASSIGN, _READ = "Add|AddV2", "Assign|AssignVariableOp", "Identity|ReadVariableOp"
_STEP = ("RealDiv", "m", (_ADD, ("Sqrt", "v"), "epsilon"))
_WITH_DECAY = (_ADD, _STEP, ("Mul", "decay", (_READ, "weights")))
_NEGLIGIBLE, _MOST_ERROR = 1e-6, 8e-6
"""Relative errors in the average of the gradients. With a larger one, the update stays as it is."""


class _Average(NamedTuple):
    """One of Adam's two averages."""

    slot: tf.Tensor
    beta: tf.Tensor
    gradient: tf.Tensor
    share: float
    """The op's `1 - beta`, over the script's."""
    ops: list[tf.Operation]


def rewrite(copy: GraphCopy) -> int:
    """Replaces each such update of a variable."""
    return sum(_rewrite(copy, op) for op in copy.ops(*_ASSIGN.split("|")))


def _rewrite(copy: GraphCopy, op: tf.Operation) -> bool:
    update = _update(op, _STEP) or _update(op, _WITH_DECAY)
    m = update and _average(copy, update["m"], "gradient")
    v = update and _average(copy, update["v"], ("Square", "gradient"))
    if not (update and m and v and patterns.are_equal(m.gradient, v.gradient)):
        return False
    weights, decay = update["weights"], update.tensors.get("decay")
    scalars = [update["rate"], update["epsilon"], *([] if decay is None else [decay])]
    # A reference variable has one read for all its users.
    old = [each for each in (*update.ops, *m.ops, *v.ops) if each.type != "Identity"]
    shape, results = m.gradient.shape, (op.inputs[1], update["m"], update["v"])
    fits = shape.is_fully_defined() and all(each.shape == shape for each in results)
    is_watched = any(copy.is_used(tensor, old) for each in old for tensor in each.outputs)
    if is_watched or not fits or any(each.shape.rank != 0 for each in scalars):
        return False
    scale = v.share**-0.5
    if abs(m.share * scale - 1) > _MOST_ERROR:
        return False
    is_resource, rate = weights.dtype == tf.resource, update["rate"]
    with copy.replacing(*old), tf.control_dependencies([m.gradient]):
        before = [] if decay is None else [_decay(weights, rate * decay, is_resource)]
        gradient = m.gradient
        if abs(scale - 1) > _NEGLIGIBLE:
            gradient, rate = gradient * scale, rate / (m.share * scale)
        with tf.control_dependencies(before):
            applied = adam_op.build(
                weights, gradient, m=m.slot, v=v.slot, lr=rate, beta1=m.beta, beta2=v.beta,
                epsilon=update["epsilon"],
            )  # fmt: skip
        copy.replace_ops(old, [applied])
    return True


def _update(op: tf.Operation, change: patterns.Pattern) -> patterns.Match | None:
    moved = ("Sub", (_READ, "weights"), ("Mul", "rate", change))
    return patterns.match(op, (_ASSIGN, "weights", moved))


def _average(copy: GraphCopy, value: tf.Tensor, addend: patterns.Pattern) -> _Average | None:
    """Returns the parts of `slot = beta * slot + (1 - beta) * addend`, if `value` is the sum."""
    found = patterns.match(value, (_ADD, ("Mul", "beta", (_READ, "slot")), ("Mul", "rest", addend)))
    if not found:
        return None
    beta, rest = patterns.constant(found["beta"]), patterns.constant(found["rest"])
    if beta is None or rest is None or beta.size != 1 or rest.size != 1:
        return None
    stores = [x for x in copy.consumers(value) if patterns.match(x, (_ASSIGN,))]
    if [x.inputs[0].name for x in stores] != [found["slot"].name] or found["beta"].shape.rank:
        return None
    if not math.isclose(beta.item() + rest.item(), 1, rel_tol=6e-8) or beta.item() >= 1:
        return None
    share, ops = (1 - beta.item()) / rest.item(), [*found.ops, *stores]
    return _Average(found["slot"], found["beta"], found["gradient"], share, ops)


def _decay(weights: tf.Tensor, share: tf.Tensor, is_resource: bool) -> tf.Operation:
    if is_resource:
        value = tf.raw_ops.ReadVariableOp(resource=weights, dtype=share.dtype)
        return tf.raw_ops.ResourceApplyGradientDescent(var=weights, alpha=share, delta=value)
    return tf.raw_ops.ApplyGradientDescent(var=weights, alpha=share, delta=weights).op
