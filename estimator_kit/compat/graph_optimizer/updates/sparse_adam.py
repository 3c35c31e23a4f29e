"""Has Adam update an embedding table in one pass.

Given a sparse gradient, Adam still decays every row of both moments and moves every weight, in
seven passes over the table. `ApplyAdam` is the same update in one. It needs a dense gradient, which
for a table that exceeds the cache costs half as much again to make. There, if the betas allow it,
the gradient's rows go into the moments beforehand, and `ApplyAdam` gets zeros, which all tables of
one shape share.

Catching a row up only when it is read would save the pass. But its rounding would depend on when
the last checkpoint was saved, and a resumed run would no longer repeat.
"""

from typing import NamedTuple

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.graph_copy import SCOPE, GraphCopy
from estimator_kit.compat.graph_optimizer.updates import adam_op

_UPDATE = (
    "AssignSub|AssignSubVariableOp",
    "weights",
    ("RealDiv", ("Mul", "rate", "m"), ("Add|AddV2", ("Sqrt", "v"), "epsilon")),
)
_READ = ("Identity|ReadVariableOp", "slot")
_DECAY = ("Assign|AssignVariableOp", "slot", ("Mul", _READ, "beta"))
_FIRST = ("Mul", "gradient", "share")
_SECOND = ("Mul", ("Mul", "gradient", "gradient"), "share")
_LEAST_BETA = 0.5
"""Dividing by a smaller one and multiplying again would lose digits."""
_CACHED_VALUES = 1 << 19
_SUMMED = ("UnsortedSegmentSum", "values", ("Unique", "ids"))


class _Moment(NamedTuple):
    """One of Adam's two averages."""

    slot: tf.Tensor
    beta: tf.Tensor
    gradient: tf.Tensor
    addend: tf.Tensor
    rows: tf.Tensor
    ops: list[tf.Operation]


def rewrite(copy: GraphCopy) -> int:
    """Replaces the sparse update of TensorFlow's Adam, and of Keras's."""
    candidates = copy.ops("AssignSub", "AssignSubVariableOp")
    zeros: dict[str, tf.Tensor] = {}
    return sum(_rewrite(copy, op, zeros) for op in candidates)


def _rewrite(copy: GraphCopy, op: tf.Operation, zeros: dict[str, tf.Tensor]) -> bool:
    update = patterns.match(op, _UPDATE)
    m = update and _moment(update["m"], _FIRST)
    v = update and _moment(update["v"], _SECOND)
    if not (update and m and v and m.gradient is v.gradient and m.rows is v.rows):
        return False
    summed = patterns.match(m.gradient, _SUMMED)
    scalars = update["rate"], m.beta, v.beta, update["epsilon"]
    old = [*update.ops, *m.ops, *v.ops]
    if (
        not summed
        or m.rows is not summed.ops[1].outputs[0]
        or any(each.shape.rank != 0 for each in scalars)
        or any(copy.is_used(tensor, old) for each in old for tensor in each.outputs)
    ):
        return False
    weights, is_resource = update["weights"], op.type == "AssignSubVariableOp"
    change = op.inputs[1]
    is_large = (change.shape.num_elements() or 0) > _CACHED_VALUES and not copy.step.regions[op]
    goes_first = is_large and all((patterns.constant(x.beta) or 0) >= _LEAST_BETA for x in (m, v))
    kind = f"{change.dtype} {change.shape} {op.device}"
    if goes_first and kind not in zeros:
        with copy.graph.as_default(), copy.graph.device(op.device):
            zeros[kind] = tf.zeros(change.shape, change.dtype, f"{op.name}/{SCOPE}/zeros")
    with copy.replacing(*old):
        if goes_first:
            dense, before = zeros[kind], [_add_before_the_decay(x, is_resource) for x in (m, v)]
        else:
            shape = tf.raw_ops.VariableShape(input=weights) if is_resource else tf.shape(weights)
            dense = tf.math.unsorted_segment_sum(summed["values"], summed["ids"], shape[0])
            before = []
        with tf.control_dependencies(before):
            rate = _without_colocation(update["rate"])  # It holds the correction of the bias.
            applied = adam_op.build(
                weights, dense, m=m.slot, v=v.slot, lr=rate, beta1=m.beta, beta2=v.beta,
                epsilon=update["epsilon"],
            )  # fmt: skip
        copy.replace_ops(old, [applied])
    return True


def _without_colocation(rate: tf.Tensor) -> tf.Tensor:
    """Builds the rate's arithmetic again. Adam ties it to each table, so it runs once for each."""
    op = rate.op
    if op.type not in ("Const", "Mul", "RealDiv", "Sqrt", "Sub") or op.control_inputs:
        return rate
    inputs = [_without_colocation(each) for each in op.inputs]
    return patterns.build(op.type, inputs, patterns.attributes(op))[0]


def _add_before_the_decay(moment: _Moment, is_resource: bool) -> tf.Operation:
    updates = moment.addend / moment.beta
    if is_resource:
        return tf.raw_ops.ResourceScatterAdd(
            resource=moment.slot, indices=moment.rows, updates=updates
        )
    return tf.raw_ops.ScatterAdd(ref=moment.slot, indices=moment.rows, updates=updates).op


def _moment(value: tf.Tensor, addend: patterns.Pattern) -> _Moment | None:
    """Returns the parts of `slot *= beta; slot[rows] += addend`, if `value` is their result."""
    is_read = value.op.type == "ReadVariableOp"
    scatters = value.op.control_inputs if is_read else [value.op]
    pattern = ("ScatterAdd|ResourceScatterAdd", "slot", "rows", addend)
    scatter = _first_match(scatters, pattern)
    decay = scatter and _first_match(scatter.ops[0].control_inputs, _DECAY)
    if not (scatter and decay and scatter["slot"] is decay["slot"] is value.op.inputs[0]):
        return None
    share = patterns.match(scatter["share"], ("Sub", "one", "beta"))
    if not (share and share["beta"] is decay["beta"] and patterns.constant(share["one"]) == 1):
        return None
    # A reference variable has one read for all its users.
    ops = [op for op in (value.op, *scatter.ops, *decay.ops) if op.type != "Identity"]
    slot, rows, added = scatter.ops[0].inputs
    return _Moment(slot, decay["beta"], scatter["gradient"], added, rows, ops)


def _first_match(ops: list[tf.Operation], pattern: patterns.Pattern) -> patterns.Match | None:
    return next(filter(None, (patterns.match(op, pattern) for op in ops)), None)
