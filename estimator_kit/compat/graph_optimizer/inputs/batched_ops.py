"""Says for each type of op how to do to a whole batch what it does to one example.

Every rule gives the same bits as the op does row by row, or fails at run time. That leaves out
`Log`, `Exp` and sums of floats, whose kernels round a long array in another way than a short one.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.graph_optimizer.inputs import building


class Unsupported(Exception):
    """An op has no form for a whole batch that is known to give the same."""


@dataclasses.dataclass(frozen=True)
class Shared:
    """A tensor that is the same for all examples."""

    tensor: tf.Tensor


@dataclasses.dataclass(frozen=True)
class Rows:
    """A tensor with one row for each example."""

    tensor: tf.Tensor


@dataclasses.dataclass(frozen=True)
class SparsePart:
    """The indices, the values or the shape of each example's sparse vector."""

    matrix: tf.SparseTensor
    """The sparse matrix that has these vectors as its rows."""
    index: int
    """0 for the indices, 1 for the values and 2 for the shape."""


Value = Shared | Rows | SparsePart | None
"""What a tensor of one example is for a batch. None is one that has no form for a batch."""


def require(condition: object) -> None:
    """Raises Unsupported unless the condition holds."""
    if not condition:
        raise Unsupported


def as_rows(value: Value, count: tf.Tensor) -> tf.Tensor:
    """Returns a value with a row for each of `count` examples."""
    if isinstance(value, Rows):
        return value.tensor
    if isinstance(value, Shared):
        return tf.broadcast_to(value.tensor, tf.concat([[count], tf.shape(value.tensor)], 0))
    if not isinstance(value, SparsePart) or value.index != 1:
        raise Unsupported
    # It fails unless all vectors are equally long.
    return tf.reshape(value.matrix.values, value.matrix.dense_shape)


@dataclasses.dataclass(frozen=True)
class Call:
    """An op of one example, with what its inputs are for a batch of `count`."""

    op: tf.Operation
    values: Sequence[Value]
    count: tf.Tensor

    def rows(self, index: int) -> tf.Tensor:
        """Returns an input with a row for each example."""
        return as_rows(self.values[index], self.count)

    def shared(self, index: int) -> tf.Tensor:
        """Returns an input that must be the same for all examples."""
        value = self.values[index]
        if not isinstance(value, Shared):
            raise Unsupported
        return value.tensor

    def others(self) -> list[tf.Tensor]:
        """Returns the inputs after the first, which must be the same for all examples."""
        return [self.shared(index) for index in range(1, len(self.values))]

    def rank(self, index: int) -> int:
        """Returns the rank that an input has for one example, which must be known."""
        rank: int = self.op.inputs[index].shape.rank
        require(rank is not None)
        return rank

    def axes(self, index: int) -> tf.Tensor:
        """Returns the batch's axes for a constant input that names those of an example."""
        axes = tf.get_static_value(self.op.inputs[index])
        require(axes is not None)
        return tf.constant(_shifted(axes), self.op.inputs[index].dtype)

    def on(self, *inputs: tf.Tensor, **changes: Any) -> list[Value]:
        """Builds the op on other inputs, such that its outputs have a row for each example."""
        return [Rows(each) for each in building.copy_op(self.op, inputs, **changes)]


def _shifted(axes: Any) -> Any:
    """Returns axes of an example as those of a batch. One that counts from the end stays."""
    return axes + (np.asarray(axes) >= 0)


def _prepend(first: Any, vector: tf.Tensor) -> tf.Tensor:
    return tf.concat([tf.cast([first], vector.dtype), vector], 0)


def _each_value(call: Call) -> list[Value]:
    return call.on(call.rows(0), *call.others())


def _broadcasting(call: Call) -> list[Value]:
    if "incompatible_shape_error" in call.op.node_def.attr:
        require(call.op.get_attr("incompatible_shape_error"))
    rank = max(map(call.rank, range(len(call.values))))
    inputs = []
    for index, value in enumerate(call.values):
        if isinstance(value, Shared):
            inputs.append(value.tensor)
            continue
        rows = call.rows(index)
        for _ in range(rank - call.rank(index)):
            rows = tf.expand_dims(rows, 1)
        inputs.append(rows)
    return call.on(*inputs)


