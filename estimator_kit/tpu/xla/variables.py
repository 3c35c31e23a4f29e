"""Works out what a step does to each of its variables."""

from estimator_kit.contract import op_types
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu import sharing
from estimator_kit.tpu.xla.step import Step


def writers(step: Step) -> dict[str, list[str]]:
    """Maps each variable to the nodes that may change it.

    A call that writes to any variable counts for all that it is given.
    """

    def writes(node: nd.Node) -> bool:
        if step.library.used_by([node]):
            return step.library.calls(node, _is_a_write)
        return node.op not in op_types.READS

    users = sharing.find_users(step.nodes, step.variables)
    return {handle: [x for x in names if writes(step.nodes[x])] for handle, names in users.items()}


def may_diverge(step: Step) -> set[str]:
    """Returns the variables in which replicas that start alike may end unlike."""
    nodes = step.nodes
    differing = {*step.carried, *step.given, *step.batch}
    differing |= {x for x, node in nodes.items() if node.op in op_types.REPLICA_DEPENDENT}
    differing |= {x for x, node in nodes.items() if step.library.calls(node, _is_per_replica)}
    found = sharing.per_replica_nodes(nodes, writers(step), differing, sharing.sums_over_all(nodes))
    return found & step.variables.keys()


def _is_a_write(op: str) -> bool:
    return op.startswith((*op_types.WRITE_PREFIXES, "Rng", "Stateful")) and not op.endswith("Call")


def _is_per_replica(op: str) -> bool:
    return op in op_types.REPLICA_DEPENDENT
