"""The cells and helpers of `tf.contrib.rnn` that are thin layers over `tf.nn.rnn_cell`."""

from typing import Any

import tensorflow.compat.v1 as tf
from typing_extensions import override

from estimator_kit.compat.legacy.contrib.offline.layers import plain_layer_norm

_cells = tf.nn.rnn_cell

LayerRNNCell = _cells.BasicLSTMCell.__base__


class LSTMBlockCell(_cells.LSTMCell):  # type: ignore[name-defined]
    """An LSTM cell with the block cell's variables and arithmetic, but no fused kernel."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        clip = cell_clip if cell_clip and cell_clip > 0 else None
        super().__init__(
            num_units,
            use_peephole,
            clip,
            forget_bias=forget_bias,
            reuse=reuse,
            name=name,
            dtype=dtype,
        )


class GRUBlockCellV2(_cells.GRUCell):  # type: ignore[name-defined]
    """A GRU cell with the block cell's variables and arithmetic, but no fused kernel."""

    def __init__(
        self,
        num_units: Any = None,
        cell_size: Any = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        super().__init__(num_units or cell_size, reuse=reuse, name=name)


class LayerNormBasicLSTMCell(_cells.RNNCell):  # type: ignore[name-defined]
    """An LSTM with layer normalization (Ba et al., 2016) and dropout on the candidate."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: Any = None,
        activation: Any = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._normalizes, self._starts = layer_norm, {"gamma": norm_gain, "beta": norm_shift}
        self._keep, self._seed = dropout_keep_prob, dropout_prob_seed

    @property
    @override
    def state_size(self) -> Any:
        return _cells.LSTMStateTuple(self._units, self._units)

    @property
    @override
    def output_size(self) -> int:
        return self._units

    @override
    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        memory, previous = state
        joined = tf.concat([inputs, previous], axis=1)
        gates = joined @ tf.get_variable("kernel", [joined.shape[1], 4 * self._units], joined.dtype)
        if not self._normalizes:
            gates += tf.get_variable("bias", [4 * self._units], joined.dtype)
        names = ("input", "transform", "forget", "output")
        write, candidate, forget, read = map(self._normalized, tf.split(gates, 4, axis=1), names)
        candidate = self._activation(candidate)
        if not isinstance(self._keep, float | int) or self._keep < 1:
            candidate = tf.nn.dropout(candidate, rate=1 - self._keep, seed=self._seed)
        memory = memory * tf.sigmoid(forget + self._forget_bias) + tf.sigmoid(write) * candidate
        memory = self._normalized(memory, "state")
        outputs = self._activation(memory) * tf.sigmoid(read)
        return outputs, _cells.LSTMStateTuple(memory, outputs)

    def _normalized(self, x: tf.Tensor, scope: str) -> tf.Tensor:
        if not self._normalizes:
            return x
        for name, start in self._starts.items():
            tf.get_variable(
                f"{scope}/{name}", [self._units], x.dtype, tf.constant_initializer(start)
            )
        return plain_layer_norm(x, reuse=True, scope=scope)


class OutputProjectionWrapper(_cells.RNNCell):  # type: ignore[name-defined]
    """Passes a cell's outputs through a dense layer."""

    def __init__(
        self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(_reuse=reuse)
        self._cell, self._size, self._activation = cell, output_size, activation

    @property
    @override
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    @override
    def output_size(self) -> int:
        return self._size

    @override
    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self._cell.zero_state(batch_size, dtype)

    @override
    def call(self, inputs: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
        outputs, state = self._cell(inputs, state)
        kernel = tf.get_variable("kernel", [outputs.shape[-1], self._size], outputs.dtype)
        bias = tf.get_variable("bias", [self._size], outputs.dtype, tf.zeros_initializer())
        projected = outputs @ kernel + bias
        return self._activation(projected) if self._activation else projected, state


def stack_bidirectional_dynamic_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: tf.Tensor,
    initial_states_fw: list[Any] | None = None,
    initial_states_bw: list[Any] | None = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[tf.Tensor, tuple[Any, ...], tuple[Any, ...]]:
    """Runs stacked bidirectional layers. Each reads both directions' outputs of the one below."""
    none = [None] * len(cells_fw)
    layers = zip(
        cells_fw, cells_bw, initial_states_fw or none, initial_states_bw or none, strict=True
    )
    states = []
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for index, (forward, backward, *starts) in enumerate(layers):
            with tf.variable_scope(f"cell_{index}"):
                outputs, ends = tf.nn.bidirectional_dynamic_rnn(
                    forward,
                    backward,
                    inputs,
                    sequence_length,
                    *starts,
                    dtype=dtype,
                    parallel_iterations=parallel_iterations,
                    swap_memory=swap_memory,
                    time_major=time_major,
                )
            inputs = tf.concat(outputs, axis=2)
            states.append(ends)
    forward_states, backward_states = zip(*states, strict=True)
    return inputs, forward_states, backward_states