def _select(call: Call) -> list[Value]:
    require(call.rank(0) in (0, call.rank(1)))
    return call.on(*map(call.rows, range(3)))


def _join_strings(call: Call) -> list[Value]:
    require(all(call.rank(index) == 0 for index in range(len(call.values))))
    return call.on(*map(call.rows, range(len(call.values))))


def _look_up(call: Call) -> list[Value]:
    require(call.rank(2) == 0)
    return call.on(call.shared(0), call.rows(1), call.shared(2))


def _shape(call: Call) -> list[Value]:
    shape = tf.shape(call.rows(0), call.op.outputs[0].dtype)[1:]
    return [Shared(shape if call.op.type == "Shape" else tf.reduce_prod(shape))]


def _reshape(call: Call) -> list[Value]:
    require(call.rank(1) == 1)
    return call.on(call.rows(0), _prepend(call.count, call.shared(1)))


def _along_axes(call: Call) -> list[Value]:
    return call.on(call.rows(0), call.axes(1))


def _exact_reduction(call: Call) -> list[Value]:
    require(call.op.inputs[0].dtype.is_integer or call.op.inputs[0].dtype.is_bool)
    return _along_axes(call)


def _squeeze(call: Call) -> list[Value]:
    axes, shape = call.op.get_attr("squeeze_dims"), call.op.inputs[0].shape
    if not axes:
        require(shape.is_fully_defined())
        axes = [axis for axis, size in enumerate(shape.as_list()) if size == 1]
    rows = call.rows(0)
    return [Rows(tf.squeeze(rows, [int(_shifted(each)) for each in axes]) if axes else rows)]


def _stack_or_unstack(call: Call) -> list[Value]:
    axis = int(_shifted(call.op.get_attr("axis")))
    return call.on(*map(call.rows, range(len(call.values))), axis=axis)


def _concat(call: Call) -> list[Value]:
    return call.on(*map(call.rows, range(len(call.values) - 1)), call.axes(-1))


def _split(call: Call) -> list[Value]:
    return call.on(call.axes(0), call.rows(1))


def _split_by_sizes(call: Call) -> list[Value]:
    return call.on(call.rows(0), call.shared(1), call.axes(2))


def _transpose(call: Call) -> list[Value]:
    return call.on(call.rows(0), _prepend(0, call.axes(1)))


def _slice(call: Call) -> list[Value]:
    return call.on(call.rows(0), _prepend(0, call.shared(1)), _prepend(-1, call.shared(2)))


def _strided_slice(call: Call) -> list[Value]:
    """Puts a `:` in front of the slice's other indices."""
    begin, end, strides = call.others()
    kinds = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    masks = {f"{kind}_mask": call.op.get_attr(f"{kind}_mask") << 1 for kind in kinds}
    masks["begin_mask"] |= 1
    masks["end_mask"] |= 1
    bounds = _prepend(0, begin), _prepend(0, end), _prepend(1, strides)
    return call.on(call.rows(0), *bounds, **masks)


def _pad(call: Call) -> list[Value]:
    paddings, *value = call.others()
    return call.on(call.rows(0), _prepend([0, 0], paddings), *value)


def _one_hot(call: Call) -> list[Value]:
    return call.on(call.rows(0), *call.others(), axis=int(_shifted(call.op.get_attr("axis"))))


def _gather(call: Call) -> list[Value]:
    require(call.op.get_attr("batch_dims") == 0)
    if isinstance(call.values[1], Shared):
        return call.on(call.rows(0), call.shared(1), call.axes(2))
    require(tf.get_static_value(call.op.inputs[2]) == 0)
    return call.on(call.shared(0), call.rows(1), call.shared(2))


