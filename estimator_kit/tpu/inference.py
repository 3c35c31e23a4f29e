"""Turns an export's TPUPartitionedCall into an ordinary call. Its program has one replica."""

from typing import Any

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu import partitions
from estimator_kit.tpu.library import Library

_CALL = "TPUPartitionedCall"
_PASSED_ON = ("TPUReplicatedInput", "TPUReplicatedOutput", "CrossReplicaSum")


def call_on_the_host(graph_def: Any) -> None:
    """Rewrites each TPUPartitionedCall in place, with the functions that it calls.

    It looks in the graph's functions too, as a BatchFunction may hold the call.
    """
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    calls = [node for body in bodies for node in body if node.op == _CALL]
    for function in Library(graph_def.library).used_by(calls):
        _remove_tpu_ops(function)
    for node in calls:
        ordinal = nd.data_inputs(node)[-1]
        node.op = "StatefulPartitionedCall"
        node.input.remove(ordinal)
        node.attr.pop("autotuner_thresh", None)
    for body in bodies:
        for node in [each for each in body if each.op == "TPUOrdinalSelector"]:
            _overwrite(node, nd.constant(node.name, [0]))


def _remove_tpu_ops(function: Any) -> None:
    """Replaces a function's TPU ops with what they amount to on a single replica."""
    renamed = {}
    for node in function.node_def:
        partitions.drop_annotation(node)
        for key in [key for key in node.attr if key.startswith(("_tpu", "_xla", "_pivot"))]:
            del node.attr[key]
        if node.op == "TPUReplicatedOutput":
            renamed[f"{node.name}:outputs:0"] = f"{node.name}:output:0"
        if node.op in _PASSED_ON:
            _overwrite(node, nd.node("Identity", node.name, node.input[:1], T=nd.dtype(node)))
        elif node.op == "TPUReplicateMetadata":
            _overwrite(node, nd.node("NoOp", node.name))
        elif node.op == "TPUCompilationResult":
            _overwrite(node, nd.constant(node.name, b""))
        elif node.op == "XlaReplicaId":
            renamed[f"{node.name}:id:0"] = f"{node.name}:output:0"
            _overwrite(node, nd.constant(node.name, 0))
    for node in function.node_def:
        node.input[:] = [renamed.get(reference, reference) for reference in node.input]
    for result, tensor in list(function.ret.items()):
        function.ret[result] = renamed.get(tensor, tensor)


def _overwrite(node: nd.Node, other: nd.Node) -> None:
    """Turns `node` into `other`, but keeps its control inputs."""
    other.input.extend(nd.control_inputs(node))
    node.CopyFrom(other)
