"""Puts a call of a small Python function in the place of an op, at any depth of a step."""

from collections.abc import Callable, Sequence

import tensorflow as tf

from estimator_kit.compat.check import source_lines
from estimator_kit.compat.tpu import hlo
from estimator_kit.tpu import library
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.step import Step

_ARGUMENT = "handed_down"


def call_instead(
    step: Step,
    node: nd.Node,
    function: Callable[..., tf.Tensor],
    specs: Sequence[tf.TensorSpec],
) -> None:
    """Overwrites a node with a call of `function`, traced for inputs of these specs.

    The op must have one output, by the name of "output".
    """
    with hlo.eagerly():
        traced = tf.function(function, autograph=False).get_concrete_function(*specs).function_def
    step.library.add(traced)
    dtypes = {"Tin": [spec.dtype for spec in specs], "Tout": step.library.output_dtypes(node)}
    call = nd.node("StatefulPartitionedCall", node.name, node.input, **dtypes)
    call.attr["f"].func.name = traced.signature.name
    for key in {source_lines.ATTR, nd.SHAPES_ATTR} & set(node.attr):
        call.attr[key].CopyFrom(node.attr[key])
    node.CopyFrom(call)
    step.library.forget_contents()


def pass_as_last_input(step: Step, variable: str, is_taker: Callable[[str], bool]) -> None:
    """Makes a variable the last input of each op that is a taker, through the calls on the way."""
    functions = step.library.functions
    owners = [(variable, list(step.nodes.values()))]
    owners += [(_ARGUMENT, list(x.node_def)) for x in step.library.used_by(step.nodes.values())]
    widened: set[str] = set()
    for handle, nodes in owners:
        for node in nodes:
            if is_taker(node.op) or step.library.calls(node, is_taker):
                nd.set_inputs(node, [*node.input, handle])
                is_loop = node.op.endswith("While")
                _declare_resource_input(node, is_loop)
                called = {node.op, *(x.name for x in library.function_attrs(node))}
                for name in (called & functions.keys()) - widened:
                    _widen(functions[name], returns=is_loop and name == node.attr["body"].func.name)
                    widened.add(name)


def _declare_resource_input(node: nd.Node, is_loop: bool) -> None:
    """Extends a caller's lists of types and shapes. For a loop, the input is an output too."""
    resource = tf.resource.as_datatype_enum
    if is_loop:
        node.attr["T"].list.type.append(resource)
        for key in ("output_shapes", nd.SHAPES_ATTR):
            if nd.attr(node, key).list.shape:
                node.attr[key].list.shape.add()
    elif "Tin" in node.attr:
        node.attr["Tin"].list.type.append(resource)


def _widen(function: hlo.FunctionDef, returns: bool) -> None:
    """Gives a function one more resource argument, which a loop's body also `returns`."""
    resource = tf.resource.as_datatype_enum
    function.signature.input_arg.add(name=_ARGUMENT, type=resource)
    function.attr.pop("_input_shapes", None)
    if returns:
        function.signature.output_arg.add(name=f"{_ARGUMENT}_again", type=resource)
        function.ret[f"{_ARGUMENT}_again"] = _ARGUMENT
