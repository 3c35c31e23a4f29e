"""A network for tables and other flat features."""

import tensorflow as tf

_HIDDEN_UNITS = (128, 64)


def mlp(features: tf.Tensor | dict[str, tf.Tensor], num_outputs: int) -> tf.Tensor:
    """Two ReLU layers over all features, flattened and joined. uint8 is scaled to [0, 1]."""
    x = tf.concat([_flat_floats(each) for each in tf.nest.flatten(features)], axis=1)
    for units in _HIDDEN_UNITS:
        x = tf.compat.v1.layers.dense(x, units, tf.nn.relu)
    return tf.compat.v1.layers.dense(x, num_outputs)


def _flat_floats(feature: tf.Tensor) -> tf.Tensor:
    floats = tf.cast(feature, tf.float32) / (255.0 if feature.dtype == tf.uint8 else 1.0)
    return tf.reshape(floats, [-1, feature.shape[1:].num_elements()])
