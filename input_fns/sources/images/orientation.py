"""Reads an image's EXIF orientation, in Python and in a graph, and turns the image upright."""

import contextlib

import tensorflow as tf
from PIL import Image

from input_fns.sources.images import encoded

UPRIGHT = 1

_FIRST_SIDEWAYS = 5
_TAG, _LONG = 274, 4
_JPEG_MARKER = b"Exif\0\0"
_MARKERS = {b"\x89P": b"eXIf", b"RI": b"EXIF"}
"""What precedes the EXIF data of a PNG and a WebP, by the file's first bytes."""
_PNG_PIXELS = b"IDAT"  # EXIF data counts only before them.
_BYTE_ORDERS = (b"II*\0", b"MM\0*")
# WebP puts a length after its marker, and some writers then add JPEG's.
_GAPS = (0, 4, 6, 10)
_MOST_TAGS, _TAG_BYTES = 128, 12
_MIRRORS = [(each in (3, 4, 7, 8), each in (2, 3, 6, 7)) for each in range(9)]
"""Whether an orientation reverses the rows and the columns, after any swap of the two."""


def read(content: bytes) -> int:
    """Returns the orientation, from 1 to 8. Damaged EXIF data counts as none, as in a viewer."""
    if content.startswith(b"\x89P"):
        content = content[: content.find(_PNG_PIXELS)]
    after = content.partition(_MARKERS.get(content[:2], _JPEG_MARKER))[2]
    gap = next((gap for gap in _GAPS if after.startswith(_BYTE_ORDERS, gap)), None)
    if gap is None:
        return UPRIGHT
    exif, found = Image.Exif(), None
    with contextlib.suppress(Exception):  # Pillow raises many kinds.
        exif.load(after[gap:])
        found = exif.get(_TAG)
    return found if isinstance(found, int) and 1 <= found <= 8 else UPRIGHT


def swaps_sides(orientation: int) -> bool:
    """Returns whether turning the image upright swaps its height and its width."""
    return orientation >= _FIRST_SIDEWAYS


def upright(image: tf.Tensor, content: tf.Tensor) -> tf.Tensor:
    """Turns and mirrors the pixels of the file `content` as its EXIF data says."""
    marker, first = tf.constant(_JPEG_MARKER), tf.strings.substr(content, 0, 2)
    for signature, its_marker in _MARKERS.items():
        marker = tf.where(tf.equal(first, signature), its_marker, marker)
    before, after = encoded.split(content, marker)
    is_late = tf.strings.regex_full_match(before, rf"\CPNG\C*{_PNG_PIXELS.decode()}\C*")
    found = tf.cond(tf.equal(after, b"") | is_late, lambda: UPRIGHT, lambda: _orientation(after))
    turned = tf.cond(tf.equal(found, UPRIGHT), lambda: image, lambda: _turned(image, found))
    return tf.ensure_shape(turned, [None, None, *image.shape[2:]])


def _orientation(after_marker: tf.Tensor) -> tf.Tensor:
    """Finds the orientation in the EXIF data that follows a marker, in a graph."""
    heads = tf.strings.substr(encoded.start(after_marker, 16), _GAPS, [4] * len(_GAPS))
    is_head = tf.equal(heads[:, None], _BYTE_ORDERS)
    found = tf.argmax(tf.cast(tf.reshape(is_head, [-1]), tf.int32), output_type=tf.int32)
    start, is_big_endian = tf.gather(_GAPS, found // 2), tf.equal(found % 2, 1)

    def number(digits: tf.Tensor) -> tf.Tensor:
        weights = [256**place for place in range(digits.shape[-1])]
        return tf.reduce_sum(digits * tf.where(is_big_endian, weights[::-1], weights), -1)

    directory = start + number(encoded.numbers_at(after_marker, start + 4, 4))
    listed = encoded.numbers_at(after_marker, directory, 2 + _MOST_TAGS * _TAG_BYTES)
    tags = tf.reshape(listed[2:], [_MOST_TAGS, _TAG_BYTES])
    is_wanted = tf.equal(number(tags[:, :2]), _TAG) & (tf.range(_MOST_TAGS) < number(listed[:2]))
    is_long = tf.equal(number(tags[:, 2:4]), _LONG)
    values = tf.where(is_long, number(tags[:, 8:]), number(tags[:, 8:10]))
    value = tf.reduce_max(tf.where(is_wanted, values, UPRIGHT))
    return tf.where(tf.reduce_any(is_head) & (value >= 1) & (value <= 8), value, UPRIGHT)


def _turned(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    rest = list(range(2, image.shape.rank))
    axes = tf.where(orientation >= _FIRST_SIDEWAYS, [1, 0, *rest], [0, 1, *rest])
    mirrored = tf.reshape(tf.where(tf.gather(_MIRRORS, orientation)), [-1])
    return tf.reverse(tf.transpose(image, axes), mirrored)
