"""Groups a step's element-wise ops into clusters, each of which can run as one op.

No path may leave a cluster and come back to it. So each op gets a stage, which grows by one at
every op that cannot be fused, and a cluster holds only connected ops of one stage.
"""

import collections
from collections.abc import Callable

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer.step import Step

Cluster = list[tf.Operation]


def find(step: Step, is_fusible: Callable[[tf.Operation], bool]) -> list[Cluster]:
    """Returns the clusters of the fusible ops. Within each, inputs come first."""
    fusible: set[tf.Operation] = set()
    stages: dict[tf.Operation, int] = {}
    groups = _Groups()
    for op in step.ops:
        sources = [each for each in _sources(op) if each in stages]
        if is_fusible(op) and (op.type not in _PASSIVE or fusible.issuperset(sources)):
            fusible.add(op)
        partners = [x for x in sources if {x, op} <= fusible and _run_together(step, x, op)]
        stages[op] = max((stages[x] + (x not in partners) for x in sources), default=0)
        for each in partners:
            if stages[each] == stages[op]:
                groups.join(each, op)
    leaders = {op: groups.leader(op) for op in step.ops if op in fusible}
    _move_to_their_users(step, leaders)
    clusters = collections.defaultdict(list)
    for op, leader in leaders.items():
        clusters[leader].append(op)
    return list(clusters.values())


_PASSIVE = ("Identity", "NoOp", "Shape")
"""These compute nothing, so they join a cluster only to keep it from ending at them."""
_SHRINKING = ("Shape", "Sum", "Mean")


def _sources(op: tf.Operation) -> list[tf.Operation]:
    """Returns the op's sources. A cluster has its own constants, so it looks past them."""
    sources = []
    for each in graphs.sources(op):
        sources += _sources(each) if each.type == "Const" else [each]
    return sources


def _run_together(step: Step, first: tf.Operation, second: tf.Operation) -> bool:
    return step.regions[first] == step.regions[second] and first.device == second.device


class _Groups:
    """Disjoint sets of ops, each of which is known by one of its members."""

    def __init__(self) -> None:
        self._parents: dict[tf.Operation, tf.Operation] = {}

    def leader(self, op: tf.Operation) -> tf.Operation:
        while op in self._parents:
            op = self._parents[op]
        return op

    def join(self, first: tf.Operation, second: tf.Operation) -> None:
        if (leader := self.leader(first)) is not self.leader(second):
            self._parents[self.leader(second)] = leader


def _move_to_their_users(step: Step, leaders: dict[tf.Operation, tf.Operation]) -> None:
    """Moves each op whose users are all in one later cluster there, so that it needs no memory.

    Such ops are ready early, as is an optimizer's `beta * m`, or a part of a gradient.
    """
    users = collections.defaultdict(list)
    for op in step.ops:
        if op.type != "Const":
            for source in _sources(op):
                users[source].append(op)
    for op in reversed(leaders):
        theirs = {leaders.get(user) for user in users[op]}
        leader = theirs.pop() if len(theirs) == 1 else None
        if leader and op.type not in _SHRINKING and _run_together(step, op, leader):
            leaders[op] = leader
