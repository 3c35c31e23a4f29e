"""Recognizes a loop over the positions of sequences, with the loops that take its gradients.

That is what `dynamic_rnn`, `tf.scan` and Keras's layers build for 1.x. The loop reads position `t`
of some TensorArrays and writes position `t` of others. A gradient's loop goes over the same
positions backwards, and takes the first loop's values from stacks.
"""

import collections
import dataclasses

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.loops.frames import Carried, Frame, Unsuited, require
from estimator_kit.compat.graph_optimizer.step import Step
from estimator_kit.contract import op_types

RANDOM = ("RandomUniform", "RandomStandardNormal")
_PLUMBING = (
    "Enter", "RefEnter", "RefIdentity", "Merge", "Switch", "NextIteration", "LoopCond", "NoOp",
    "ControlTrigger",
    "StackPushV2", "StackPopV2", "TensorArrayReadV3", "TensorArrayWriteV3", "TensorArrayGradV3",
)  # fmt: skip
_SIZES = ("Shape", "ShapeN", "Size", "Rank")
_ARRANGING = (
    "BiasAddGrad", "BroadcastGradientArgs", "BroadcastTo", "ConcatOffset", "ConcatV2", "Const",
    "DynamicStitch", "ExpandDims", "Fill", "FloorDiv", "FloorMod", "Identity", "MatMul", "Mean",
    "OnesLike", "Pack", "Prod", "Range", "ReadVariableOp", "Reshape", "Slice", "Split", "SplitV",
    "Squeeze", "StopGradient", "StridedSlice", "StridedSliceGrad", "Sum", "Tile", "Unpack",
    "ZerosLike", *_SIZES,
)  # fmt: skip
_KNOWN = op_types.ELEMENT_WISE | {*_PLUMBING, *_ARRANGING, *RANDOM}
_DTYPES = (tf.float16, tf.float32, tf.float64, tf.int32, tf.int64, tf.bool, tf.resource)
_PASSES_ON_A_FLOW = (
    "Identity",
    "Add",
    "AddV2",
    "AddN",
    "Switch",
    "Merge",
    "Enter",
    "NextIteration",
)


@dataclasses.dataclass(eq=False)
class Written:
    """A TensorArray that a loop fills, and the ops that take it as a whole afterwards."""

    value: tf.Tensor
    size: tf.Tensor
    takers: list[tf.Operation]


class Recurrence:
    """A forward loop and its gradients' loops.

    Raises:
        Unsuited: the loops are of another kind, or hold an op that XLA may not compile.
    """

    def __init__(self, forward: Frame, others: list[Frame], step: Step) -> None:
        self.forward, self.limits = forward, forward.limits()
        pushed = {_outside(op.inputs[0]).op: op.inputs[1] for op in forward.of_type("StackPushV2")}
        self.backward = [each for each in others if _runs_back_over(each, forward)]
        self.frames = [forward, *self.backward]
        self.popped: dict[tf.Operation, tf.Tensor] = {}
        """The forward loop's tensor that each `StackPopV2` gives."""
        for op in step.ops:
            if op.type == "StackPopV2" and (stack := _outside(op.inputs[0]).op) in pushed:
                require(any(op in each.ops for each in self.backward))
                self.popped[op] = pushed[stack]
        for frame in self.frames:
            require(all(op.type in _KNOWN for op in frame.ops))
            require(all(op in self.popped for op in frame.of_type("StackPopV2")))
        require(all(each.dtype.base_dtype in _DTYPES for op in forward.ops for each in op.outputs))
        require(
            all(each.merged.shape.is_subtype_of(each.initial.shape) for each in forward.carried)
        )
        require(not any(map(_may_change_the_rows, forward.ops)))
        require(not any(each.of_type("StackPushV2", *RANDOM) for each in self.backward))
        self.read: dict[tf.Operation, tf.Tensor] = {}
        """The whole sequence from which each `TensorArrayReadV3` takes a position."""
        self.written: dict[tf.Operation, Written] = {}
        """By the `TensorArrayWriteV3`."""
        for (array, _), users in _users_of_arrays(step).items():
            if any(op in frame.ops for op in users for frame in self.frames):
                self._add_array(array, users)
        self._require_fixed_shapes()

    def source(self, tensor: tf.Tensor) -> tf.Tensor:
        """Returns the tensor behind any `Identity` ops, and behind a stack."""
        tensor = patterns.origin(tensor)
        return self.source(self.popped[tensor.op]) if tensor.op in self.popped else tensor

    def _add_array(self, array: tf.Operation, users: list[tf.Operation]) -> None:
        require(array.type == "TensorArrayV3" and not array.get_attr("dynamic_size"))
        within = [op for op in users if any(op in frame.ops for frame in self.frames)]
        outside = [op for op in users if op not in within]
        require(len(within) == 1 and self.forward.is_pass_number(self.source(within[0].inputs[1])))
        if within[0].type == "TensorArrayReadV3":
            require([op.type for op in outside] == ["TensorArrayScatterV3"])
            require(_counts_from_zero(outside[0].inputs[1]))
            self.read[within[0]] = outside[0].inputs[2]
        else:
            takers = ("TensorArrayGatherV3", "TensorArrayReadV3", "TensorArraySizeV3")
            require(all(op.type in takers and op.inputs[0].op.type != "Enter" for op in outside))
            self.written[within[0]] = Written(within[0].inputs[2], array.inputs[0], outside)

    def _require_fixed_shapes(self) -> None:
        """Requires that no shape, axis or slice depends on the pass, which XLA cannot compile."""
        changing: set[tf.Operation] = set()
        for op in (op for frame in self.frames for op in frame.ops):
            inputs = [self.popped[op]] if op in self.popped else op.inputs
            given = [each for each in inputs if each.op in changing]
            if op.type in _ARRANGING and op.type not in (*_SIZES, "Identity"):
                require(not any(each.dtype.is_integer for each in given))
            if op.type in ("Merge", *RANDOM) or (given and op.type not in _SIZES):
                changing.add(op)


