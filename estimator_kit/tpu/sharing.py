"""Finds the nodes whose value can differ between replicas.

The rest provably give every replica the same value. So after a CrossReplicaSum, the virtual TPU
keeps one copy of the optimizer and its variables rather than N.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from estimator_kit.compat import graphs
from estimator_kit.contract import op_types
from estimator_kit.tpu import control_flow
from estimator_kit.tpu import nodes as nd

_STATELESS_IN_EFFECT = (*op_types.CHECKS, "TPUReplicateMetadata")


def find_writers(nodes: nd.Nodes, handles: Collection[str]) -> dict[str, list[str]]:
    """Maps the nodes through which variables enter a program to the ops that may change them."""
    return {
        handle: [name for name in names if nodes[name].op not in op_types.READS]
        for handle, names in find_users(nodes, handles).items()
    }


def find_users(nodes: nd.Nodes, handles: Collection[str]) -> dict[str, list[str]]:
    """Maps each handle to the nodes that receive it and do more than pass it on."""
    consumers = _consumers(nodes)
    return {handle: list(_users(handle, nodes, consumers)) for handle in handles}


def sums_over_all(nodes: nd.Nodes) -> set[str]:
    """Returns the CrossReplicaSums that have one group. The nodes must state their shapes."""
    return {
        name
        for name, node in nodes.items()
        if node.op == "CrossReplicaSum" and _rows(nodes, node.input[1]) == 1
    }


def _rows(nodes: nd.Nodes, tensor: str) -> int | None:
    """Returns the size of a tensor's first axis, or None if no shape is stated."""
    source = nodes.get(nd.producer(tensor))
    if source is None:
        return None
    if source.op in op_types.RELAYS:
        return _rows(nodes, source.input[0])
    shapes = nd.attr(source, nd.SHAPES_ATTR).list.shape
    return shapes[0].dim[0].size if shapes and shapes[0].dim else None


def per_replica_nodes(
    nodes: nd.Nodes,
    writers: Mapping[str, list[str]],
    differing: Collection[str],
    agreeing: Collection[str],
) -> set[str]:
    """Returns the nodes that each replica needs its own copy of.

    Args:
        nodes: a program.
        writers: the result of `find_writers`. Those of its keys that are returned stand for
            variables that each replica must own.
        differing: nodes known to differ between replicas.
        agreeing: nodes that give every replica the same value whatever their inputs.
    """
    spreads_to = _influence(nodes, writers, agreeing)
    found: set[str] = set()
    stateful = {name for name, node in nodes.items() if _has_own_state(node)}
    pending = list((stateful | set(differing)) - set(agreeing))
    while pending:
        name = pending.pop()
        if name not in found:
            found.add(name)
            pending.extend(spreads_to[name])
    return found


def _has_own_state(node: nd.Node) -> bool:
    """Returns whether a node is stateful other than through a variable, as a random op is."""
    if node.op in op_types.READS or node.op.startswith(
        (*op_types.WRITE_PREFIXES, *_STATELESS_IN_EFFECT)
    ):
        return False
    signature = graphs.op_def(node.op)
    return signature is None or signature.is_stateful


def _influence(
    nodes: nd.Nodes, writers: Mapping[str, list[str]], agreeing: Collection[str]
) -> Mapping[str, list[str]]:
    """Maps each node to those that differ between replicas if it does."""
    influence: dict[str, list[str]] = defaultdict(list)
    for name, users in _consumers(nodes).items():
        influence[name] += [user for user in users if user not in agreeing]
    for name, predicates in control_flow.predicates(nodes).items():
        for predicate in predicates:
            influence[nd.producer(predicate)].append(name)
    for name, node in nodes.items():
        sources = [nd.producer(tensor) for tensor in nd.data_inputs(node)]
        # Grappler expects each loop variable to have an Enter and a NextIteration of its own.
        if any(source in nodes and nodes[source].op == "NextIteration" for source in sources):
            influence[name] += sources
    for handle, names in writers.items():
        for writer in names:
            influence[writer].append(handle)
    return influence


def _consumers(nodes: nd.Nodes) -> Mapping[str, list[str]]:
    consumers: dict[str, list[str]] = defaultdict(list)
    for name, node in nodes.items():
        for tensor in nd.data_inputs(node):
            consumers[nd.producer(tensor)].append(name)
    return consumers


def _users(handle: str, nodes: nd.Nodes, consumers: Mapping[str, list[str]]) -> Iterator[str]:
    """Yields every node that receives the variable, and does more than pass it on."""
    seen, pending = {handle}, [handle]
    while pending:
        for name in consumers.get(pending.pop(), ()):
            if name in seen:
                continue
            seen.add(name)
            if nodes[name].op in op_types.RELAYS:
                pending.append(name)
            else:
                yield name
