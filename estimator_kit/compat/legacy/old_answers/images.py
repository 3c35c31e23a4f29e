"""The old answers of `tf.image`."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores


@restores("image.per_image_standardization", "It kept the dtype, so integers were scaled and cut")
def _per_image_standardization(today: Function, image: Any) -> Any:
    with tf.name_scope("per_image_standardization") as scope:
        image = tf.convert_to_tensor(image, name="image")
        if image.shape.rank is not None and image.shape.rank < 3:
            return today(image)  # It raises the old error.
        pixels = image
        if image.dtype not in (tf.float16, tf.float32):
            pixels = tf.image.convert_image_dtype(image, tf.float32)
        axes = [-1, -2, -3]
        count = tf.cast(tf.reduce_prod(tf.shape(pixels)[-3:]), pixels.dtype)
        mean = tf.reduce_mean(pixels, axes, keepdims=True)
        spread = tf.maximum(tf.math.reduce_std(pixels, axes, keepdims=True), tf.math.rsqrt(count))
        standard = tf.realdiv(pixels - mean, spread, name=scope)
        return tf.image.convert_image_dtype(standard, image.dtype, saturate=True)
