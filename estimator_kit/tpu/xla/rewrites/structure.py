"""What `loops` and `branches` share as they turn control flow v1 into While and If."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import tensorflow as tf

from estimator_kit.compat.check import source_lines
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.library import Library

Arguments = Mapping[str, tf.DType]

SPARSE_GRADIENT = (
    "The gradient of a gather within a v1 loop or branch has no fixed size. Gather from "
    "`table * 1` there, or turn control flow v2 on."
)

_numbers = itertools.count()
_USUAL_REASON = (
    "Its Switch and Merge ops do not amount to a loop or a branch. Use tf.cond and tf.while_loop, "
    "or turn control flow v2 on."
)


class Unstructured(Exception):
    """Switch and Merge ops that do not amount to a loop or a branch."""

    def __init__(self, node: nd.Node, reason: str | None = None) -> None:
        super().__init__(node.name)
        is_sparse = "/cond_grad/Merge_" in node.name  # A part of IndexedSlices.
        if reason is None:
            reason = SPARSE_GRADIENT if is_sparse else _USUAL_REASON
        self.node, self.reason = node, reason


def resources_last(arguments: Arguments) -> dict[str, tf.DType]:
    """Moves the resource arguments behind the others, which keep their order."""
    return dict(sorted(arguments.items(), key=lambda pair: pair[1] == tf.resource))


def add_function(
    library: Library,
    nodes: nd.Nodes,
    arguments: Arguments,
    outputs: Sequence[tuple[str, tf.DType]],
    effects: Iterable[str] = (),
) -> tf.compat.v1.AttrValue:
    """Adds a function of these nodes to the library, and returns an attribute that names it."""
    name = f"structured_{next(_numbers)}"
    library.add(library.define(name, nodes, arguments, outputs, effects))
    return tf.compat.v1.AttrValue(func={"name": name})


def describe(caller: nd.Node, specs: Sequence[tf.TensorSpec], like: nd.Node) -> None:
    """Gives a new While or If its output shapes, and the source line of the node `like`."""
    caller.attr["_xla_propagate_compile_time_consts"].b = True
    caller.attr[nd.SHAPES_ATTR].list.shape.extend(spec.shape.as_proto() for spec in specs)
    if source_lines.ATTR in like.attr:
        caller.attr[source_lines.ATTR].CopyFrom(like.attr[source_lines.ATTR])


def relay(node: nd.Node, tensor: str, controls: Iterable[str] = ()) -> nd.Node:
    """Returns a node in the place of a Switch, Merge or the like, which only passes `tensor` on."""
    dtype = nd.dtype(node)
    if node.op == "Switch":
        return nd.node("IdentityN", node.name, [tensor, tensor, *controls], T=[dtype, dtype])
    made = nd.node("Identity", node.name, [tensor, *controls], T=dtype)
    shapes = nd.attr(node, nd.SHAPES_ATTR).list.shape
    if shapes:
        made.attr[nd.SHAPES_ATTR].list.shape.append(shapes[0])
    return made
