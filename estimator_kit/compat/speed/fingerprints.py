"""Tells whether two graphs are the same but for the arrays that their input starts from."""

import collections
import hashlib
from typing import Any, NamedTuple

import tensorflow as tf

_FROM_ARRAYS = ("TensorSliceDataset", "TensorDataset")


class Fingerprint(NamedTuple):
    """What a graph has in common with its equals, and what it has not."""

    digest: bytes
    collections: dict[str, list[str]]
    arrays: dict[str, Any]
    """The values of the constants that only an input pipeline reads, by the tensor's name."""


def of_graph(graph: tf.Graph) -> Fingerprint:
    """Returns the graph's fingerprint."""
    graph_def, arrays = graph.as_graph_def(), {}
    names = {each.op.name for each in _arrays_of_pipelines(graph)}
    for node in graph_def.node:
        if node.name in names:
            arrays[f"{node.name}:0"] = tf.make_ndarray(node.attr["value"].tensor)
            del node.attr["value"]
    digests = _Digests(graph_def.library)
    digests.normalize(graph_def.node)
    graph_def.ClearField("library")
    return Fingerprint(_digest(graph_def), _collections(graph), arrays)


def _collections(graph: tf.Graph) -> dict[str, list[str]]:
    """Returns the names in each collection, which say what a session starts and restores."""
    return {
        key: [getattr(each, "name", "") for each in graph.get_collection(key)]
        for key in graph.get_all_collection_keys()
    }


def _arrays_of_pipelines(graph: tf.Graph) -> list[tf.Tensor]:
    sources = [x for op in graph.get_operations() if op.type in _FROM_ARRAYS for x in op.inputs]
    return [
        each
        for each in sources
        if each.op.type == "Const" and all(op.type in _FROM_ARRAYS for op in each.consumers())
    ]


class _Digests:
    """Replaces the names that TensorFlow numbers across the whole process."""

    def __init__(self, library: Any) -> None:
        self._functions = {each.signature.name: each for each in library.function}
        self._digests: dict[str, str] = {}
        self._tables: dict[bytes, int] = collections.defaultdict(lambda: len(self._tables))

    def normalize(self, nodes: Any) -> None:
        """Names each function after its content, and each table after its place."""
        for node in nodes:
            if node.op in self._functions:
                node.op = self._of_function(node.op)
            if "Dataset" in node.op:
                node.attr.pop("metadata", None)
            if "HashTable" in node.op and node.attr["shared_name"].s:
                node.attr["shared_name"].s = b"%d" % self._tables[node.attr["shared_name"].s]
            if not (self._functions and any(x in node.op for x in _CALLERS)):
                continue
            for value in node.attr.values():
                for function in (value.func, *value.list.func):
                    if function.name in self._functions:
                        function.name = self._of_function(function.name)

    def _of_function(self, name: str) -> str:
        if name not in self._digests:
            function = self._functions[name]
            function.signature.name = ""
            self.normalize(function.node_def)
            self._digests[name] = _digest(function).hex()
        return self._digests[name]


_CALLERS = ("Dataset", "Call", "If", "While", "Case", "Iterator", "Defun", "Gradient", "Function")
"""Words in the types of ops that call functions. Another such op only makes graphs look unequal."""


def _digest(message: Any) -> bytes:
    return hashlib.sha256(message.SerializeToString(deterministic=True)).digest()
