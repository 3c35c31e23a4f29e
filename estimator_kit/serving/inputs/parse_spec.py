"""Reads from a signature's graph which features it parses out of serialized Examples."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.serving.signatures import Signature

_EXAMPLE_PARSERS = ("ParseExample", "ParseExampleV2", "ParseSingleExample")
_OTHER_PARSERS = (
    "ParseSequenceExample", "ParseSequenceExampleV2", "ParseSingleSequenceExample", "DecodeProtoV2",
)  # fmt: skip

_Nodes = Mapping[str, Any]
"""The NodeDefs of a graph or of a function, by name."""


class Feature(NamedTuple):
    """What a model expects of one feature of an Example."""

    dtype: tf.DType
    size: int | None = None
    """How many values it has, or None for any number."""
    is_required: bool = False


class Unreadable(UsageError):
    """A signature parses serialized records, and its graph does not tell how to write one."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The model takes serialized records, and they cannot be made from named values, as "
            f"{cause}. Give the records themselves, or choose a signature that takes tensors."
        )


def features_of(signature: Signature) -> dict[str, Feature]:
    """Returns the features by name, or none if the signature's input is not parsed as Examples.

    Raises:
        Unreadable: it parses another kind of record, or computes the features' names.
    """
    if [tensor.dtype for tensor in signature.inputs.values()] != [tf.string]:
        return {}
    features: dict[str, Feature] = {}
    for node, nodes in _nodes_that_run(signature):
        if node.op in _OTHER_PARSERS:
            raise Unreadable(f"it reads them with {node.op}, and not as plain Examples")
        if node.op in _EXAMPLE_PARSERS:
            for name, feature in _parsed_by(node, nodes):
                if name not in features or feature.is_required:
                    features[name] = feature
    return features


def _nodes_that_run(signature: Signature) -> Iterator[tuple[Any, _Nodes]]:
    """Yields each node between the inputs and the outputs, with the nodes around it."""
    graph = signature.session.graph.as_graph_def()
    nodes = {node.name: node for node in graph.node}
    functions = {function.signature.name: function for function in graph.library.function}

    def with_called(node: Any, around: _Nodes) -> Iterator[tuple[Any, _Nodes]]:
        yield node, around
        names = [x.name for value in node.attr.values() for x in (value.func, *value.list.func)]
        for name in [node.op, *names]:
            if name in functions:
                body = {each.name: each for each in functions.pop(name).node_def}
                for each in body.values():
                    yield from with_called(each, body)

    seen = {tensor.op.name for tensor in signature.inputs.values()}
    waiting = [tensor.op.name for tensor in signature.outputs.values()]
    while waiting:
        name = waiting.pop()
        if name not in seen:
            seen.add(name)
            waiting += map(_node_name, nodes[name].input)
            yield from with_called(nodes[name], nodes)


def _parsed_by(node: Any, nodes: _Nodes) -> Iterator[tuple[str, Feature]]:
    """Yields the features of one parsing op. The three ops keep their keys in different places."""
    dense_types, sparse_types = node.attr["Tdense"].list.type, node.attr["sparse_types"].list.type
    inputs = [name for name in node.input if not name.startswith("^")]
    defaults = inputs[len(inputs) - len(dense_types) :]
    if node.op == "ParseSingleExample":
        sparse = [key.decode() for key in node.attr["sparse_keys"].list.s]
        dense = [key.decode() for key in node.attr["dense_keys"].list.s]
    elif node.op == "ParseExample":
        keys = _keys(inputs[2 : 2 + len(sparse_types) + len(dense_types)], nodes)
        sparse, dense = keys[: len(sparse_types)], keys[len(sparse_types) :]
    else:
        sparse, dense = _keys([inputs[2], inputs[4]], nodes), _keys([inputs[3]], nodes)
        sparse_types = [*sparse_types, *node.attr["ragged_value_types"].list.type]

    for name, dtype in zip(sparse, sparse_types, strict=True):
        yield name, Feature(tf.as_dtype(dtype))
    shapes = node.attr["dense_shapes"].list.shape
    for name, dtype, shape, default in zip(dense, dense_types, shapes, defaults, strict=True):
        size, value = tf.TensorShape(shape).num_elements(), _constant(default, nodes)
        has_no_default = value is not None and value.size == 0
        yield name, Feature(tf.as_dtype(dtype), size, bool(size) and has_no_default)


def _keys(inputs: Iterable[str], nodes: _Nodes) -> list[str]:
    keys = []
    for name in inputs:
        value = _constant(name, nodes)
        if value is None:
            raise Unreadable("its graph does not state the names of the features")
        keys += [key.decode() for key in value.flat]
    return keys


def _constant(tensor_name: str, nodes: _Nodes) -> Any:
    """Returns a tensor's value as an array, or None if it is no constant."""
    node = nodes.get(_node_name(tensor_name))
    if node is None or node.op != "Const":
        return None
    return tf.make_ndarray(node.attr["value"].tensor)


def _node_name(tensor_name: str) -> str:
    return tensor_name.removeprefix("^").partition(":")[0]