def is_flow(carried: Carried) -> bool:
    """Returns whether the value only puts the ops on a TensorArray in their order."""
    seen, pending = set(), [carried.following.op]
    while pending and carried.current.shape.rank in (0, None):
        op = pending.pop()
        if op.type in ("TensorArrayWriteV3", "TensorArrayScatterV3", "TensorArrayV3"):
            return True
        if op not in seen and op.type in _PASSES_ON_A_FLOW:
            seen.add(op)
            pending += [each.op for each in op.inputs if each.dtype == tf.float32]
    return False


def _runs_back_over(frame: Frame, forward: Frame) -> bool:
    """Returns whether the loop counts down from the forward loop's number of passes."""
    found = patterns.match(frame.condition, ("GreaterEqual", "counter", ("Enter", "one")))
    if not (found and patterns.constant(found["one"]) == 1):
        return False
    counter = next((each for each in frame.carried if each.merged is found["counter"]), None)
    step = counter and patterns.match(counter.following, ("Sub", "before", ("Enter", "one")))
    return bool(
        counter
        and step
        and step["before"] is counter.current
        and step["one"] is found["one"]
        and any(x.final is counter.initial and x.counts_passes for x in forward.carried)
    )


def _may_change_the_rows(op: tf.Operation) -> bool:
    """Returns whether the op joins or cuts values along their first axis, whose size is unknown."""
    if op.type not in ("ConcatV2", "Slice", "StridedSlice", "Tile"):
        return False
    result = op.outputs[0]
    if result.dtype.is_integer or result.shape[:1].is_fully_defined():
        return False
    if op.type == "ConcatV2":
        return patterns.constant(op.inputs[-1]) in (0, None, -(result.shape.rank or 1))
    if op.type == "StridedSlice":
        return not op.get_attr("begin_mask") & op.get_attr("end_mask") & 1
    given = [patterns.constant(each) for each in op.inputs[1:]]
    return [None if x is None else x[0] for x in given] not in ([1], [0, -1])


def _outside(tensor: tf.Tensor) -> tf.Tensor:
    while tensor.op.type in ("Enter", "Identity"):
        tensor = tensor.op.inputs[0]
    return tensor


def _users_of_arrays(step: Step) -> dict[tuple[tf.Operation, bytes], list[tf.Operation]]:
    """Returns the ops on each TensorArray, and on each that holds a gradient of one."""
    users = collections.defaultdict(list)
    for op in step.ops:
        if op.type.startswith("TensorArray") and op.type not in (
            "TensorArrayV3",
            "TensorArrayGradV3",
        ):
            array, gradient = _outside(op.inputs[0]).op, b""
            if array.type == "TensorArrayGradV3":
                array, gradient = _outside(array.inputs[0]).op, array.get_attr("source")
            users[array, gradient].append(op)
    return users


def _counts_from_zero(indices: tf.Tensor) -> bool:
    found = patterns.match(indices, ("Range", "start", "limit", "step"))
    if not found:
        raise Unsuited
    return patterns.constant(found["start"]) == 0 and patterns.constant(found["step"]) == 1
