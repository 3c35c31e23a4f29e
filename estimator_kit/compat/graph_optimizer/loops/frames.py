"""Reads a v1 loop from its `Enter`, `Merge`, `Switch` and `Exit` ops."""

import collections
import dataclasses

import tensorflow as tf

from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.step import Loop, Step


class Unsuited(Exception):
    """A loop is not of the kind that can be rewritten."""


def require(condition: object) -> None:
    """Raises Unsuited unless the condition holds."""
    if not condition:
        raise Unsuited


@dataclasses.dataclass(frozen=True, eq=False)
class Carried:
    """A value that each pass of a loop hands to the next."""

    initial: tf.Tensor
    merged: tf.Tensor
    """As the condition sees it."""
    current: tf.Tensor
    """As the body sees it."""
    following: tf.Tensor
    final: tf.Tensor | None

    @property
    def counts_passes(self) -> bool:
        """Whether it starts at 0 and grows by 1."""
        step = patterns.match(patterns.origin(self.following), ("Add|AddV2", "before", "amount"))
        return bool(
            step
            and self.current.dtype.is_integer
            and self.current.shape.rank == 0
            and patterns.origin(step["before"]) is self.current
            and patterns.constant(step["amount"]) == 1
            and patterns.constant(self.initial) == 0
        )


class Frame:
    """A loop that holds no other loop and no branch, and is inside of neither."""

    def __init__(self, ops: list[tf.Operation], step: Step) -> None:
        self.ops = dict.fromkeys(ops)
        conditions = [op.inputs[0] for op in ops if op.type == "LoopCond"]
        require(len(conditions) == 1)
        self.condition = conditions[0]
        exits = [op for op in step.ops if op.type == "Exit" and op.inputs[0].op in self.ops]
        self.carried = [_carried(op, exits, step) for op in ops if op.type == "Merge"]
        require(sum(each.final is not None for each in self.carried) == len(exits))
        require(len(self.carried) == len(self.of_type("Switch")))
        require(not any(_is_read(op.outputs[0]) for op in self.of_type("RefEnter")))

    def of_type(self, *types: str) -> list[tf.Operation]:
        """Returns the loop's ops of these types."""
        return [op for op in self.ops if op.type in types]

    @property
    def entering(self) -> list[tf.Tensor]:
        """The tensors from outside whose values the loop uses."""
        return [op.inputs[0] for op in self.of_type("Enter") if _is_read(op.outputs[0])]

    @property
    def awaited(self) -> list[tf.Operation]:
        """The ops outside that the loop only waits for, which it may do through an `Enter`."""
        entries = self.of_type("Enter", "RefEnter")
        unread = [op.inputs[0].op for op in entries if not _is_read(op.outputs[0])]
        return [*unread, *(x for op in self.ops for x in op.control_inputs if x not in self.ops)]

    def is_pass_number(self, tensor: tf.Tensor) -> bool:
        """Returns whether the tensor is 0 in the first pass, 1 in the second, and so on."""
        source = patterns.origin(tensor)
        return any(
            source is x.current or source is x.merged for x in self.carried if x.counts_passes
        )

    def limits(self) -> list[tf.Tensor]:
        """Returns the limits that the condition sets. The least is the number of passes."""
        limits, pending = [], [self.condition]
        while pending:
            op = patterns.origin(pending.pop()).op
            if op.type == "LogicalAnd":
                pending += op.inputs
            elif op.type == "Const":
                require(patterns.constant(op.outputs[0]))
            else:
                require(op.type == "Less" and self.is_pass_number(op.inputs[0]))
                require(op.inputs[1].op.type in ("Enter", "Const"))
                limits.append(op.inputs[1])
        require(limits)
        return limits


def find(step: Step) -> list[Frame]:
    """Returns the step's plain loops, each before those that need its results."""
    members = collections.defaultdict(list)
    nested: set[Loop] = set()
    for op, region in step.regions.items():
        loops = [each for each in region if isinstance(each, Loop)]
        for loop in loops:
            members[loop].append(op)
        if len(region) > 2 or len(loops) > 1 or (op.type == "Enter" and len(region) > 1):
            nested.update(loops)
    frames = []
    for loop, ops in members.items():
        try:
            require(loop not in nested)
            frames.append(Frame(ops, step))
        except Unsuited:
            continue
    return frames


def _is_read(tensor: tf.Tensor) -> bool:
    return any(
        op.type not in ("Identity", "RefIdentity") or _is_read(op.outputs[0])
        for op in tensor.consumers()
    )


def _carried(merge: tf.Operation, all_exits: list[tf.Operation], step: Step) -> Carried:
    found = patterns.match(merge, ("Merge", ("Enter", "initial"), ("NextIteration", "following")))
    switches = [op for op in merge.outputs[0].consumers() if op.type == "Switch" and op in step.ops]
    if not found or len(switches) != 1:
        raise Unsuited
    after, within = switches[0].outputs
    exits = [op.outputs[0] for op in all_exits if patterns.origin(op.inputs[0]) is after]
    require(len(exits) <= 1)
    final = exits[0] if exits else None
    return Carried(found["initial"], merge.outputs[0], within, found["following"], final)
