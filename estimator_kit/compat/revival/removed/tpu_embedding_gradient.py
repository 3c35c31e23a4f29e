"""Catches the gradients of TPU embeddings' activations while the user's optimizer builds its own.

The op TPUEmbeddingActivations ties each activation to a trainable variable that is otherwise
unused. Its gradient function files the gradient in a collection of the graph.
"""

import logging
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

_v1 = tf.compat.v1
_logger = logging.getLogger(__name__)


def _gradients_of(table_id: int) -> list[Any]:
    """Returns the graph's own list in which the gradients of a table's features are filed."""
    return _v1.get_collection_ref(f"tpu_embedding_gradients_table_{table_id}")


def create_dummy_table_variables(tpu_embedding: Any) -> tuple[dict[str, Any], tf.Operation]:
    """Returns a variable for each table, which no checkpoint holds, and their initializer."""
    variables = {}
    for table_id, (table, features) in enumerate(tpu_embedding.table_to_features_dict.items()):
        _gradients_of(table_id)[:] = [None] * len(features)
        variables[table] = _v1.get_variable(
            f"tpu_embedding_dummy_table_variable_{table}",
            [1],
            collections=["tpu_embedding_dummy_table_variables"],
            use_resource=True,
        )
    return variables, _v1.variables_initializer(list(variables.values()))


def hook_dummy_table_variables_to_activations(
    tpu_embedding: Any,
    activations: Mapping[str, tf.Tensor],
    dummy_table_variables: Mapping[str, Any],
) -> dict[str, tf.Tensor]:
    """Returns the activations, each tied to its table's variable so that it gets a gradient."""
    return {
        feature: tf.raw_ops.TPUEmbeddingActivations(
            embedding_variable=dummy_table_variables[table],
            sliced_activations=activations[feature],
            table_id=table_id,
            lookup_id=lookup_id,
        )
        for table_id, (table, features) in enumerate(tpu_embedding.table_to_features_dict.items())
        for lookup_id, feature in enumerate(features)
    }


def get_gradients_through_dummy_table_variables(tpu_embedding: Any) -> dict[str, tf.Tensor]:
    """Returns each feature's gradient as the optimizer has filed it, or zeros with a warning."""
    gradients = {}
    for table_id, features in enumerate(tpu_embedding.table_to_features_dict.values()):
        for feature, gradient in zip(features, _gradients_of(table_id), strict=True):
            if gradient is None:
                _logger.warning("The embedding of %s has no gradient, and gets zeros.", feature)
                gradient = tf.zeros(tpu_embedding.activation_shape(feature))
            gradients[feature] = gradient
    return gradients
