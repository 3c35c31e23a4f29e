"""Brings features to the form that the built-in networks take."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import CROSS_PREFIX, ID_PREFIX
from model_fns import guards


def as_floats(feature: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Casts a feature to `dtype`. It scales uint8 to [0, 1], and fails on NaN or infinity."""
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
    if len(tf.nest.flatten(features)) > 1:
        names = map(str, features) if isinstance(features, Mapping) else ()
        has_ids = any(name.startswith((ID_PREFIX, CROSS_PREFIX)) for name in names)
        fix = "For ids, use wide_deep or mlp." if has_ids else "Choose one with --features."
        raise UsageError(
            f"{network} takes one tensor of images, not the features {list(features)}. {fix}"
        )
    (images,) = tf.nest.flatten(features)
    if images.shape.rank not in (3, 4) or min(images.shape[1:3]) < smallest:
        raise UsageError(
            f"{network} takes images of at least {smallest}x{smallest} pixels, but an example has "
            f"shape {images.shape[1:]}. Use other data or another network."
        )
    floats = as_floats(images, dtype)
    return floats[..., None] if floats.shape.rank == 3 else floats
