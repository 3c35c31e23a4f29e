"""Works out which predicates decide whether, and how often, each node of a program runs."""

import graphlib

from estimator_kit.tpu import nodes as nd

_Guard = tuple[str, int]
"""A predicate, and the side of it that was taken."""


def predicates(nodes: nd.Nodes) -> dict[str, set[str]]:
    """Maps each node to the predicates of the branches and loops around it.

    A loop's predicate is its LoopCond node. `nodes` must use control flow v1.
    """
    order = in_order(nodes)
    loops = _loops(nodes, order)
    guards: dict[str, frozenset[_Guard]] = {}

    def carried_by(reference: str) -> frozenset[_Guard]:
        source = nodes[nd.producer(reference)]
        is_switched = source.op == "Switch" and not nd.is_control(reference)
        if is_switched and source.input[1] not in loops[source.name]:
            return guards[source.name] | {(source.input[1], nd.port(reference))}
        return guards[source.name]

    for name in order:
        inputs = _forward_inputs(nodes[name], nodes)
        choices = [carried_by(each) for each in inputs if not nd.is_control(each)]
        if nodes[name].op == "Merge" and choices:
            guards[name] = frozenset.intersection(*choices)
        elif nodes[name].op == "ControlTrigger":  # It fires even after branches not taken.
            guards[name] = frozenset()
        else:
            guards[name] = frozenset().union(*map(carried_by, inputs))
    return {name: {*loops[name], *(predicate for predicate, _ in guards[name])} for name in order}


def loop_conditions(nodes: nd.Nodes) -> dict[bytes, str]:
    """Maps each loop's frame name to its LoopCond node."""
    return _conditions(nodes, frames(nodes))


def frames(nodes: nd.Nodes) -> dict[str, tuple[bytes, ...]]:
    """Maps each node to the frame names of the loops that its outputs are in, outermost first."""
    return _frames(nodes, in_order(nodes))


def _loops(nodes: nd.Nodes, order: list[str]) -> dict[str, list[str]]:
    """Maps each node to the LoopCond nodes of the loops around it."""
    frames = _frames(nodes, order)
    conditions = _conditions(nodes, frames)
    return {name: [conditions[frame] for frame in frames[name]] for name in order}


def _frames(nodes: nd.Nodes, order: list[str]) -> dict[str, tuple[bytes, ...]]:
    """Maps each node to the loops that its outputs are in, outermost first."""
    frames: dict[str, tuple[bytes, ...]] = {}
    for name in order:
        node = nodes[name]
        inputs = _forward_inputs(node, nodes)
        frames[name] = frames[nd.producer(inputs[0])] if inputs else ()
        if node.op == "Enter":
            frames[name] += (node.attr["frame_name"].s,)
        elif node.op == "Exit":
            frames[name] = frames[name][:-1]
    return frames


def _conditions(nodes: nd.Nodes, frames: dict[str, tuple[bytes, ...]]) -> dict[bytes, str]:
    return {frames[name][-1]: name for name, node in nodes.items() if node.op == "LoopCond"}


def _forward_inputs(node: nd.Node, nodes: nd.Nodes) -> list[str]:
    """Returns the inputs that come from `nodes`, without a loop's back edges."""
    return [
        reference
        for reference in node.input
        if nd.producer(reference) in nodes and nodes[nd.producer(reference)].op != "NextIteration"
    ]


def in_order(nodes: nd.Nodes) -> list[str]:
    """Sorts the nodes topologically, ignoring each loop's back edges. Raises CycleError."""
    sources = {name: map(nd.producer, _forward_inputs(node, nodes)) for name, node in nodes.items()}
    return list(graphlib.TopologicalSorter(sources).static_order())
