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


def resampler_grad(data: Any, warp: Any, grad_output: Any, name: Any = None) -> list[tf.Tensor]:
    """Returns the gradients of `resampler` for the images and the points, as old graphs ask."""
    with tf.name_scope(name or "ResamplerGrad"):
        inputs = [tf.convert_to_tensor(each) for each in (data, warp)]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            sampled = resampler(*inputs)
        return [tf.convert_to_tensor(each) for each in tape.gradient(sampled, inputs, grad_output)]


def image_connected_components(image: Any, name: Any = None) -> tf.Tensor:
    """Gives one id to each area of equal pixels that touch by an edge, and 0 to pixels of zero.

    The images are `[batch, height, width]`. An id is 1 more than the flat index of the area's
    first pixel.
    """
    with tf.name_scope(name or "ImageConnectedComponents"):
        image = tf.convert_to_tensor(image)
        is_set = tf.not_equal(image, tf.zeros([], image.dtype))
        pixels = tf.range(tf.size(image))
        grid = tf.reshape(pixels, tf.shape(image))
        joins_below = is_set[:, 1:] & tf.equal(image[:, 1:], image[:, :-1])
        joins_right = is_set[:, :, 1:] & tf.equal(image[:, :, 1:], image[:, :, :-1])
        links = tf.stack([
            tf.concat([grid[:, :-1][joins_below], grid[:, :, :-1][joins_right]], axis=0),
            tf.concat([grid[:, 1:][joins_below], grid[:, :, 1:][joins_right]], axis=0),
        ])  # fmt: skip
        roots, _ = tf.while_loop(
            lambda _, links: tf.size(links) > 0,
            _merge_linked,
            (pixels, links),
            shape_invariants=(tf.TensorShape([None]), tf.TensorShape([2, None])),
        )
        ids = tf.where(is_set, tf.reshape(roots, tf.shape(image)) + 1, 0)
        return tf.ensure_shape(tf.cast(ids, tf.int64), image.shape)


def _merge_linked(roots: tf.Tensor, links: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Joins each area to the earliest one that it touches.

    `roots` has the first pixel of each pixel's area, and `links` the pairs of roots that touch.
    Returns both as they are afterwards.
    """
    earlier, later = tf.reduce_min(links, axis=0), tf.reduce_max(links, axis=0)
    parents = tf.tensor_scatter_nd_min(roots, later[:, None], earlier)
    # Each round halves every pixel's way to its root.
    roots, _ = tf.while_loop(
        lambda new, old: tf.reduce_any(tf.not_equal(new, old)),
        lambda new, _: (tf.gather(new, new), new),
        (parents, roots),
    )
    links = tf.gather(roots, links)
    return roots, tf.boolean_mask(links, tf.not_equal(links[0], links[1]), axis=1)
