"""The old answers of `tf.image`."""

from typing import Any

import tensorflow as tf

from estimator_kit.compat.legacy.old_answers.namespace import Function, restores


@restores(
    "image.per_image_standardization", "integers were scaled, and kept their dtype", before="2.5"
)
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


@restores("image.adjust_hue", "it took a `delta` of more than a whole turn", before="2.10")
def _adjust_hue(today: Function, image: Any, delta: Any, name: str | None = None) -> Any:
    if tf.executing_eagerly() and abs(delta) > 1:
        delta = delta % 1
    return today(image, delta, name)


@restores(
    "image.flip_left_right,flip_up_down,random_flip_left_right,random_flip_up_down,rot90,"
    "transpose,adjust_jpeg_quality,random_jpeg_quality",
    "it took a tensor of unknown rank for one picture",
)
def _as_one_picture(today: Function, image: Any, *args: Any, **kwargs: Any) -> Any:
    image = tf.convert_to_tensor(image)
    if image.shape.rank is None:
        image = tf.identity(image)  # The caller's tensor keeps its shape.
        image.set_shape([None, None, None])
    return today(image, *args, **kwargs)
