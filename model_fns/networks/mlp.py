"""A network for tables and other flat features."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from model_fns.networks.inputs import as_floats

_layers = tf.compat.v1.layers


def mlp(
    features: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    hidden_units: Sequence[int] = (128, 64),
    dropout: float = 0.0,
) -> tf.Tensor:
    """ReLU layers over all features, flattened and joined."""
    flat = [
        tf.reshape(as_floats(each, dtype), [-1, each.shape[1:].num_elements()])
        for each in tf.nest.flatten(features)
    ]
    x = tf.concat(flat, axis=1)
    for units in hidden_units:
        x = _layers.dropout(_layers.dense(x, units, tf.nn.relu), dropout, training=training)
    return _layers.dense(x, num_outputs)
