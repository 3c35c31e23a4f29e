"""Finds an expression in a graph, and builds ops that have no Python function."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs

Pattern = str | tuple[Any, ...]
"""A name, which stands for any tensor, or a tuple of an op's type and the patterns of its inputs.

The type may offer a choice, as `Add|AddV2`. Inputs that the tuple leaves out may be anything. A
name that occurs twice must stand for the same tensor.
"""


@dataclasses.dataclass
class Match:
    """The tensors that a pattern's names stand for, and the ops that its types have found."""

    tensors: dict[str, tf.Tensor] = dataclasses.field(default_factory=dict)
    ops: list[tf.Operation] = dataclasses.field(default_factory=list)

    def __getitem__(self, name: str) -> tf.Tensor:
        return self.tensors[name]


def match(element: tf.Tensor | tf.Operation, pattern: Pattern) -> Match | None:
    """Returns how a tensor or an op fits the pattern, or None if it does not."""
    found = Match()
    return found if _fits(element, pattern, found) else None


def _fits(element: Any, pattern: Pattern, found: Match) -> bool:
    if isinstance(pattern, str):
        return found.tensors.setdefault(pattern, element) is element
    op = element if isinstance(element, tf.Operation) else element.op
    types, *inputs = pattern
    if op.type not in types.split("|") or len(inputs) > len(op.inputs):
        return False
    found.ops.append(op)
    return all(_fits(each, part, found) for each, part in zip(op.inputs, inputs, strict=False))


def origin(tensor: tf.Tensor) -> tf.Tensor:
    """Returns the tensor that any number of `Identity` ops have passed on."""
    while tensor.op.type == "Identity":
        tensor = tensor.op.inputs[0]
    return tensor


def are_equal(first: tf.Tensor, second: tf.Tensor) -> bool:
    """Returns whether two tensors are one, or the results of equal ops on equal inputs."""
    if first is second:
        return True
    one, other = first.op, second.op
    signature = graphs.op_def(one.type)
    return (
        (one.type, first.value_index) == (other.type, second.value_index)
        and bool(signature and not signature.is_stateful and "Placeholder" not in one.type)
        and set(one.control_inputs) == set(other.control_inputs)
        and len(one.inputs) == len(other.inputs)
        and attributes(one) == attributes(other)
        and all(map(are_equal, one.inputs, other.inputs))
    )


def constant(tensor: tf.Tensor) -> Any:
    """Returns the value of a constant, or None for any other tensor."""
    source = origin(tensor)
    return tf.get_static_value(source) if source.op.type == "Const" else None


def size(tensor: tf.Tensor, axis: int) -> int | None:
    """Returns a size that the tensor's shape states. Indexing gives no number under `--tf1`."""
    sizes = tensor.shape.as_list() if tensor.shape.rank else []
    return sizes[axis] if -len(sizes) <= axis < len(sizes) else None


def attributes(op: tf.Operation) -> dict[str, Any]:
    """Returns the op's attributes, without the notes that TensorFlow has added to it."""
    return {name: x for name, x in op.node_def.attr.items() if not name.startswith("_")}


def build(op_type: str, inputs: Sequence[tf.Tensor], attrs: dict[str, Any]) -> list[tf.Tensor]:
    """Adds an op of any type to the default graph, and returns its outputs."""
    graph = tf.compat.v1.get_default_graph()
    name = op_type.lstrip("_")
    return graph._create_op_internal(op_type, list(inputs), attrs=attrs, name=name).outputs
