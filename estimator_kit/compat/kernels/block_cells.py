"""One step of the block LSTM and GRU. TensorFlow still has these kernels, but XLA has not."""

from typing import Any

import tensorflow as tf


def lstm_block_cell(
    x: Any,
    cs_prev: Any,
    h_prev: Any,
    w: Any,
    wci: Any,
    wcf: Any,
    wco: Any,
    b: Any,
    forget_bias: float = 1,
    cell_clip: float = 3,
    use_peephole: bool | None = False,
    name: str | None = None,
) -> tuple[tf.Tensor, ...]:
    """Takes one step of an LSTM, and returns the op's outputs: i, cs, f, o, ci, co and h."""
    with tf.name_scope(name or "LSTMBlockCell"):
        gates = tf.matmul(tf.concat([x, h_prev], 1), w) + b
        write, candidate, forget, read = tf.split(gates, 4, axis=1)
        if use_peephole:
            write, forget = write + cs_prev * wci, forget + cs_prev * wcf
        forget = tf.sigmoid(forget + (1 if forget_bias is None else forget_bias))
        write, candidate = tf.sigmoid(write), tf.tanh(candidate)
        memory = write * candidate + forget * cs_prev
        if cell_clip > 0:  # The kernel's gradient takes no notice of the clipping.
            memory += tf.stop_gradient(tf.clip_by_value(memory, -cell_clip, cell_clip) - memory)
        if use_peephole:
            read = read + memory * wco
        read, squashed = tf.sigmoid(read), tf.tanh(memory)
        return write, memory, forget, read, candidate, squashed, squashed * read


def gru_block_cell(
    x: Any, h_prev: Any, w_ru: Any, w_c: Any, b_ru: Any, b_c: Any, name: str | None = None
) -> tuple[tf.Tensor, ...]:
    """Takes one step of a GRU, and returns the op's outputs: r, u, c and h."""
    with tf.name_scope(name or "GRUBlockCell"):
        gates = tf.sigmoid(tf.matmul(tf.concat([x, h_prev], 1), w_ru) + b_ru)
        reset, update = tf.split(gates, 2, axis=1)
        candidate = tf.tanh(tf.matmul(tf.concat([x, reset * h_prev], 1), w_c) + b_c)
        return reset, update, candidate, update * h_prev + (1 - update) * candidate
