"""Turns the function of a `map` over single examples into one over a batch of them.

`tf.vectorized_map` does not serve: it is slow to build, has no rule for splitting strings or for
tables, and does not promise the same bits.
"""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat import graphs
from estimator_kit.compat.graph_optimizer import patterns
from estimator_kit.compat.graph_optimizer.inputs import batched_ops, building
from estimator_kit.compat.graph_optimizer.inputs.batched_ops import Rows, Shared, Value, require

TABLE_READS = ("LookupTableFindV2", "LookupTableSizeV2")


class ExampleFunction:
    """The function that a map stage applies to each example.

    Raises:
        Unsupported: if it has state, or its arguments could not be put into a batch.
    """

    def __init__(self, stage: tf.Operation) -> None:
        self.stage = stage
        self.captured = list(stage.inputs)[1 : 1 + len(stage.get_attr("Targuments"))]
        tables = [each.op.type for each in self.captured if each.dtype == tf.resource]
        require(all(each == "HashTableV2" for each in tables))
        nodes = building.definition(stage, "f").node_def
        require(all(_is_pure(node.op) for node in nodes))
        self._body: Any = building.body(stage, "f")
        arguments = self._body.inputs[: len(self._body.inputs) - len(self.captured)]
        self.specs = [tf.TensorSpec(each.shape, each.dtype) for each in arguments]

    @property
    def does_nothing(self) -> bool:
        """Whether it returns its arguments as they are."""
        results = [patterns.origin(each).name for each in self._body.outputs]
        return results == [each.name for each in self._body.inputs]

    def on_batch(self, *batch: tf.Tensor) -> list[tf.Tensor]:
        """Builds the function for a batch in the default graph. It may raise Unsupported."""
        count = tf.shape(batch[0])[0]
        given: list[Value] = [*map(Rows, batch), *map(Shared, self.captured)]
        values: dict[tf.Operation, Sequence[Value]] = {
            argument.op: [value] for argument, value in zip(self._body.inputs, given, strict=True)
        }
        for op in graphs.ops_behind([each.op for each in self._body.outputs]):
            # Any other op that is only waited for is there to fail on a bad example.
            require(all(each.type in ("NoOp", *TABLE_READS) for each in op.control_inputs))
            if op not in values and op.type != "NoOp":
                inputs = [values[each.op][each.value_index] for each in op.inputs]
                values[op] = _on_batch(batched_ops.Call(op, inputs, count))
        results = [values[each.op][each.value_index] for each in self._body.outputs]
        return [batched_ops.as_rows(each, count) for each in results]


def _on_batch(call: batched_ops.Call) -> Sequence[Value]:
    shared = [each.tensor for each in call.values if isinstance(each, Shared)]
    if len(shared) == len(call.values):
        return [Shared(each) for each in building.copy_op(call.op, shared)]
    require(call.op.type in batched_ops.RULES)
    return batched_ops.RULES[call.op.type](call)


def _is_pure(op_type: str) -> bool:
    """Returns whether such an op calls no function, and has no state but a table that it reads."""
    signature = graphs.op_def(op_type)
    if signature is None or "PyFunc" in op_type or any("func" in x.type for x in signature.attr):
        return False
    return not signature.is_stateful or op_type in TABLE_READS
