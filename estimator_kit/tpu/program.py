"""Cuts TPU programs out of a graph: the nodes that `tpu.replicate` marked for one launch."""

import dataclasses
from collections import defaultdict

from estimator_kit.tpu import control_flow
from estimator_kit.tpu import nodes as nd

CLUSTER_ATTR = "_tpu_replicate"

_RECEIVERS = ("InfeedDequeue", "RecvTPUEmbeddingActivations")


@dataclasses.dataclass
class TpuProgram:
    """One replica's computation, less the ops that none of its results depend on."""

    nodes: nd.Nodes
    metadata: nd.Node
    """The TPUReplicateMetadata node, which the rest of the program waits for."""
    results: list[str]
    """The nodes that must have run before a launch counts as done."""

    @property
    def replicas(self) -> int:
        """How many copies of the program one launch runs."""
        return self.metadata.attr["num_replicas"].i

    def host_tensors(self) -> list[str]:
        """Returns the tensors that the program takes from outside."""
        return sorted(
            {
                tensor
                for node in self.nodes.values()
                for tensor in nd.data_inputs(node)
                if nd.producer(tensor) not in self.nodes
            }
        )


def split(nodes: nd.Nodes) -> tuple[nd.Nodes, list[TpuProgram]]:
    """Returns the host's nodes, and the programs. Their functions must be inlined already."""
    host: nd.Nodes = {}
    clusters: dict[bytes, nd.Nodes] = defaultdict(dict)
    for name, node in nodes.items():
        if node.op == "ControlTrigger":
            _mend_trigger(node, nodes)
        cluster = nd.attr(node, CLUSTER_ATTR).s
        (clusters[cluster] if cluster else host)[name] = node
    return host, [_program(cluster, host) for cluster in clusters.values()]


def _mend_trigger(trigger: nd.Node, nodes: nd.Nodes) -> None:
    """Puts a ControlTrigger into the program that it waits for, and drops its other inputs.

    XLA ignores the triggers in a v1 loop's gradient, so TensorFlow leaves them malformed.

    One kind is not marked as part of the program, and the other waits for a node outside its loop.
    """
    inside = [each for each in trigger.input if CLUSTER_ATTR in nodes[nd.producer(each)].attr]
    if inside:
        trigger.input[:] = inside
        trigger.attr[CLUSTER_ATTR].CopyFrom(nodes[nd.producer(inside[0])].attr[CLUSTER_ATTR])


def _program(cluster: nd.Nodes, host: nd.Nodes) -> TpuProgram:
    """Makes a program of a cluster's nodes, pruned to what the host uses."""
    metadata = next(node for node in cluster.values() if node.op == "TPUReplicateMetadata")
    results, used = set(), {metadata.name}
    for node in host.values():
        for reference in node.input:
            if nd.producer(reference) in cluster:
                used.add(nd.producer(reference))
                if nd.is_control(reference) or node.op == "TPUReplicatedOutput":
                    results.add(nd.producer(reference))
    needed = nd.ancestors(cluster, used)
    receivers = [name for name, node in cluster.items() if node.op.startswith(_RECEIVERS)]
    unread = [name for name in receivers if name not in needed]
    if unread:
        _read_in_every_step(cluster, unread, needed)
        needed = nd.ancestors(cluster, used)
    return TpuProgram(
        nodes={name: node for name, node in cluster.items() if name in needed},
        metadata=metadata,
        results=sorted(results - {metadata.name}),
    )


def _read_in_every_step(cluster: nd.Nodes, unread: list[str], needed: set[str]) -> None:
    """Makes each iteration wait for the feeds that nothing in it reads.

    The host feeds a loop whether or not the step uses its input, and would wait for ever.
    """
    around = control_flow.predicates(cluster)
    repeats = [name for name in cluster if name in needed and cluster[name].op == "NextIteration"]
    for name in unread:
        if repeat := next((x for x in repeats if around[x] == around[name]), None):
            cluster[repeat].input.append(nd.after(name))
