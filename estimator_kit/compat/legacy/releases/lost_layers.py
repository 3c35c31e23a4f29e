"""The layers that Keras has dropped since 2.0."""

import itertools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from typing_extensions import override


class PeepholeLSTMCell(tf.keras.layers.LSTMCell):
    """An LSTM cell whose three gates also see the cell's state. 2.9 removed it."""

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        recurrent_activation: Any = "hard_sigmoid",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        kwargs.setdefault("implementation", 1)
        super().__init__(units, activation, recurrent_activation, *args, **kwargs)

    @override
    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        for gate in ("input", "forget", "output"):
            name = f"{gate}_gate_peephole_weights"
            weights = self.add_weight(name, [self.units], initializer=self.kernel_initializer)
            setattr(self, name, weights)

    @override
    def _compute_carry_and_output(self, x: Any, h_tm1: Any, c_tm1: Any) -> Any:
        kernels = tf.split(self.recurrent_kernel, 4, axis=1)
        sums = [given + h @ kernel for given, h, kernel in zip(x, h_tm1, kernels, strict=True)]
        return self._compute_carry_and_output_fused(sums, c_tm1)

    @override
    def _compute_carry_and_output_fused(self, z: Any, c_tm1: Any) -> Any:
        to_let_in, to_keep, candidate, to_let_out = z
        gate = self.recurrent_activation
        kept = gate(to_keep + self.forget_gate_peephole_weights * c_tm1) * c_tm1
        let_in = gate(to_let_in + self.input_gate_peephole_weights * c_tm1)
        state = kept + let_in * self.activation(candidate)
        return state, gate(to_let_out + self.output_gate_peephole_weights * state)


class CategoryCrossing(tf.keras.layers.Layer):
    """Joins each value of one input with each of the others', as text. 2.7 removed it.

    `depth` lists how many inputs a cross has, and a number means any count up to it.
    """

    def __init__(
        self,
        depth: int | Sequence[int] | None = None,
        name: str | None = None,
        separator: str | None = "_X_",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.depth = depth
        self.separator = "_X_" if separator is None else separator

    @override
    def call(self, inputs: Any) -> Any:
        columns = [_as_rows(each) for each in inputs]
        depths = range(1, self.depth + 1) if isinstance(self.depth, int) else self.depth
        depths = depths or [len(columns)]
        if max(depths) > len(columns):
            raise ValueError(f"depth is {self.depth}, but there are only {len(columns)} inputs.")
        groups = [list(x) for depth in depths for x in itertools.combinations(columns, depth)]
        if any(isinstance(each, tf.RaggedTensor) for each in columns):
            if self.separator != "_X_":
                raise ValueError("Ragged inputs take no separator of your own.")
            return tf.concat([tf.ragged.cross(group) for group in groups], axis=1)
        crosses = [tf.sparse.cross(group, separator=self.separator) for group in groups]
        if any(isinstance(each, tf.SparseTensor) for each in columns):
            return tf.sparse.concat(1, crosses)
        return tf.concat([tf.sparse.to_dense(each) for each in crosses], axis=1)

    @override
    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "depth": self.depth, "separator": self.separator}


def _as_rows(values: Any) -> Any:
    if not tf.is_tensor(values):
        values = tf.convert_to_tensor(values)
    return tf.expand_dims(values, -1) if values.shape.rank == 1 else values


def make_loadable() -> None:
    """Lets Keras find these layers by the names that saved models have for them."""
    for layer in (PeepholeLSTMCell, CategoryCrossing):
        tf.keras.utils.get_custom_objects().setdefault(layer.__name__, layer)
