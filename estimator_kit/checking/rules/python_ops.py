"""Finds Python code that a remote TPU's worker would have to run."""

from collections.abc import Iterator

import tensorflow as tf

from estimator_kit.checking.report import Finding
from estimator_kit.compat.check import source_lines
from estimator_kit.tpu.library import Library
from estimator_kit.tpu.program import CLUSTER_ATTR
from estimator_kit.tpu.xla.step import OUTSIDE_COMPILATION


def find(graph: tf.Graph, tpu: str) -> Iterator[Finding]:
    """Yields a finding for each py_func that is placed on the TPU's worker.

    The input, the host_call, the metric_fn and outside compilation all run there.
    """
    graph_def = graph.as_graph_def()
    hosted = [x for x in graph_def.node if CLUSTER_ATTR not in x.attr and "tpu_worker" in x.device]
    called = [x for each in Library(graph_def.library).used_by(hosted) for x in each.node_def]
    bodies = [graph_def.node, *(each.node_def for each in graph_def.library.function)]
    outside = [node for body in bodies for node in body if OUTSIDE_COMPILATION in node.attr]
    for node in (*hosted, *called, *outside):
        if "PyFunc" in node.op:
            yield Finding(
                "remote-python",
                f"The worker of {tpu} would have to call this machine's Python, as for py_func or "
                "from_generator, and it cannot.",
                "Use TensorFlow's own ops, or write the examples to TFRecord files first. With a "
                "TPU VM's own chips (local, pjrt://tpu), Python works.",
                source_lines.origin_of_node(node),
            )
