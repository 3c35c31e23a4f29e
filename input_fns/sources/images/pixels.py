"""Graph functions from an image file's bytes to its pixels, at the file's own size."""

import dataclasses
import functools

import tensorflow as tf

from input_fns.sources.images import encoded, orientation

PNG_BIT_DEPTH_AT, PNG_COLOUR_TYPE_AT = 24, 25

# The files that may need more than TensorFlow's decoder. In RE2, \C is any byte. Where the pixels
# or a JPEG's tables follow the header at once, as is usual, the search ends there.
_UNUSUAL = "(?:{})\\C*".format(
    "|".join(
        [
            r"\CPNG\C{20}(?:\x10|\C[\x04\x06])",
            r"\CPNG\C{33}(?:[^I]\C*)?(?:tRNS|eXIf)",
            r"\C{6}(?:JFIF\C{14})?(?:[ -IK-~]\C*)?Exif\x00\x00",
            r"RIFF|GIF|BM",
        ]
    )
)
_BMP_WITH_ALPHA = r"BM\C{12}[8l|]\C{13} \x00\x03\C*"
LUMA = (0.299, 0.587, 0.114)
_GIF_CONTROL = b"!\xf9\x04"
_GIF_FLAGS_AT, _GIF_PALETTE_AT = 10, 13


@dataclasses.dataclass(frozen=True)
class Levels:
    """The grey levels that it takes to show an image. The training data decides them."""

    background: int = 255
    """The grey level, out of 255, that shows through what is transparent."""
    white: int | None = None
    """The value in a 16-bit PNG that stands for white, if the training data has such files."""


def as_stored(content: tf.Tensor, channels: int) -> tf.Tensor:
    """Returns uint8 pixels, without regard to orientation, transparency or a low byte."""
    if channels == 3:
        return _decoded(content, 3)
    # Only these two decoders can make grey themselves.
    is_direct = tf.equal(tf.strings.substr(content, 0, 2), [b"\x89P", b"\xff\xd8"])
    return tf.cond(
        tf.reduce_any(is_direct),
        lambda: _decoded(content, 1),
        lambda: tf.image.rgb_to_grayscale(_decoded(content, 3)),
    )


def as_shown(content: tf.Tensor, channels: int, levels: Levels) -> tf.Tensor:
    """Returns upright, opaque pixels: uint16 if `levels` has a `white`, and otherwise uint8."""
    return tf.cond(
        tf.strings.regex_full_match(content, _UNUSUAL),
        lambda: _reader_of_unusual(channels, levels)(content),
        lambda: plain(content, channels, levels),
    )


def plain(content: tf.Tensor, channels: int, levels: Levels) -> tf.Tensor:
    """Does what `as_shown` does, for an upright and opaque JPEG or PNG of 8 bits."""
    image = _decoded(content, channels)
    return _rounded(tf.cast(image, tf.float32) / 255, levels) if levels.white else image


def png_with_alpha(png: tf.Tensor) -> tf.Tensor:
    """Returns any PNG as RGBA in uint16."""
    return tf.io.decode_png(png, channels=4, dtype=tf.uint16)


@functools.cache
def _reader_of_unusual(channels: int, levels: Levels) -> encoded.Reader:
    def read(content: tf.Tensor) -> tf.Tensor:
        image = tf.cond(
            tf.equal(tf.strings.substr(content, 0, 2), b"\xff\xd8"),
            lambda: plain(content, channels, levels),
            lambda: _flattened(_with_alpha(content, levels), channels, levels),
        )
        return orientation.upright(image, content)

    return encoded.not_inlined(read)


def _decoded(content: tf.Tensor, channels: int) -> tf.Tensor:
    image = tf.io.decode_image(content, channels, expand_animations=False)
    return tf.ensure_shape(image, [None, None, channels or None])


