"""What rewriting a graph needs and TensorFlow does not make public."""

from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from estimator_kit.compat.patches import Patch, Scope

_CONTROL_FLOW = Patch(
    "python.ops.control_flow_util:ENABLE_CONTROL_FLOW_V2",
    Scope.DRIVER,
    "For a reusable export: TensorFlow cannot differentiate a function through a v1 loop",
)


def control_flow_v2() -> Any:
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


class PlainErrorSession(tf.compat.v1.Session):
    """A session whose errors keep the runtime's message, with its `{{node NAME}}` tags.

    A stock session replaces them with the lines that made the node, which for a rewritten graph
    are ours rather than the user's.
    """

    def _do_call(self, fn: Any, *args: Any) -> Any:
        return fn(*args)
