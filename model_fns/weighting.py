"""How much each loss counts: by the head, the example's weight and the padding."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LOSS_KEYS
from model_fns import shapes
from model_fns.heads.base import Head, weighted_sum


def loss_weights(head: Head, features: Any, labels: Any) -> tf.Tensor:
    """Returns the head's weights, times the example weights and masks among the features."""
    weights = tf.cast(head.weights(labels), tf.float32)
    if not isinstance(features, Mapping):
        return weights
    for key in LOSS_KEYS:
        if key not in features:
            continue
        factor = tf.cast(features[key], tf.float32)
        if factor.shape.rank is None:
            factor = tf.reshape(factor, [-1])
        given = factor.shape.as_list()
        while len(given) > 1 and given[-1] == 1:
            given.pop()
        if not weights.shape[: len(given)].is_compatible_with(given):
            raise UsageError(
                f"features[{key!r}] has shape {factor.shape}, but {type(head).__name__} has losses "
                f"of shape {weights.shape}. Give one value per example, or one per loss."
            )
        weights *= shapes.with_rank(factor, weights.shape.rank)
    return weights


def loss_sum(head: Head, outputs: Any, labels: Any, weights: tf.Tensor) -> tf.Tensor:
    """Returns the weighted sum of the head's losses, after checking that the shapes agree."""
    losses = head.losses(outputs, labels)
    if not losses.shape.is_compatible_with(weights.shape):
        raise UsageError(
            f"{type(head).__name__} gives losses of shape {losses.shape} and weights of shape "
            f"{weights.shape}. Leave the losses unreduced, and give `weights` their shape."
        )
    return weighted_sum(losses, weights)