def _with_alpha(content: tf.Tensor, levels: Levels) -> tf.Tensor:
    """Returns float32 RGBA, in which 1 is white and opaque."""

    def png() -> tf.Tensor:
        is_deep = tf.equal(tf.strings.substr(content, PNG_BIT_DEPTH_AT, 1), b"\x10")
        white = float(levels.white or 65535)
        scale = tf.where(is_deep, [white, white, white, 65535.0], 65535.0)
        return tf.cast(png_with_alpha(content), tf.float32) / scale

    def filled(image: tf.Tensor) -> tf.Tensor:
        missing = [[0, 0], [0, 0], [0, 4 - tf.shape(image)[2]]]
        return tf.pad(tf.cast(image, tf.float32) / 255, missing, constant_values=1.0)

    def bmp() -> tf.Tensor:
        alpha_mask = tf.strings.substr(encoded.start(content, 70), 66, 4)
        has_alpha = tf.strings.regex_full_match(content, _BMP_WITH_ALPHA)
        has_alpha &= tf.equal(alpha_mask, b"\0\0\0\xff")
        return tf.cond(
            has_alpha, lambda: filled(_decoded(content, 4)), lambda: filled(_decoded(content, 3))
        )

    readers = {
        b"RI": lambda: filled(_decoded(content, 0)),  # WebP decodes only to its own channels.
        b"\x89P": png,
        b"GI": lambda: filled(_decoded(_opaque_gif(content, levels.background), 3)),
        b"BM": bmp,
    }
    is_kind = tf.cast(tf.equal(tf.strings.substr(content, 0, 2), list(readers)), tf.int32)
    rgba = tf.switch_case(tf.argmax(is_kind, output_type=tf.int32), list(readers.values()))
    return tf.ensure_shape(rgba, [None, None, 4])


def _flattened(rgba: tf.Tensor, channels: int, levels: Levels) -> tf.Tensor:
    """Lays RGBA over the background, and returns it as whole numbers in RGB or grey."""
    colours, alpha = tf.split(rgba, [3, 1], axis=2)
    if channels == 1:
        colours = tf.tensordot(colours, [[each] for each in LUMA], 1)
    return _rounded(colours * alpha + (1 - alpha) * (levels.background / 255), levels)


def _rounded(image: tf.Tensor, levels: Levels) -> tf.Tensor:
    """Turns floats, in which 1 is white, into uint16 if `levels` has a `white` and else uint8."""
    if levels.white:
        return tf.cast(image * levels.white + 0.5, tf.uint16)
    return tf.cast(image * 255 + 0.5, tf.uint8)


def _opaque_gif(gif: tf.Tensor, background: int) -> tf.Tensor:
    """Paints the first frame's transparent colour, which TensorFlow would make black."""

    def palette_bytes(flags: tf.Tensor) -> tf.Tensor:
        return tf.where(flags >= 128, 3 * 2 ** (flags % 8 + 1), 0)

    shared_bytes = palette_bytes(encoded.numbers_at(gif, _GIF_FLAGS_AT, 1)[0])
    blocks_at = _GIF_PALETTE_AT + shared_bytes
    before, _ = encoded.split(tf.strings.substr(gif, blocks_at, -1), _GIF_CONTROL)
    control_at = blocks_at + tf.strings.length(before) + len(_GIF_CONTROL)
    # Flags, a delay, the transparent index and a zero. The frame's header usually follows.
    control = encoded.numbers_at(gif, control_at, 15)
    own_bytes = tf.where(tf.equal(control[5], ord(",")), palette_bytes(control[14]), 0)
    palette_at = tf.where(own_bytes > 0, control_at + 15, _GIF_PALETTE_AT)
    offset = 3 * control[3]
    is_transparent = (
        tf.equal(encoded.numbers_at(gif, blocks_at, 1)[0], ord("!"))
        & tf.equal(control[0] % 2, 1)
        & tf.equal(control[4], 0)
        & (offset < tf.where(own_bytes > 0, own_bytes, shared_bytes))
    )

    def painted() -> tf.Tensor:
        opaque = encoded.overwritten(gif, control_at, b"\0")
        return encoded.overwritten(opaque, palette_at + offset, bytes([background] * 3))

    return tf.cond(is_transparent, painted, lambda: gif)
