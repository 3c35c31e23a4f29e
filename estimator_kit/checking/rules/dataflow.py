"""Traces values through a training step whose functions have all been inlined."""

from collections.abc import Iterable

import tensorflow as tf

from estimator_kit.compat.check import source_lines
from estimator_kit.contract import op_types
from estimator_kit.tpu import inline, program, sharing
from estimator_kit.tpu import nodes as nd

_PASSES_ON = ("Identity", "Enter", "Switch")


class Dataflow:
    """A training step's nodes, with the ops that write each variable and what feeds them.

    `feeds_all_alike` says that every replica is sent the same batch.
    """

    def __init__(self, graph: tf.Graph, feeds_all_alike: bool) -> None:
        self._all = inline.flatten_whole_program(graph.as_graph_def(add_shapes=True))
        host, (launched,) = program.split(self._all)
        self.nodes = launched.nodes
        self.trainable = {each.op.name for each in graph.get_collection("trainable_variables")}
        on_tpu = {name: node for name, node in self._all.items() if name not in host}
        handles = [name for name, node in host.items() if node.op == "VarHandleOp"]
        self.writers = sharing.find_writers(self.nodes, handles)
        """For each variable, the ops of the step that change it."""
        self.unrun_writers: dict[str, list[nd.Node]] = {}
        """For each variable, the writes that the model_fn built and the step never runs."""
        for variable, names in sharing.find_writers(on_tpu, handles).items():
            unrun = [on_tpu[name] for name in names if name not in self.nodes]
            self.unrun_writers[variable] = [
                x for x in unrun if x.op.startswith(op_types.WRITE_PREFIXES)
            ]
        differing = {name for name, node in host.items() if node.op == "TPUReplicatedInput"}
        differing |= self.of_kind(*op_types.REPLICA_DEPENDENT)
        agreeing = sharing.sums_over_all(self.nodes)
        if feeds_all_alike:
            agreeing |= self.of_kind("InfeedDequeueTuple")
        self.per_replica = sharing.per_replica_nodes(self.nodes, self.writers, differing, agreeing)
        """The nodes whose values may differ from one replica to another."""
        losses = [name for name, node in on_tpu.items() if source_lines.LOSS_ATTR in node.attr]
        self.forward_pass = nd.ancestors(on_tpu, losses, through_controls=False)

    @property
    def trained(self) -> list[str]:
        """The names of the trainable variables that the step changes."""
        return sorted(name for name in self.trainable if self.writers.get(name))

    def of_kind(self, *ops: str) -> set[str]:
        """Returns the names of the step's nodes that have one of these op types."""
        return {name for name, node in self.nodes.items() if node.op in ops}

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """Returns `names` and the nodes that they are computed from, by data edges only."""
        return nd.ancestors(self.nodes, names, through_controls=False)

    def ancestors_through_accumulators(self, names: Iterable[str]) -> set[str]:
        """Returns the ancestors, and those of the values written to variables that they read.

        Trainable variables are not followed, which leaves such as the accumulators of gradients.
        """
        found = self.ancestors(names)
        reads = (self.nodes[x] for x in found if self.nodes[x].op == "ReadVariableOp")
        held = {self.source(read.input[0]).name for read in reads} - self.trainable
        return found | self.ancestors(x for name in held for x in self.writers.get(name, ()))

    def source(self, tensor: str) -> nd.Node:
        """Returns the node that computes a tensor, skipping ops that only pass it on."""
        node = self._all[nd.producer(tensor)]
        return self.source(node.input[0]) if node.op in _PASSES_ON else node

    def number(self, tensor: str) -> float | None:
        """Returns the value of a constant scalar, or None for any other tensor."""
        node = self.source(tensor)
        if node.op == "Cast":
            return self.number(node.input[0])
        if node.op in ("RealDiv", "Mul") and is_scalar(node):
            first, second = map(self.number, node.input[:2])
            if not (first and second):
                return None
            return first * second if node.op == "Mul" else first * (1 / second)
        if node.op != "Const" or node.attr["value"].tensor.tensor_shape.dim:
            return None
        dtype = nd.dtype(node, "dtype")
        is_real = dtype.is_floating or dtype.is_integer
        return float(tf.make_ndarray(node.attr["value"].tensor)) if is_real else None

    def origin(self, names: Iterable[str]) -> source_lines.Origin | None:
        """Returns the user's line for the first of these nodes that has one."""
        for name in names:
            if origin := source_lines.origin_of_node(self.nodes[name]):
                return origin
        return None


def is_scalar(node: nd.Node) -> bool:
    """Returns whether a node's first output is known to have rank 0."""
    shapes = nd.attr(node, nd.SHAPES_ATTR).list.shape
    return bool(shapes) and not shapes[0].dim and not shapes[0].unknown_rank
