"""Settles each race between a read and a write of a variable, in favour of the read.

A compiled program always takes one order. BERT's learning rate, for one, races with its step.
"""

from collections import defaultdict
from collections.abc import Mapping

from estimator_kit.tpu import control_flow, sharing
from estimator_kit.tpu import nodes as nd

_Lists = Mapping[str, list[str]]


def read_first(nodes: nd.Nodes, writers: _Lists) -> None:
    """Makes each writer wait for the reads of its variable that could run on either side of it.

    `writers` maps each variable to the nodes that change it. A writer within a v1 branch is left
    alone, and so is a read in another loop than the writer.
    """
    followers: dict[str, list[str]] = defaultdict(list)
    for name, node in nodes.items():
        for source in map(nd.producer, node.input):
            followers[source].append(name)
    around = control_flow.predicates(nodes)
    conditions = {name for name, node in nodes.items() if node.op == "LoopCond"}
    repeats = [name for name, node in nodes.items() if node.op == "NextIteration"]
    for handle, users in sharing.find_users(nodes, writers).items():
        for writer in writers[handle]:
            # The writer's own loop goes on with another step, and an inner one within this step.
            next_steps = {name for name in repeats if around[name] <= around[writer]}
            later = _reachable(followers, writer, next_steps)
            is_in_a_branch = bool(around[writer] - conditions)
            decides_its_own_loop = bool(around[writer] & later)
            if is_in_a_branch or decides_its_own_loop:
                continue
            unordered = [x for x in users if x not in later and x not in writers[handle]]
            reads = [name for name in unordered if around[name] == around[writer]]
            nd.set_inputs(nodes[writer], [*nodes[writer].input, *map(nd.after, reads)])
            for read in reads:
                followers[read].append(writer)


def _reachable(followers: _Lists, start: str, ends: set[str]) -> set[str]:
    """Returns `start` and all that follows it, without entering `ends`."""
    found, pending = {start}, [start]
    while pending:
        new = set(followers.get(pending.pop(), ())) - found - ends
        found |= new
        pending += new
    return found
