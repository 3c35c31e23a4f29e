"""Rewrites the rest of a TPU graph for this machine. Every host node keeps its name."""

import dataclasses
from typing import Any

import tensorflow as tf

from estimator_kit.compat.tpu import addresses
from estimator_kit.contract import UsageError
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu import program
from estimator_kit.tpu.host import feeds
from estimator_kit.tpu.host.layout import CoreLayout

# Some of these have CPU kernels, which would quietly act as if there were one replica.
_UNSUPPORTED = (
    "TPUPartitioned", "XlaAllReduce", "XlaReduceScatter", "XlaSend", "XlaRecv", "XlaSpmd",
    "InfeedEnqueuePrelinearizedBuffer", "OutfeedDequeueV2", "OutfeedDequeueTupleV2",
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Rewritten:
    nodes: nd.Nodes
    library: Any
    versions: Any
    feed_ends: dict[str, feeds.End]


def split(flat: nd.Nodes, layout: CoreLayout) -> tuple[nd.Nodes, list[program.TpuProgram]]:
    for node in flat.values():
        _refuse_if_unsupported(node, layout)
    return program.split(flat)


def finish(
    nodes: nd.Nodes, graph_def: Any, layout: CoreLayout, capacities: dict[feeds.Channel, int]
) -> Rewritten:
    """Takes the host's nodes, once a back end has put something in the programs' place."""
    feed_ends = feeds.rewrite(nodes, layout, capacities)
    for node in list(nodes.values()):
        _answer_for_the_system(nodes, node, layout)
    for node in nodes.values():
        node.attr.pop(nd.SHAPES_ATTR, None)
        _move_here(node)
    for function in graph_def.library.function:
        for node in function.node_def:
            _move_here(node)
    return Rewritten(nodes, graph_def.library, graph_def.versions, feed_ends)


def _refuse_if_unsupported(node: nd.Node, layout: CoreLayout) -> None:
    if "TPUEmbedding" in node.op or node.op.startswith("XlaSparse"):
        raise addresses.no_embeddings(layout.address, f"{node.op} at {node.name}")
    if node.op == "TPUReplicateMetadata" and nd.attr(node, "num_cores_per_replica").i > 1:
        raise addresses.no_model_parallelism(layout.address, node.attr["num_cores_per_replica"].i)
    if node.op.startswith(_UNSUPPORTED):
        raise UsageError(f"{layout.address} cannot run the op {node.op}, found at {node.name}.")
    if node.op in program.COLLECTIVES and program.CLUSTER_ATTR not in node.attr:
        raise UsageError(
            f"{node.name} ({node.op}) is outside the TPU computation, where there are no replicas. "
            "Use CrossShardOptimizer and cross_replica_sum only when params['use_tpu'] is true, "
            "and not in a host_call or metric_fn."
        )


def _answer_for_the_system(nodes: nd.Nodes, node: nd.Node, layout: CoreLayout) -> None:
    """Replaces the ops that manage the hardware with the answers of a healthy TPU."""
    if node.op == "ConfigureDistributedTPU":
        nd.add_constant(nodes, node.name, layout.topology())
    elif node.op in ("TPUCompilationResult", "WorkerHeartbeat"):
        nd.add_constant(nodes, node.name, b"")  # An empty proto means that all is well.
    elif node.op == "ShutdownDistributedTPU":
        nd.add(nodes, "NoOp", node.name, node.input)
    elif node.op == "TPUReplicatedInput":
        nd.add(nodes, "Identity", node.name, node.input[:1], T=nd.dtype(node))


def _move_here(node: nd.Node) -> None:
    # Colocation may name a node that was pruned, and all of them are on one machine anyway.
    node.attr.pop("_class", None)
    if node.device:
        device = tf.DeviceSpec.from_string(node.device)
        local = device.device_type in ("CPU", "GPU")
        node.device = device.replace(job=None, replica=None, task=None).to_string() if local else ""
