"""Tells whether the old side's TensorFlow knows every op of an export, without running it."""

from __future__ import annotations

import importlib
from typing import Any, Iterator


def of_this_runtime() -> dict[str, list[str]]:
    """Returns the name of each op that this process has, and the names of its attributes."""
    client = importlib.import_module("tensorflow.python.client.session").tf_session
    listed = importlib.import_module("tensorflow.core.framework.op_def_pb2").OpList()
    buffer = client.TF_GetAllOpList()
    listed.ParseFromString(client.TF_GetBuffer(buffer))
    client.TF_DeleteBuffer(buffer)
    return {op.name: [attribute.name for attribute in op.attr] for op in listed.op}


def nodes(graph_def: Any) -> Iterator[Any]:
    """Yields the nodes of a graph, and those of its functions."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def unknown_in(graph_def: Any, known: dict[str, list[str]]) -> set[str]:
    """Returns the ops of a graph that are not `known`, and such attributes as `Op.attribute`."""
    functions = {function.signature.name for function in graph_def.library.function}
    found: set[str] = set()
    for node in nodes(graph_def):
        if node.op in known:
            names = [x for x in node.attr if not x.startswith("_") and x not in known[node.op]]
            found.update(f"{node.op}.{name}" for name in names)
        elif node.op not in functions:
            found.add(node.op)
    return found
