"""Holds the rewritten graph, and extends it when the original grows."""

import tensorflow as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.host.rewrite import Rewritten


class Mirror:
    """The rewritten graph, with its ops by name."""

    def __init__(self) -> None:
        self.graph = tf.Graph()
        self._ops: dict[str, tf.Operation] = {}

    def op(self, name: str) -> tf.Operation:
        """Returns the rewritten graph's op of that name."""
        return self._ops[name]

    def tensor(self, name: str) -> tf.Tensor:
        """Returns the rewritten graph's tensor of that name, in which a `:0` is optional."""
        return self._ops[nd.producer(name)].outputs[nd.port(name)]

    def add_missing(self, rewritten: Rewritten) -> None:
        """Imports the new nodes. The old ones must stay, as the session's state hangs on them."""
        new = {name: node for name, node in rewritten.nodes.items() if name not in self._ops}
        if not new:
            return
        graph_def = tf.compat.v1.GraphDef(
            node=new.values(), library=rewritten.library, versions=rewritten.versions
        )
        outside = {
            each for node in new.values() for each in node.input if nd.producer(each) not in new
        }
        with self.graph.as_default():
            input_map = {reference: self._existing(reference) for reference in outside}
            ops = tf.import_graph_def(graph_def, input_map, return_elements=list(new), name="")
        self._ops.update(zip(new, ops, strict=True))

    def _existing(self, reference: str) -> tf.Tensor:
        """Returns the tensor that connects a new node to an input that was imported earlier."""
        if not nd.is_control(reference):
            return self.tensor(reference)
        # An input map takes only tensors, and the op may have none.
        with tf.control_dependencies([self.op(nd.producer(reference))]):
            return tf.constant(0, name="virtual/after")
