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
    """Returns what `text_format.MessageToString` would."""
    graph_def = copy.copy(graph_def)
    mark, contents = secrets.token_hex(16).encode(), []
    for node in graph_def.node:
        if (
            node.op == "Const"
            and len(data := node.attr["value"].tensor.tensor_content) > _LARGE_BYTES
        ):
            node.attr["value"].tensor.tensor_content = mark
            contents.append(
                _ESCAPES[np.frombuffer(data, np.uint8)].tobytes().translate(None, b"\0")
            )
    first, *rest = text_format.MessageToString(graph_def).encode().split(mark)
    return b"".join([first, *(x for pair in zip(contents, rest, strict=True) for x in pair)])
