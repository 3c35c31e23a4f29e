"""Turns graph code into a function that holds only what its results need."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.driver import saved_models
from estimator_kit.contract.errors import NotExportable


def traced(body: Callable[[Any], Any], specs: Any) -> Any:
    """Returns `body` as a concrete function of `specs`, with only the ops that its results need.

    Tracing `body` itself would also keep Keras's trial runs.
    """
    inputs = tf.nest.map_structure(lambda x: tf.compat.v1.placeholder(x.dtype, x.shape), specs)
    outputs = body(inputs)
    ops = graphs.ops_behind([each.op for each in tf.nest.flatten(outputs)])
    if any(map(saved_models.has_variable_in_nested_loop, ops)):
        raise NotExportable(
            "The model has a loop within a loop, as an RNN for a fixed batch size does, and "
            "TensorFlow would not fine-tune it. Let it take any batch, or use "
            "--export-format=serving."
        )

    def copy(values: Any) -> Any:
        pairs = zip(tf.nest.flatten(inputs), tf.nest.flatten(values), strict=True)
        tensors = saved_models.copied_into_function(ops, {old.name: new for old, new in pairs})
        return tf.nest.map_structure(lambda x: tensors[x.name], outputs)

    # A custom gradient, such as JAX's, holds on to the tensors that it was made from.
    is_bound = any(map(_has_custom_gradient, ops))
    return tf.function(body if is_bound else copy, autograph=False).get_concrete_function(specs)


def _has_custom_gradient(op: tf.Operation) -> bool:
    return op.type == "IdentityN" and "_gradient_op_type" in op.node_def.attr
