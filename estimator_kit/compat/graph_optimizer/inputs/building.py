"""Copies ops, and opens and defines the functions that a pipeline's stages call."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.eager.polymorphic_function import atomic_function
from tensorflow.python.framework import func_graph, function_def_to_graph, ops

_v1 = tf.compat.v1


def copy_op(op: tf.Operation, inputs: Sequence[tf.Tensor], **changes: Any) -> list[tf.Tensor]:
    """Builds the same op on other inputs in the default graph, and returns its outputs.

    `changes` are attributes, each as an integer or an `AttrValue`.
    """
    attributes = {name: x for name, x in op.node_def.attr.items() if not name.startswith("_")}
    for name, value in changes.items():
        attributes[name] = _v1.AttrValue(i=value) if isinstance(value, int) else value
    graph = _v1.get_default_graph()
    return list(graph._create_op_internal(op.type, list(inputs), attrs=attributes).outputs)


def element_of(stage: tf.Operation) -> dict[str, Any]:
    """Returns the types and shapes of a stage's elements, as the arguments of a dataset op."""
    return {
        "output_types": stage.get_attr("output_types"),
        "output_shapes": [tf.TensorShape(each) for each in stage.get_attr("output_shapes")],
    }


def element_attributes(specs: Sequence[tf.TensorSpec]) -> dict[str, Any]:
    """Returns the attributes that give a stage such elements, as changes for `copy_op`."""
    types, shapes = _v1.AttrValue(), _v1.AttrValue()
    types.list.type.extend(each.dtype.as_datatype_enum for each in specs)
    shapes.list.shape.extend(each.shape.as_proto() for each in specs)
    return {"output_types": types, "output_shapes": shapes}


def definition(op: tf.Operation, attribute: str) -> Any:
    """Returns the `FunctionDef` of the function that an op names in an attribute."""
    return _outermost(op.graph)._get_function(op.get_attr(attribute).name).cached_definition


def body(op: tf.Operation, attribute: str) -> Any:
    """Returns a new `FuncGraph` with the ops of the function that an op names in an attribute."""
    with _outermost(op.graph).as_default():
        return function_def_to_graph.function_def_to_graph(definition(op, attribute))


def trace(build: Callable[..., Sequence[tf.Tensor]], specs: Sequence[tf.TensorSpec]) -> Any:
    """Returns a `FuncGraph` with the ops that `build` makes for such arguments."""
    graph = func_graph.FuncGraph(build.__name__)
    with graph.as_default():
        arguments = [_v1.placeholder(each.dtype, each.shape) for each in specs]
        graph.inputs = list(arguments)  # What the ops take from outside is appended.
        graph.outputs = [graph.capture(each) for each in build(*arguments)]
    return graph


def define(graph: Any) -> str:
    """Adds a `FuncGraph` to the library of the graph around it, and returns its name there."""
    outermost = _outermost(graph)
    name = f"{graph.name}_optimized_{ops.uid()}"
    # With this mark, the session leaves optimizing the function to tf.data.
    marks = {"_tf_data_function": _v1.AttrValue(b=True)}
    outermost._add_function_recursive(atomic_function.from_func_graph(name, graph, marks))
    return name


def _outermost(graph: tf.Graph) -> tf.Graph:
    while graph.building_function:
        graph = graph.outer_graph
    return graph
