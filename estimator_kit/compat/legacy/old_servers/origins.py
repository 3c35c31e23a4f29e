"""Finds the line of the user's code that made a node of a stored graph."""

import re
from typing import Any

import tensorflow as tf

_FRAMEWORK = re.compile(
    r"[/\\](tensorflow|tensorflow_core|tensorflow_estimator|tf_keras|keras|estimator_kit)[/\\]"
    r"(python|src|compat|contrib)[/\\]|__autograph_generated|^<"
)


def line_that_made(graph: tf.Graph, node: str, function: str | None) -> str | None:
    """Returns `file:line` for a node of the graph or of one of its functions, if it is known."""
    node = node.partition("/old_form/")[0]
    frames = _frames_in_function(graph, node, function) if function else _frames(graph, node)
    own = [f"{file}:{line}" for file, line in frames if not _FRAMEWORK.search(file)]
    return own[-1] if own else None


def _frames(graph: tf.Graph, node: str) -> list[tuple[str, int]]:
    try:
        op = graph.get_operation_by_name(node)
    except KeyError:
        return []
    return [(frame.filename, frame.lineno) for frame in op.traceback or []]


def _frames_in_function(graph: tf.Graph, node: str, name: str) -> list[tuple[str, int]]:
    """Returns the node's stack, outermost frame first."""
    info: Any = getattr(graph._get_function(name), "graph_debug_info", None)
    if info is None:
        return []
    for key, trace_id in info.name_to_trace_id.items():
        if key.partition("@")[0] == node:
            frames = [info.frames_by_id[each] for each in info.traces_by_id[trace_id].frame_id]
            return [(info.files[frame.file_index], frame.line) for frame in frames]
    return []
