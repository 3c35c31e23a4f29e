"""Cheng et al.'s Wide & Deep, for tables with ids and crosses."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract.keys import CROSS_PREFIX
from model_fns.networks import canned, columns
from model_fns.networks.mlp import dense_layers

_v1 = tf.compat.v1


def wide_deep(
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
    """Adds a linear model of all features to ReLU layers over the numbers and the embedded ids.

    Args:
        id_counts: how many ids each feature of ids or crosses can hold, as a built input_fn's
            `id_counts` tells. Crosses go to the linear model alone.
        embedding_size: the length of each id's embedding.
        feature_columns: these make it the network of `DNNLinearCombinedClassifier`, with the same
            variable names.
    """
    if feature_columns is not None:
        return canned.wide_and_deep(
            features, feature_columns, num_outputs, hidden_units, dropout, training, dtype
        )
    numbers, ids = columns.split(features, id_counts, dtype)
    zeros = _v1.zeros_initializer()
    with _v1.variable_scope("wide"):
        terms = [each.embedded(num_outputs, mean=False, stddev=0) for each in ids]
        terms.append(_v1.get_variable("bias", [num_outputs], tf.float32, zeros))
        if numbers:
            joined = tf.concat(numbers, axis=1)
            terms.append(
                _v1.layers.dense(joined, num_outputs, use_bias=False, kernel_initializer=zeros)
            )
    with _v1.variable_scope("deep"):
        uncrossed = [each for each in ids if not each.name.startswith(CROSS_PREFIX)]
        inputs = numbers + columns.embeddings(uncrossed, embedding_size, dtype)
        if inputs:
            terms.append(dense_layers(inputs, hidden_units, num_outputs, dropout, training))
    first, *others = (tf.cast(term, tf.float32) for term in terms)
    return sum(others, first)
