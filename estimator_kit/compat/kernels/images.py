"""The kernels of `tf.contrib.image` and `tf.contrib.resampler`."""

from typing import Any

import tensorflow as tf

# The kernel's own rounding of the matrices, which are not quite each other's inverse.
_RGB_TO_YIQ = [[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]]
_YIQ_TO_RGB = [
    [1, 0.95617069, 0.62143257],
    [1, -0.2726886, -0.64681324],
    [1, -1.103744, 1.70062309],
]


def image_projective_transform_v2(
    images: Any, transforms: Any, output_shape: Any, interpolation: Any, name: Any = None
) -> tf.Tensor:
    """Warps each image by its projective transform, into a result of `output_shape`."""
    return tf.raw_ops.ImageProjectiveTransformV2(
        images=images,
        transforms=transforms,
        output_shape=output_shape,
        interpolation=interpolation,
        name=name,
    )


def image_projective_transform(
    images: Any, transforms: Any, interpolation: Any, name: Any = None
) -> tf.Tensor:
    """Warps each image by its projective transform, and keeps its size."""
    size = tf.shape(images)[1:3]
    return image_projective_transform_v2(images, transforms, size, interpolation, name)


def adjust_hsv_in_yiq(
    images: Any, delta_h: Any, scale_s: Any, scale_v: Any, name: Any = None
) -> tf.Tensor:
    """Rotates the hue of RGB images, and scales saturation and value, in the YIQ space."""
    with tf.name_scope(name or "AdjustHsvInYiq"):
        hue, saturation, value = (tf.cast(x, tf.float32) for x in (delta_h, scale_s, scale_v))
        cosine, sine = (value * saturation * f(hue) for f in (tf.cos, tf.sin))
        rotation = tf.convert_to_tensor([[value, 0, 0], [0, cosine, -sine], [0, sine, cosine]])
        matrix = tf.constant(_YIQ_TO_RGB) @ rotation @ tf.constant(_RGB_TO_YIQ)
        return tf.tensordot(images, tf.transpose(matrix), 1)


def bipartite_match(
    distance_mat: Any, num_valid_rows: Any, top_k: int = -1, name: Any = None
) -> tuple[tf.Tensor, tf.Tensor]:
    """Pairs the closest free row and column, over and over. Returns each one's partner, or -1."""
    with tf.name_scope(name or "BipartiteMatch"):
        distances = tf.convert_to_tensor(distance_mat, tf.float32)
        rows, columns = (tf.range(size) for size in tf.unstack(tf.shape(distances), 2))
        valid = tf.cast(tf.reshape(num_valid_rows, []), tf.int32)
        valid = tf.where(valid < 0, tf.size(rows), valid)
        pairs = tf.minimum(valid, tf.size(columns))

        def pair(of_rows: Any, of_columns: Any) -> Any:
            is_free = ((of_rows < 0) & (rows < valid))[:, None] & (of_columns < 0)
            free = tf.cast(tf.where(is_free), tf.int32)
            closest = free[tf.argmin(tf.gather_nd(distances, free), output_type=tf.int32)]
            row, column = closest[0], closest[1]
            return (
                tf.where(tf.equal(rows, row), column, of_rows),
                tf.where(tf.equal(columns, column), row, of_columns),
            )

        unmatched = (-tf.ones_like(rows), -tf.ones_like(columns))
        limit = tf.minimum(pairs, top_k) if top_k > 0 else pairs
        return tuple(tf.while_loop(lambda *_: True, pair, unmatched, maximum_iterations=limit))


def resampler(data: Any, warp: Any, name: Any = None) -> tf.Tensor:
    """Samples images bilinearly at points `(x, y)`, with zeros around each image."""
    with tf.name_scope(name or "Resampler"):
        size = tf.shape(data)[2:0:-1]
        corner, total = tf.floor(warp), tf.zeros([], data.dtype)
        for offset in ([0, 0], [0, 1], [1, 0], [1, 1]):
            pixel = tf.cast(corner, tf.int32) + offset
            is_inside = tf.reduce_all((pixel >= 0) & (pixel < size), -1)
            shares = tf.where(tf.cast(offset, tf.bool), warp - corner, 1 - (warp - corner))
            weight = shares[..., 0] * shares[..., 1] * tf.cast(is_inside, warp.dtype)
            place = tf.clip_by_value(pixel, 0, size - 1)[..., ::-1]
            total += weight[..., None] * tf.gather_nd(data, place, batch_dims=1)
        return total
