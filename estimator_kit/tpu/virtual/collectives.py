"""Rewrites the virtual TPU's collectives as ordinary ops over all replicas' values."""

from collections.abc import Sequence

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.op_types import COLLECTIVES
from estimator_kit.tpu import constant_folding, control_flow
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.program import TpuProgram

AGREEMENT = "_ReplicasAgree"

Groups = list[list[int]]


def require_agreement(program: TpuProgram) -> None:
    """Routes each predicate around a collective through a check that the replicas agree on it.

    They must, or a TPU would wait forever. It also lets them share the loop or branch, which is
    what allows one op to take a value from each.
    """
    nodes = program.nodes
    around = control_flow.predicates(nodes)
    predicates = {
        predicate
        for name, node in nodes.items()
        if node.op in COLLECTIVES
        for predicate in around[name]
    }
    for node in list(nodes.values()):
        if node.op == "LoopCond" and node.name in predicates:
            node.input[0] = _agreed(nodes, node.input[0])
        elif node.op == "Switch" and node.input[1] in predicates:
            source = nodes.get(nd.producer(node.input[1]))
            if source is not None and source.op != "LoopCond":
                node.input[1] = _agreed(nodes, node.input[1])


def _agreed(nodes: nd.Nodes, predicate: str) -> str:
    """Adds a placeholder for the check on a predicate, which `add_agreement` later fills in."""
    name = f"{nd.producer(predicate)}/_agreed_{nd.port(predicate)}"
    return nd.add(nodes, AGREEMENT, name, [predicate])


def groups_of(node: nd.Node, nodes: nd.Nodes, replicas: int) -> Groups:
    """Returns the replica groups, or for CollectivePermute the (source, target) pairs."""
    groups = constant_folding.value(
        nodes, node.input[1], f"the replica groups of {node.name}"
    ).tolist()
    members = sorted(replica for group in groups for replica in group)
    if node.op == "CollectivePermute":
        valid = set(members) <= set(range(replicas))
    else:
        valid = members == list(range(replicas))
    if not valid:
        raise UsageError(
            f"The replica groups of {node.name}, {groups}, do not fit replicas 0 to {replicas - 1}."
        )
    return groups


def is_same_everywhere(node: nd.Node, groups: Groups) -> bool:
    """Returns whether a collective gives every replica the same value."""
    return node.op == "CrossReplicaSum" and len(groups) == 1


def add_agreement(out: nd.Nodes, name: str, votes: Sequence[str]) -> None:
    """Adds a node that passes the first vote on, after asserting that all votes are the same."""
    if len(set(votes)) == 1:
        nd.add(out, "Identity", name, votes[:1], T=tf.bool)
        return
    stacked = nd.add(out, "Pack", f"{name}/votes", votes, T=tf.bool, N=len(votes))
    axis = nd.add_constant(out, f"{name}/axis", 0, beside=stacked)
    verdicts = [nd.add(out, op, f"{name}/{op}", [stacked, axis]) for op in ("All", "Any")]
    same = nd.add(out, "Equal", f"{name}/same", verdicts, T=tf.bool)
    message = nd.add_constant(
        out,
        f"{name}/message",
        "The replicas disagree on a condition around a cross-replica op, so a TPU would hang. "
        "Base the condition on a value that they share. Their answers:",
        beside=stacked,
    )
    inputs = [same, message, stacked]
    check = nd.add(out, "Assert", f"{name}/check", inputs, T=[tf.string, tf.bool], summarize=64)
    nd.add(out, "Identity", name, [votes[0], nd.after(check)], T=tf.bool)


def exchange(out: nd.Nodes, node: nd.Node, groups: Groups, values: Sequence[str]) -> list[str]:
    """Adds the nodes that do what `node` does, and returns the tensor that each replica gets."""
    dtype = nd.dtype(node)
    received: dict[int, str] = {}
    for number, group in enumerate(groups):
        scope = f"{node.name}/_group_{number}"
        sent = [values[replica] for replica in group]
        if node.op == "CrossReplicaSum":
            total = nd.add(out, "AddN", scope, sent, T=dtype, N=len(sent))
            received |= dict.fromkeys(group, total)
        elif node.op == "AllToAll":
            received |= dict(zip(group, _all_to_all(out, node, scope, sent), strict=True))
        else:
            received[group[1]] = sent[0]
    for replica, value in enumerate(values):
        if replica not in received:  # It is no target of a CollectivePermute.
            name = f"{node.name}/_zeros_{replica}"
            received[replica] = nd.add(out, "ZerosLike", name, [value], T=dtype)
    return [received[replica] for replica in range(len(values))]


def _all_to_all(out: nd.Nodes, node: nd.Node, scope: str, sent: Sequence[str]) -> list[str]:
    dtype, count = nd.dtype(node), len(sent)
    # A constant beside a Switch would run on both of its sides.
    anchor = nd.add(out, "Identity", f"{scope}/anchor", sent[:1], T=dtype)
    split_axis, concat_axis = (
        nd.add_constant(out, f"{scope}/{axis}", node.attr[axis].i, beside=anchor)
        for axis in ("split_dimension", "concat_dimension")
    )
    blocks = [
        nd.add(out, "Split", f"{scope}/from_{i}", [split_axis, value], T=dtype, num_split=count)
        for i, value in enumerate(sent)
    ]
    if count == 1:
        return blocks
    return [
        nd.add(
            out,
            "ConcatV2",
            f"{scope}/to_{i}",
            [*(nd.output(block, i) for block in blocks), concat_axis],
            T=dtype,
            N=count,
        )
        for i in range(count)
    ]
