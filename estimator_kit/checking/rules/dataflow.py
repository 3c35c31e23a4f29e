"""A training step with all of its functions opened, and questions about its variables."""

from collections.abc import Iterable

import tensorflow as tf

from estimator_kit.compat.check import source_lines
from estimator_kit.contract import op_types
from estimator_kit.tpu import inline, program, sharing
from estimator_kit.tpu import nodes as nd

_PASSES_ON = ("Identity", "Enter", "Switch")


class Dataflow:
    def __init__(self, graph: tf.Graph, feeds_all_alike: bool) -> None:
        self._all = inline.flatten_whole_program(graph.as_graph_def(add_shapes=True))
        host, (launched,) = program.split(self._all)
        self.nodes = launched.nodes
        self.trainable = {each.op.name for each in graph.get_collection("trainable_variables")}
        made = {name: node for name, node in self._all.items() if name not in host}
        handles = [name for name, node in host.items() if node.op == "VarHandleOp"]
        self.writers = sharing.find_writers(self.nodes, handles)
        """For each variable, the ops of the step that change it."""
        self.unrun_writers = {
            name: [
                made[x]
                for x in names
                if x not in self.nodes and made[x].op.startswith(op_types.WRITE_PREFIXES)
            ]
            for name, names in sharing.find_writers(made, handles).items()
        }
        differing = {name for name, node in host.items() if node.op == "TPUReplicatedInput"}
        differing |= self.of_kind(*op_types.REPLICA_DEPENDENT)
        agreeing = sharing.sums_over_all(self.nodes)
        agreeing |= self.of_kind("InfeedDequeueTuple") if feeds_all_alike else set()
        self.per_replica = sharing.per_replica_nodes(self.nodes, self.writers, differing, agreeing)
        losses = [name for name, node in made.items() if source_lines.LOSS_ATTR in node.attr]
        self.forward_pass = nd.ancestors(made, losses, through_controls=False)

    @property
    def trained(self) -> list[str]:
        return sorted(name for name in self.trainable if self.writers.get(name))

    def of_kind(self, *ops: str) -> set[str]:
        return {name for name, node in self.nodes.items() if node.op in ops}

    def behind(self, names: Iterable[str]) -> set[str]:
        return nd.ancestors(self.nodes, names, through_controls=False)

    def behind_accumulators_too(self, names: Iterable[str]) -> set[str]:
        """Also follows the values that reach `names` by way of a variable that is no weight."""
        found = self.behind(names)
        reads = (self.nodes[x] for x in found if self.nodes[x].op == "ReadVariableOp")
        held = {self.source(read.input[0]).name for read in reads} - self.trainable
        return found | self.behind(x for name in held for x in self.writers.get(name, ()))

    def source(self, tensor: str) -> nd.Node:
        node = self._all[nd.producer(tensor)]
        return self.source(node.input[0]) if node.op in _PASSES_ON else node

    def number(self, tensor: str) -> float | None:
        """Returns the value of a constant scalar."""
        node = self.source(tensor)
        if node.op == "Cast":
            return self.number(node.input[0])
        if node.op in ("RealDiv", "Mul") and is_scalar(node):
            first, second = map(self.number, node.input[:2])
            return (
                None
                if not (first and second)
                else first * second ** (1 if node.op == "Mul" else -1)
            )
        if node.op != "Const" or node.attr["value"].tensor.tensor_shape.dim:
            return None
        dtype = nd.dtype(node, "dtype")
        is_real = dtype.is_floating or dtype.is_integer
        return float(tf.make_ndarray(node.attr["value"].tensor)) if is_real else None

    def origin(self, names: Iterable[str]) -> source_lines.Origin | None:
        return next(
            filter(None, (source_lines.origin_of_node(self.nodes[name]) for name in names)), None
        )


def is_scalar(node: nd.Node) -> bool:
    shapes = nd.attr(node, nd.SHAPES_ATTR).list.shape
    return bool(shapes) and not shapes[0].dim and not shapes[0].unknown_rank
