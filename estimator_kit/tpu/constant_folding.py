"""Evaluates the arguments that XLA needs at compile time, such as replica groups."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.contract import op_types
from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import nodes as nd


def value(nodes: nd.Nodes, tensor: str, purpose: str) -> Any:
    """Computes a tensor that depends only on constants, and returns it as an array.

    Raises UsageError, which names `purpose`, if it depends on state, a placeholder or a Merge.
    """
    tensor = _skip_relays(nodes, tensor)
    source = nodes.get(nd.producer(tensor))
    if source is not None and source.op == "Const":
        return tf.make_ndarray(source.attr["value"].tensor)

    needed: nd.Nodes = {}
    pending = [nd.producer(tensor)]
    while pending:
        name = pending.pop()
        if name in needed:
            continue
        signature = graphs.op_def(nodes[name].op) if name in nodes else None
        if signature is None or signature.is_stateful or signature.name in ("Merge", "Placeholder"):
            raise UsageError(f"A TPU needs a constant for {purpose}, but it depends on {name}.")
        node = needed[name] = nd.copy(nodes[name], name)
        node.device = ""
        for private in [key for key in node.attr if key.startswith("_")]:
            del node.attr[private]
        node.input[:] = [_skip_relays(nodes, each) for each in nd.data_inputs(node)]
        pending.extend(map(nd.producer, node.input))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef(node=needed.values()), name="")
        return session.run(f"{nd.producer(tensor)}:{nd.port(tensor)}")


def _skip_relays(nodes: nd.Nodes, tensor: str) -> str:
    while nd.producer(tensor) in nodes and nodes[nd.producer(tensor)].op in op_types.INWARD_RELAYS:
        tensor = nodes[nd.producer(tensor)].input[0]
    return tensor
