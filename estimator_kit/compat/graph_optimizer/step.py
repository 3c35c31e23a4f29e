"""Tells which ops a step runs, in what order they can run, and in which loop or branch."""

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from estimator_kit.compat import graphs

_GRADIENTS = ("Grad", "GradV3", "BroadcastGradientArgs")


class Loop(NamedTuple):
    """A v1 loop."""

    frame: str


class Branch(NamedTuple):
    """One side of a v1 condition, or the body of a v1 loop."""

    condition: str
    side: int


Region = frozenset[Loop | Branch]
"""All loops and branches around an op. The ops of one region run equally often."""


class Step:
    """The ops behind some tensors and ops, and those that start their input pipelines."""

    def __init__(self, wanted: Sequence[tf.Tensor | tf.Operation]) -> None:
        self.wanted = {each.name for each in wanted}
        self.ops: dict[tf.Operation, None] = {}
        """In an order in which inputs come first, but for a loop's way back to its start."""
        self._add([graphs.op_of(each) for each in wanted])
        handles = [op.outputs[0] for op in self.ops if op.type in ("Iterator", "IteratorV2")]
        starts = [op for x in handles for op in x.consumers() if op.type == "MakeIterator"]
        self._add(starts)
        self.wanted |= {op.name for op in starts}
        self.regions = self._find_regions()
        """The region in which each op's results are."""

    def _add(self, targets: list[tf.Operation]) -> None:
        """Adds the targets and what they need. It keeps its own stack, as graphs are deep."""
        opened = set(self.ops)
        ends_of_loops = []
        pending = [(op, False) for op in reversed(targets)]
        while pending:
            op, has_its_sources = pending.pop()
            if has_its_sources:
                self.ops[op] = None
            elif op in opened and op not in self.ops:
                raise ValueError(f"{op.name} waits for itself.")
            elif op not in opened:
                opened.add(op)
                pending.append((op, True))
                for source in reversed(graphs.sources(op)):
                    if source.type == "NextIteration":
                        ends_of_loops.append(source)
                    else:
                        pending.append((source, False))
        if ends_of_loops:
            self._add(ends_of_loops)

    def _find_regions(self) -> dict[tf.Operation, Region]:
        regions: dict[tf.Operation, Region] = dict.fromkeys(self.ops, frozenset())
        if not any(op.type == "Switch" for op in self.ops):
            return regions
        outside: dict[Loop | Branch, Region] = {}
        for op in self.ops:
            around = [_region_of(x, regions) for x in op.inputs if x.op.type != "NextIteration"]
            if op.type in ("Merge", "RefMerge"):
                around = [frozenset.intersection(*around)]
            region: Region = frozenset().union(*around, *(regions[x] for x in op.control_inputs))
            if op.type in ("Enter", "RefEnter"):
                loop = Loop(op.get_attr("frame_name").decode())
                outside[loop] = outside.get(loop, frozenset()) | region
                region |= {loop}
            elif op.type in ("Exit", "RefExit"):
                region = max((outside[x] for x in region if isinstance(x, Loop)), key=len)
            regions[op] = region
        return regions

    @property
    def trains(self) -> bool:
        """Whether it is a training step, which comes often enough to repay any preparation."""
        return any("Apply" in op.type or op.type.endswith(_GRADIENTS) for op in self.ops)

    def is_in_loop(self, op: tf.Operation) -> bool:
        """Returns whether the op is in a v1 loop."""
        return any(isinstance(each, Loop) for each in self.regions.get(op, ()))


def _region_of(tensor: tf.Tensor, regions: dict[tf.Operation, Region]) -> Region:
    region = regions[tensor.op]
    if tensor.op.type in ("Switch", "RefSwitch"):
        return region | {Branch(tensor.op.inputs[1].name, tensor.value_index)}
    return region
