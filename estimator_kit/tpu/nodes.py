"""Helpers for a graph held as a dict of NodeDefs.

An input reads `name` or `name:1` for data, and `^name` for a control dependency.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

Node: TypeAlias = Any
Nodes: TypeAlias = dict[str, Node]

SHAPES_ATTR = "_output_shapes"

_AttrValue = tf.compat.v1.AttrValue


def producer(reference: str) -> str:
    """Returns the name of the node behind a data or control input."""
    return reference.lstrip("^").partition(":")[0]


def port(tensor: str) -> int:
    """Returns which of its node's outputs a tensor is."""
    return int(tensor.partition(":")[2] or 0)


def output(name: str, index: int) -> str:
    """Returns the name of a node's output, without a `:0`."""
    return f"{name}:{index}" if index else name


def after(reference: str) -> str:
    """Returns the control input that waits for whatever makes `reference`."""
    return f"^{producer(reference)}"


def is_control(reference: str) -> bool:
    """Returns whether an input only orders two nodes, and carries no data."""
    return reference.startswith("^")


def data_inputs(node: Node) -> list[str]:
    """Returns the tensors that a node reads, in order."""
    return [reference for reference in node.input if not is_control(reference)]


def control_inputs(node: Node) -> list[str]:
    """Returns the inputs that a node only waits for, each with its `^`."""
    return [reference for reference in node.input if is_control(reference)]


def set_inputs(node: Node, inputs: Iterable[str]) -> None:
    """Sets the inputs in the order that TensorFlow demands: data, then distinct controls."""
    references = list(inputs)
    controls = dict.fromkeys(filter(is_control, references))
    node.input[:] = [*(each for each in references if not is_control(each)), *controls]


def attr(node: Node, name: str) -> Any:
    """Reads an attribute without creating it, as indexing a proto map would."""
    return node.attr[name] if name in node.attr else _AttrValue()


def dtype(node: Node, name: str = "T") -> tf.DType:
    """Returns the type that an attribute holds."""
    return tf.as_dtype(node.attr[name].type)


def dtypes(node: Node, name: str) -> list[tf.DType]:
    """Returns the types that a list attribute holds, or none if it is missing."""
    return [tf.as_dtype(each) for each in attr(node, name).list.type]


def output_specs(node: Node, dtypes: list[tf.DType]) -> list[tf.TensorSpec]:
    """Pairs the given types of a node's outputs with their shapes.

    Shapes are known only in a GraphDef that was made with them.
    """
    shapes = attr(node, SHAPES_ATTR).list.shape or [None] * len(dtypes)
    return [tf.TensorSpec(shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True)]


def first_spec(node: Node, dtype: tf.DType) -> tf.TensorSpec:
    """Returns the spec of a node's first output, whose shape may be unknown."""
    return tf.TensorSpec(next(iter(attr(node, SHAPES_ATTR).list.shape), None), dtype)


def copy(node: Node, name: str) -> Node:
    """Returns a deep copy of a node, under the given name."""
    duplicate = tf.compat.v1.NodeDef()
    duplicate.CopyFrom(node)
    duplicate.name = name
    return duplicate


def node(op: str, name: str, inputs: Iterable[str] = (), **attrs: Any) -> Node:
    """Makes a NodeDef. Its attributes may be plain Python values, types or shapes."""
    made = tf.compat.v1.NodeDef(
        name=name, op=op, attr={key: _attr_value(value) for key, value in attrs.items()}
    )
    set_inputs(made, inputs)
    return made


def constant(name: str, value: Any, inputs: Iterable[str] = ()) -> Node:
    """Makes a Const node. Its `inputs` are control inputs."""
    proto = tf.make_tensor_proto(value)
    return node(
        "Const", name, inputs, dtype=tf.as_dtype(proto.dtype), value=_AttrValue(tensor=proto)
    )


def add(nodes: Nodes, op: str, name: str, inputs: Iterable[str] = (), **attrs: Any) -> str:
    """Adds a node, in place of any other of that name, and returns the name."""
    nodes[name] = node(op, name, inputs, **attrs)
    return name


def add_constant(nodes: Nodes, name: str, value: Any, beside: str | None = None) -> str:
    """Adds a constant to the loop and branch that the tensor `beside` is in."""
    nodes[name] = constant(name, value, [after(beside)] if beside else [])
    return name


def add_traced(
    nodes: Nodes,
    scope: str,
    function: Callable[..., Any],
    inputs: Sequence[tuple[str, tf.DType]],
    controls: Sequence[str] = (),
) -> list[str]:
    """Adds the ops that `function` makes of the inputs, after the controls. It must not branch.

    Returns its tensors, and its ops as control inputs.
    """
    with tf.Graph().as_default() as graph:
        arguments = [tf.compat.v1.placeholder(dtype) for _, dtype in inputs]
        results = tf.nest.flatten(function(*arguments))
    given = {x.op.name: tensor for x, (tensor, _) in zip(arguments, inputs, strict=True)}
    # This puts the ops without inputs into the right loop and branch.
    start = add(nodes, "NoOp", f"{scope}/start", [*map(after, given.values()), *controls])

    def renamed(reference: str) -> str:
        source = producer(reference)
        name = given.get(source) or output(f"{scope}/{source}", port(reference))
        return after(name) if is_control(reference) else name

    for made in graph.as_graph_def().node:
        if made.name not in given:
            made.name = f"{scope}/{made.name}"
            made.attr.pop("_class", None)
            set_inputs(made, list(map(renamed, made.input)) or [after(start)])
            nodes[made.name] = made
    return [renamed(x.name if tf.is_tensor(x) else after(x.name)) for x in results]


def ancestors(nodes: Nodes, roots: Iterable[str], through_controls: bool = True) -> set[str]:
    """Returns the roots and all that they depend on, going no further than `nodes` reaches."""
    found: set[str] = set()
    pending = [producer(root) for root in roots]
    while pending:
        name = pending.pop()
        if name in nodes and name not in found:
            found.add(name)
            node = nodes[name]
            pending.extend(map(producer, node.input if through_controls else data_inputs(node)))
    return found


def _attr_value(value: Any) -> Any:
    match value:
        case _AttrValue():
            return value
        case bool():
            return _AttrValue(b=value)
        case int():
            return _AttrValue(i=value)
        case str():
            return _AttrValue(s=value.encode())
        case tf.DType():
            return _AttrValue(type=value.as_datatype_enum)
        case tf.TensorShape():
            return _AttrValue(shape=value.as_proto())
        case [tf.TensorShape(), *_]:
            return _AttrValue(list={"shape": [each.as_proto() for each in value]})
        case _:
            return _AttrValue(list={"type": [each.as_datatype_enum for each in value]})