def _split_string(call: Call) -> list[Value]:
    require(call.op.inputs[0].shape.is_fully_defined() and call.op.inputs[0].shape == [1])
    _, words, shape = building.copy_op(call.op, [call.rows(0)[:, 0], *call.others()])
    return [None, Rows(tf.reshape(words, shape)), None]  # It fails unless the columns are fixed.


def _parse_example(call: Call) -> list[Value]:
    op = call.op
    require(call.rank(0) == 0 and op.inputs[1].shape.num_elements() == 0)  # It has no name.
    require(not op.get_attr("ragged_value_types"))
    require(all(tf.TensorShape(each).is_fully_defined() for each in op.get_attr("dense_shapes")))
    outputs, count = building.copy_op(op, [call.rows(0), *call.others()]), op.get_attr("num_sparse")
    # The outputs are all indices, all values, all shapes, and then the dense features.
    matrices = [tf.SparseTensor(*outputs[feature : 3 * count : count]) for feature in range(count)]
    sparse = [SparsePart(matrix, index) for index in range(3) for matrix in matrices]
    return [*sparse, *map(Rows, outputs[3 * count :])]


def _matrix_of(*parts: Value) -> tf.SparseTensor:
    """Returns a batch's sparse feature from indices, values and shape that must be as parsed."""
    first = parts[0]
    if not isinstance(first, SparsePart):
        raise Unsupported
    require(parts == tuple(SparsePart(first.matrix, index) for index in range(3)))
    return first.matrix


def _serialize_sparse(call: Call) -> list[Value]:
    matrix = _matrix_of(*call.values)
    return [Rows(tf.io.serialize_many_sparse(matrix, out_type=call.op.outputs[0].dtype))]


def _sparse_to_dense(call: Call) -> list[Value]:
    indices, shape, values, _ = call.values
    _matrix_of(indices, values, shape)
    return [Rows(call.rows(2))]  # A parsed vector has no gaps.


def _identity(call: Call) -> list[Value]:
    return [call.values[0]]


_EACH_VALUE = (
    "Abs", "AsString", "Bucketize", "Cast", "Ceil", "DecodeBase64", "DecodeCSV", "DecodeRaw",
    "Floor", "IsFinite", "IsInf", "IsNan", "LogicalNot", "Neg", "OnesLike", "Sign", "Square",
    "StaticRegexFullMatch", "StaticRegexReplace", "StopGradient", "StringLength", "StringLower",
    "StringStrip", "StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong",
    "StringToNumber", "StringUpper", "ZerosLike",
)  # fmt: skip
_BROADCASTING = (
    "Add", "AddV2", "Div", "Equal", "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "Less",
    "LessEqual", "LogicalAnd", "LogicalOr", "Maximum", "Minimum", "Mul", "NotEqual", "RealDiv",
    "SelectV2", "Sub",
)  # fmt: skip

RULES: dict[str, Callable[[Call], list[Value]]] = {
    **dict.fromkeys(_EACH_VALUE, _each_value),
    **dict.fromkeys(_BROADCASTING, _broadcasting),
    **dict.fromkeys(("All", "Any", "Max", "Min", "Sum"), _exact_reduction),
    **dict.fromkeys(("ExpandDims", "ReverseV2"), _along_axes),
    **dict.fromkeys(("Pack", "Unpack"), _stack_or_unstack),
    **dict.fromkeys(("Pad", "PadV2"), _pad),
    **dict.fromkeys(("Shape", "Size"), _shape),
    **dict.fromkeys(("StringSplit", "StringSplitV2"), _split_string),
    "ConcatV2": _concat,
    "GatherV2": _gather,
    "Identity": _identity,
    "LookupTableFindV2": _look_up,
    "OneHot": _one_hot,
    "ParseExampleV2": _parse_example,
    "Reshape": _reshape,
    "Select": _select,
    "SerializeSparse": _serialize_sparse,
    "Slice": _slice,
    "SparseToDense": _sparse_to_dense,
    "Split": _split,
    "SplitV": _split_by_sizes,
    "Squeeze": _squeeze,
    "StridedSlice": _strided_slice,
    "StringJoin": _join_strings,
    "Transpose": _transpose,
}
