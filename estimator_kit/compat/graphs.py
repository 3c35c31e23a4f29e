"""Helpers for reading and rewriting graphs, built on TensorFlow's private names."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from estimator_kit.compat.patches import Patch, Scope

_CONTROL_FLOW = Patch(
    "python.ops.control_flow_util:ENABLE_CONTROL_FLOW_V2",
    Scope.DRIVER,
    "For a reusable export: TensorFlow cannot differentiate a function through a v1 loop",
)


def control_flow_v2() -> AbstractContextManager[None]:
    """Returns a context in which loops and branches are built as functions."""
    return _CONTROL_FLOW.replaced(True)


def op_def(op_type: str) -> Any:
    """Returns the signature of a built-in op, or None if `op_type` names a function."""
    return op_def_registry.get(op_type)


def ops_behind(targets: list[tf.Operation], through_controls: bool = True) -> list[tf.Operation]:
    """Returns the targets and all that they need, in the order of creation: inputs come first."""
    needed, pending = set(targets), list(targets)
    while pending:
        op = pending.pop()
        controls = op.control_inputs if through_controls else []
        sources = {*(tensor.op for tensor in op.inputs), *controls} - needed
        needed |= sources
        pending += sources
    return sorted(needed, key=lambda op: op._id)


def op_of(element: tf.Tensor | tf.Operation) -> tf.Operation:
    """Returns the op itself, or the one that makes the tensor."""
    return element if isinstance(element, tf.Operation) else element.op


def sources(op: tf.Operation) -> list[tf.Operation]:
    """Returns the ops that `op` reads from or waits for."""
    return [*(tensor.op for tensor in op.inputs), *op.control_inputs]


def ops_until(
    targets: Iterable[tf.Operation], is_end: Callable[[tf.Operation], bool]
) -> list[tf.Operation]:
    """Returns the targets and what they need, but neither an end nor what only the ends need."""
    found: dict[tf.Operation, None] = {}
    pending = list(targets)
    while pending:
        op = pending.pop()
        if op not in found and not is_end(op):
            found[op] = None
            pending += sources(op)
    return list(found)


def nodes_within(ops: Iterable[tf.Operation]) -> list[Any]:
    """Returns the `NodeDef`s of all functions that the ops call, however deeply."""
    nodes = []
    for op in ops:
        signature = op_def(op.type)
        if signature is not None and not any("func" in each.type for each in signature.attr):
            continue  # Its `NodeDef` may be a large constant, which is slow to copy.
        nodes += _nodes_called_by(op)
    return nodes


def _nodes_called_by(op: tf.Operation) -> list[Any]:
    nodes = []
    seen: set[str] = set()
    pending = _functions_of(op.node_def)
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        function = op.graph._get_function(name)
        if function is not None:
            with op.graph.as_default():  # In eager mode, this would register an imported function.
                definition = function.cached_definition
            for node in definition.node_def:
                nodes.append(node)
                pending += _functions_of(node)
    return nodes


def types_within(ops: list[tf.Operation]) -> set[str]:
    """Returns the types of the ops, and of those in the functions that they call."""
    return {op.type for op in ops} | {node.op for node in nodes_within(ops)}


def _functions_of(node: Any) -> list[str]:
    """Returns the names of the functions that a node calls, as its type or in its attributes."""
    names = [node.op] if op_def(node.op) is None else []
    for value in node.attr.values():
        names += [each.name for each in (value.func, *value.list.func) if each.name]
    return names


class PlainErrorSession(tf.compat.v1.Session):
    """A session whose errors keep the runtime's message, with its `{{node NAME}}` tags.

    A stock session replaces them with the lines that made the node, which for a rewritten graph
    are ours rather than the user's.
    """

    def _do_call(self, fn: Any, *args: Any) -> Any:
        return fn(*args)
