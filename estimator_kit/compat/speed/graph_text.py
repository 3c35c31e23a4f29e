"""Turns a graph into the text of `graph.pbtxt`, quickly even if it holds a data set."""

import copy
import secrets
from typing import Any

import numpy as np
from google.protobuf import text_encoding, text_format

_LARGE_BYTES = 1 << 14
# Each byte's escape, filled up with zeros. protobuf looks them up one at a time.
_ESCAPES = np.array([text_encoding.CEscape(bytes([x]), False) for x in range(256)], "S4")


def serialize(graph_def: Any) -> bytes:
    """Returns the text that `text_format.MessageToString` would, encoded.

    protobuf prints the graph with a mark in place of each large constant, which NumPy escapes.
    """
    graph_def = copy.copy(graph_def)
    mark = secrets.token_hex(16).encode()
    contents = []
    for node in graph_def.node:
        if node.op != "Const":
            continue
        tensor = node.attr["value"].tensor
        data = tensor.tensor_content
        if len(data) > _LARGE_BYTES:
            tensor.tensor_content = mark
            escaped = _ESCAPES[np.frombuffer(data, np.uint8)].tobytes()
            contents.append(escaped.translate(None, b"\0"))
    first, *rest = text_format.MessageToString(graph_def).encode().split(mark)
    pieces = [first]
    for content, text in zip(contents, rest, strict=True):
        pieces += [content, text]
    return b"".join(pieces)
