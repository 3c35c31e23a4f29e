"""A network for tables and other flat features."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from model_fns.networks import canned, columns

_layers = tf.compat.v1.layers


def mlp(
    features: Any,
    num_outputs: int,
    training: bool = False,
    dtype: tf.DType = tf.float32,
    *,
    hidden_units: Sequence[int] = (128, 64),
    dropout: float = 0.0,
    id_counts: Mapping[str, int] | None = None,
    embedding_size: int = 16,
    feature_columns: Any = None,
) -> tf.Tensor:
    """ReLU layers over all features, flattened and joined. Those in `id_counts` are embedded.

    With `feature_columns`, it is the network of `DNNClassifier`, with the same variable names.
    """
    if feature_columns is not None:
        deep = canned.dense_only(feature_columns)
        return canned.wide_and_deep(
            features, deep, num_outputs, hidden_units, dropout, training, dtype
        )
    numbers, ids = columns.split(features, id_counts, dtype)
    inputs = numbers + columns.embeddings(ids, embedding_size, dtype)
    return dense_layers(inputs, hidden_units, num_outputs, dropout, training)


def dense_layers(
    inputs: list[tf.Tensor],
    hidden_units: Sequence[int],
    num_outputs: int,
    dropout: float,
    training: bool,
) -> tf.Tensor:
    """Joins the inputs, and applies ReLU layers with dropout and then a linear layer."""
    x = tf.concat(inputs, axis=1)
    for units in hidden_units:
        x = _layers.dropout(_layers.dense(x, units, tf.nn.relu), dropout, training=training)
    return _layers.dense(x, num_outputs)
