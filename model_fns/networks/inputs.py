"""Brings features to the form that the built-in networks take."""

import logging
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import CROSS_PREFIX, ID_PREFIX
from estimator_kit.contract.wording import listing
from model_fns import guards

_logger = logging.getLogger(__name__)


def without_text(features: Any) -> Any:
    """Leaves out the text that a network of numbers cannot read, such as a row's key."""
    named = features if isinstance(features, Mapping) else {}
    texts = [name for name, x in named.items() if tf.is_tensor(x) and x.dtype == tf.string]
    rest = {name: x for name, x in named.items() if name not in texts}
    fix = "To learn from text, give model_fn_builder `feature_columns`."
    if (texts and not rest) or (tf.is_tensor(features) and features.dtype == tf.string):
        raise UsageError(f"The network takes numbers, and the features are all text. {fix}")
    if not texts:
        return features
    _logger.warning("The network takes numbers, and leaves out %s. %s", listing(texts), fix)
    return rest


def as_dense(feature: Any) -> tf.Tensor:
    """Pads a sparse or ragged feature with zeros."""
    if isinstance(feature, tf.RaggedTensor):
        return feature.to_tensor()
    if isinstance(feature, tf.SparseTensor):
        return tf.ensure_shape(tf.sparse.to_dense(tf.sparse.reorder(feature)), feature.shape)
    return feature


def presence(feature: Any) -> tf.Tensor | None:
    """Returns 1.0 where `as_dense` has a value and 0.0 where it pads, or None for a dense one."""
    if isinstance(feature, tf.Tensor):
        return None
    return as_dense(feature.with_values(tf.ones_like(feature.values, tf.float32)))


def as_floats(feature: Any, dtype: tf.DType) -> tf.Tensor:
    """Casts a feature to `dtype`. It scales uint8 to [0, 1], and fails on NaN or infinity."""
    feature = as_dense(feature)
    if feature.dtype.is_floating:
        # A CPU's fused ReLU turns NaN into 0, so the loss would not show it.
        feature = guards.finite(
            feature, "A feature is not finite. Correct it, or remove the example."
        )
    floats = tf.cast(feature, dtype)
    return floats / 255 if feature.dtype == tf.uint8 else floats


def as_images(features: Any, network: str, smallest: int, dtype: tf.DType) -> tf.Tensor:
    """Returns the only feature as floats of shape [batch, height, width, channels].

    Grey images may come without a channel axis. Images below `smallest` pixels a side are refused.
    """
    features = without_text(features)
    if len(tf.nest.flatten(features)) > 1:
        names = map(str, features) if isinstance(features, Mapping) else ()
        has_ids = any(name.startswith((ID_PREFIX, CROSS_PREFIX)) for name in names)
        fix = "For ids, use wide_deep or mlp." if has_ids else "Choose one with --features."
        raise UsageError(
            f"{network} takes one tensor of images, not the features {list(features)}. {fix}"
        )
    (images,) = tf.nest.flatten(features)
    sides = images.shape[1:3].as_list() if images.shape.rank in (3, 4) else [0]
    if any(side is not None and side < smallest for side in sides):
        raise UsageError(
            f"{network} takes images of at least {smallest}x{smallest} pixels, but an example has "
            f"shape {images.shape[1:]}. Use other data or another network."
        )
    floats = as_floats(images, dtype)
    return floats[..., None] if floats.shape.rank == 3 else floats
