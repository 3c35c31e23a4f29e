"""The programs of `selftest`. Each maps a batch of sequences to the logits of their classes.

Each leans on another part of a compiler and its runtime.
"""

from typing import Any

import numpy as np
import tensorflow as tf

LENGTH, CHANNELS, CLASSES = 16, 4, 4

_WIDTH = 16
_v1 = tf.compat.v1


def dense(x: tf.Tensor, is_training: bool) -> tf.Tensor:
    """Matrix products and dropout."""
    hidden = tf.tanh(_linear(tf.reshape(x, [-1, LENGTH * CHANNELS]), _WIDTH, "hidden"))
    return _linear(tf.nn.dropout(hidden, 0.1) if is_training else hidden, CLASSES, "logits")


def convolution(x: tf.Tensor, is_training: bool) -> tf.Tensor:
    """A convolution, batch norm and pooling."""
    images = tf.reshape(x, [-1, 4, LENGTH // 4, CHANNELS])
    filters = _v1.get_variable("filters", [3, 3, CHANNELS, _WIDTH])
    maps = tf.nn.conv2d(images, filters, 1, "SAME")
    maps = _v1.layers.batch_normalization(maps, momentum=0.9, training=is_training)
    pooled = tf.nn.avg_pool2d(tf.nn.softplus(maps), 2, 2, "VALID")
    return _linear(tf.reduce_mean(pooled, [1, 2]), CLASSES, "logits")


def attention(x: tf.Tensor, is_training: bool) -> tf.Tensor:
    """A lookup in a table, with its sparse gradient, and batched products with a softmax."""
    tokens = tf.gather(_v1.get_variable("table", [CHANNELS, _WIDTH]), tf.argmax(x, -1))
    queries, keys = (_linear(tokens, _WIDTH, name) for name in ("queries", "keys"))
    shares = tf.nn.softmax(tf.einsum("bqc,bkc->bqk", queries, keys))
    attended = tokens + tf.einsum("bqk,bkc->bqc", shares, tokens)
    return _linear(tf.reduce_mean(attended, 1), CLASSES, "logits")


def recurrence(x: tf.Tensor, is_training: bool) -> tf.Tensor:
    """A loop inside the step, and its gradient."""
    inputs = _linear(x, _WIDTH, "inputs")
    recurrent = _v1.get_variable("recurrent", [_WIDTH, _WIDTH])
    _, state = tf.while_loop(
        lambda place, _: place < LENGTH,
        lambda place, state: (place + 1, tf.tanh(inputs[:, place] + state @ recurrent)),
        (0, tf.zeros_like(inputs[:, 0])),
        maximum_iterations=LENGTH,
    )
    return _linear(state, CLASSES, "logits")


def masking(x: tf.Tensor, is_training: bool) -> tf.Tensor:
    """A size that depends on the data."""
    hidden = tf.tanh(_linear(tf.reduce_mean(x, 1), _WIDTH, "hidden"))
    chosen = tf.boolean_mask(hidden, x[:, 0, 0] > 0)
    offset = tf.reduce_sum(chosen, 0) / tf.cast(tf.shape(chosen)[0] + 1, tf.float32)
    return _linear(hidden - 0.1 * offset, CLASSES, "logits")


def outside(x: tf.Tensor, is_training: bool) -> tf.Tensor:
    """Outside compilation: a call to Python on the host, in the middle of the step."""

    def on_the_host(means: tf.Tensor) -> Any:
        return tf.ensure_shape(tf.numpy_function(np.tanh, [means], tf.float32), means.shape)

    means = tf.reduce_mean(x, 1)
    is_for_an_export = means.shape[0] is None  # A SavedModel cannot hold Python.
    squashed = (
        tf.tanh(means) if is_for_an_export else _v1.tpu.outside_compilation(on_the_host, means)
    )
    return _linear(squashed, CLASSES, "logits")


def _linear(x: tf.Tensor, width: int, name: str) -> tf.Tensor:
    return tf.einsum("...i,io->...o", x, _v1.get_variable(name, [x.shape[-1], width]))
