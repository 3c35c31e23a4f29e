"""Rewrites the host's part of a TPU graph for this machine. Every node keeps its name."""

import dataclasses
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.op_types import COLLECTIVES
from estimator_kit.tpu import constant_folding, partitions, program
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.host.layout import CoreLayout

# Some of these have CPU kernels, which would quietly act as if there were one replica.
_UNSUPPORTED = (
    "TPUPartitioned", "XlaSparse", "XlaAllReduce", "XlaReduceScatter", "XlaSend", "XlaRecv",
    "XlaSpmd", "InfeedEnqueuePrelinearizedBuffer", "OutfeedDequeueV2", "OutfeedDequeueTupleV2",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Rewritten:
    """A graph that a local session can run, and the channel that each of its feed ops uses."""

    nodes: nd.Nodes
    library: Any
    versions: Any
    feed_ends: dict[str, feeds.End]


def split(flat: nd.Nodes) -> tuple[nd.Nodes, list[program.TpuProgram]]:
    """Returns the host's nodes and the programs.

    Raises UsageError for an op that needs hardware.
    """
    for node in list(flat.values()):
        _refuse_if_unsupported(node)
        if node.op in COLLECTIVES and program.CLUSTER_ATTR not in node.attr:
            _replace_lone_collective(flat, node)
    return program.split(flat)


def finish(
    nodes: nd.Nodes, graph_def: Any, layout: CoreLayout, capacities: dict[feeds.Channel, int]
) -> Rewritten:
    """Replaces the host's feeds, system ops and devices with what this machine has.

    Call it once a back end has put something in the programs' place.
    """
    for node in nodes.values():
        node.attr.pop(nd.SHAPES_ATTR, None)
    feed_ends = feeds.rewrite(nodes, layout, capacities)
    for node in list(nodes.values()):
        _replace_system_op(nodes, node, layout)
    for node in nodes.values():
        partitions.drop_annotation(node)
        _place_locally(node)
    for function in graph_def.library.function:
        for node in function.node_def:
            partitions.drop_annotation(node)
            _place_locally(node)
    return Rewritten(nodes, graph_def.library, graph_def.versions, feed_ends)


def _refuse_if_unsupported(node: nd.Node) -> None:
    if node.op.startswith(_UNSUPPORTED):
        raise UsageError(f"Only hardware runs the op {node.op}, found at {node.name}.")


def _replace_lone_collective(nodes: nd.Nodes, node: nd.Node) -> None:
    """Turns a collective outside any program into an Identity.

    A TPU host runs such an op on one core, as one replica.
    """
    groups = constant_folding.value(nodes, node.input[1], f"the replica groups of {node.name}")
    if groups.any() or not groups.size:
        raise UsageError(
            f"{node.name} ({node.op}) names the replicas {groups.tolist()}, but is outside the TPU "
            "computation, where there is only one. Move it out of the host_call or metric_fn."
        )
    inputs = [node.input[0], *nd.control_inputs(node)]
    nd.add(nodes, "Identity", node.name, inputs, T=nd.dtype(node))


def _replace_system_op(nodes: nd.Nodes, node: nd.Node, layout: CoreLayout) -> None:
    """Replaces the ops that manage the hardware with the answers of a healthy TPU."""
    if node.op == "ConfigureDistributedTPU":
        nd.add_constant(nodes, node.name, layout.topology())
    elif node.op in ("TPUCompilationResult", "WorkerHeartbeat"):
        nd.add_constant(nodes, node.name, b"")  # An empty proto means that all is well.
    elif node.op in ("ConfigureTPUEmbedding", "ShutdownDistributedTPU"):
        nd.add(nodes, "NoOp", node.name, node.input)
    elif node.op == "TPUReplicatedInput":
        nd.add(nodes, "Identity", node.name, node.input[:1], T=nd.dtype(node))


def _place_locally(node: nd.Node) -> None:
    """Drops a node's job and task, and its device unless that is a CPU or a GPU."""
    # Colocation may name a node that was pruned, and all of them are on one machine anyway.
    node.attr.pop("_class", None)
    if node.device:
        device = tf.DeviceSpec.from_string(node.device)
        local = device.device_type in ("CPU", "GPU")
        node.device = device.replace(job=None, replica=None, task=None).to_string() if local else ""
