"""Graph functions from an encoded image or mask to a tensor of a set shape."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

IGNORED_LABEL = 255

_GREY_PALETTE = b"PLTE" + bytes(value for value in range(256) for _ in range(3))
_GREY_PALETTE_CHUNK = (
    (768).to_bytes(4, "big") + _GREY_PALETTE + zlib.crc32(_GREY_PALETTE).to_bytes(4, "big")
)
_PNG_BIT_DEPTH_AT, _PNG_WITH_PALETTE = 24, 3


@dataclasses.dataclass(frozen=True)
class ImageFormat:
    shape: list[int]
    """Height, width and, except for a mask, channels."""
    resizes: bool
    is_binary: bool = False
    """A mask of black and white, where 255 is class 1 rather than the ignored label."""

    @property
    def is_mask(self) -> bool:
        return len(self.shape) == 2

    def as_step(self, feature: str) -> dict[str, Any]:
        """Returns a step of an export's recipe."""
        does = "Decode the image to uint8 of this shape, which is height, width, and RGB or grey."
        if self.resizes:
            does += " Resize it bilinearly, with half-pixel centres and no antialiasing, and round."
        return {"step": "decode", "does": does, "feature": feature, "shape": self.shape}

    def decode(self, content: tf.Tensor) -> tf.Tensor:
        """Returns a uint8 image or an int32 mask."""
        if self.is_mask:
            decoded = mask_values(content)
            if self.is_binary:
                decoded = tf.where(tf.equal(decoded, IGNORED_LABEL), 1, decoded)
        else:
            decoded = _pixels(content, self.shape[2])
        if self.resizes:
            decoded = resized(decoded, self.shape, self.is_mask)
        return tf.ensure_shape(decoded, self.shape)


def resized(image: tf.Tensor, size: Sequence[int], is_mask: bool = False) -> tf.Tensor:
    if image.shape.rank == 2:
        return resized(image[..., None], size, is_mask)[..., 0]
    if is_mask:
        return tf.image.resize(image, size[:2], "nearest")
    smooth = tf.image.resize(image, size[:2])
    return tf.cast(smooth + 0.5, image.dtype) if image.dtype.is_integer else smooth


def mask_values(png: tf.Tensor) -> tf.Tensor:
    """Returns the numbers that a PNG stores. TensorFlow alone would give colours or brightness."""
    header = tf.io.decode_raw(tf.strings.substr(png, _PNG_BIT_DEPTH_AT, 2), tf.uint8)
    bit_depth, has_palette = tf.cast(header[0], tf.int32), tf.equal(header[1], _PNG_WITH_PALETTE)
    png = tf.cond(has_palette, lambda: _with_grey_palette(png), lambda: png)
    colours = tf.cast(tf.io.decode_png(png, channels=3, dtype=tf.uint16), tf.int32)
    is_grey = tf.reduce_all(tf.equal(colours, colours[..., :1]))
    with tf.control_dependencies([tf.Assert(is_grey, ["the mask has colours"])]):
        return colours[..., 0] // (65535 // (2 ** tf.where(has_palette, 8, bit_depth) - 1))


def _with_grey_palette(png: tf.Tensor) -> tf.Tensor:
    parts = tf.strings.split(png, "PLTE", maxsplit=1)
    before, after = parts[0], parts[1]
    length = tf.io.decode_raw(tf.strings.substr(before, -4, 4), tf.int32, little_endian=False)[0]
    head = tf.strings.substr(before, 0, tf.strings.length(before) - 4)
    tail = tf.strings.substr(after, length + 4, tf.strings.length(after))
    return tf.strings.join([head, _GREY_PALETTE_CHUNK, tail])


def _pixels(content: tf.Tensor, channels: int) -> tf.Tensor:
    def decode(channels: int) -> tf.Tensor:
        image = tf.io.decode_image(content, channels, expand_animations=False)
        return tf.ensure_shape(image, [None, None, channels])

    if channels == 3:
        return decode(3)
    # Only these two decoders can make grey themselves.
    is_direct = tf.equal(tf.strings.substr(content, 0, 2), [b"\x89P", b"\xff\xd8"])
    return tf.cond(
        tf.reduce_any(is_direct), lambda: decode(1), lambda: tf.image.rgb_to_grayscale(decode(3))
    )
