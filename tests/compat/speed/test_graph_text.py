"""The quick text of a graph, against protobuf's own."""

import numpy as np
import tensorflow.compat.v1 as tf
from google.protobuf import text_format

from estimator_kit.compat.speed import graph_text


def test_a_graphs_text_is_protobufs(graph):
    tf.add(np.arange(50_000).astype(np.uint8), np.ones(50_000, np.uint8), name="sum")
    assert graph_text.serialize(graph.as_graph_def()).decode() == text_format.MessageToString(
        graph.as_graph_def()
    )
