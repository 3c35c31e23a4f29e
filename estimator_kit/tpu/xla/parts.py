"""Takes a TPU graph apart for XLA. `pjrt://` and `check` both do, and so refuse the same."""

from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu import inference, inline
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.embeddings.rewrite import Embeddings
from estimator_kit.tpu.host import rewrite
from estimator_kit.tpu.library import Library
from estimator_kit.tpu.program import TpuProgram
from estimator_kit.tpu.xla import step as steps


class Parts(NamedTuple):
    """A graph split into the host's nodes and at most one program, with its TPU embeddings."""

    graph_def: Any
    host: nd.Nodes
    program: TpuProgram | None
    embeddings: Embeddings

    def step(self) -> steps.Step:
        """Cuts the step out of the program. Call it once, as it changes the program's nodes."""
        assert self.program
        return steps.cut(self.program, self.host, Library(self.graph_def.library))


def split_graph(graph: tf.Graph) -> Parts:
    """Returns the parts of a copy of the graph. Raises UsageError if it has several programs."""
    graph_def = graph.as_graph_def(add_shapes=True)
    inference.call_on_the_host(graph_def)
    host, programs = rewrite.split(inline.flatten_around_feeds(graph_def))
    if len(programs) > 1:
        raise UsageError("pjrt:// runs one TPU program in a graph, not several. Use virtual://N.")
    return Parts(graph_def, host, next(iter(programs), None), Embeddings(host, programs))
