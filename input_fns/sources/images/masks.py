"""Reads the classes in a PNG mask, and tells the greys of a smoothed edge from classes."""

import dataclasses
import zlib
from typing import Any

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from input_fns.sources.images import orientation, pixels

IGNORED_LABEL = 255

_GREY_PALETTE = b"PLTE" + bytes(value for value in range(256) for _ in range(3))
_GREY_PALETTE_CHUNK = (
    (768).to_bytes(4, "big") + _GREY_PALETTE + zlib.crc32(_GREY_PALETTE).to_bytes(4, "big")
)
_WITH_PALETTE, _LEAST_WITH_ALPHA = 3, 4
_HALF = 128
_NOISE = 16  # How far compression moves black and white.
_MANY_LEVELS = 32


def as_stored(png: tf.Tensor) -> tf.Tensor:
    """Returns the numbers that a PNG stores. TensorFlow alone would give colours or brightness."""
    bit_depth, colour_type = _header(png)
    has_palette = tf.equal(colour_type, _WITH_PALETTE)
    png = tf.cond(has_palette, lambda: _with_grey_palette(png), lambda: png)
    colours = tf.cast(tf.io.decode_png(png, channels=3, dtype=tf.uint16), tf.int32)
    return _grey(colours) // _step(tf.where(has_palette, 8, bit_depth))


def as_shown(png: tf.Tensor) -> tf.Tensor:
    """Returns a PNG's numbers upright. Those of a one-colour transparent layer are its alpha."""
    bit_depth, colour_type = _header(png)

    def layer() -> tf.Tensor:
        rgba = tf.cast(pixels.png_with_alpha(png), tf.int32)
        colours, alpha = rgba[..., :3], rgba[..., 3]
        is_drawn = tf.reduce_all(tf.equal(colours, colours[:1, :1])) & tf.reduce_any(alpha < 65535)
        return tf.cond(is_drawn, lambda: alpha // 257, lambda: _grey(colours) // _step(bit_depth))

    values = tf.cond(colour_type >= _LEAST_WITH_ALPHA, layer, lambda: as_stored(png))
    return orientation.upright(values, png)


def two_classes(values: tf.Tensor) -> tf.Tensor:
    """Rounds a mask of black and white to 0 and 1, unless it holds those already."""
    return tf.cast(values >= tf.where(tf.reduce_max(values) > 1, _HALF, 1), tf.int32)


def has_areas_of_classes(values: npt.NDArray[Any]) -> bool:
    """Whether rounding it to black and white would lose more than the greys of edges."""
    between = (values > 0) & (values != IGNORED_LABEL) & (values != IGNORED_LABEL - 1)
    return bool(values.max() > 1 and 2 * _flat(values, between) > between.sum())


@dataclasses.dataclass
class Tally:
    """The values in some masks, and how their greys lie."""

    values: set[int] = dataclasses.field(default_factory=set)
    pixels: int = 0
    greys: int = 0
    flat_greys: int = 0
    has_palette: bool = False

    def add(self, png: bytes, values: npt.NDArray[Any]) -> None:
        """Counts one mask, given as its file and its decoded values."""
        is_grey = (values >= _NOISE) & (values <= IGNORED_LABEL - _NOISE)
        self.values.update(np.flatnonzero(np.bincount(values.ravel())).tolist())
        self.pixels += values.size
        self.greys += int(is_grey.sum())
        self.flat_greys += _flat(values, is_grey)
        self.has_palette |= png[pixels.PNG_COLOUR_TYPE_AT] == _WITH_PALETTE

    @property
    def is_black_and_white(self) -> bool:
        """Whether the masks hold 255, and besides that only 0."""
        return IGNORED_LABEL in self.values and self.values <= {0, IGNORED_LABEL}

    @property
    def is_smoothed(self) -> bool:
        """Whether they are black and white but for edges. A class would fill an area."""
        is_trimap = len(self.values) <= 3
        if self.has_palette or is_trimap or max(self.values) > IGNORED_LABEL:
            return False
        has_light_greys = any(_HALF - 1 <= value < IGNORED_LABEL for value in self.values)
        has_white = IGNORED_LABEL in self.values or len(self.values) >= _MANY_LEVELS
        are_edges = 2 * self.greys < self.pixels and 10 * self.flat_greys <= self.greys
        return has_light_greys and has_white and are_edges and self.greys > 0


def _flat(values: npt.NDArray[Any], among: npt.NDArray[Any]) -> int:
    """Counts the chosen pixels that equal their four neighbours."""
    if not among.any():
        return 0
    around = np.pad(values, 1, "edge")
    for neighbour in (around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:]):
        among = among & (values == neighbour)
    return int(among.sum())


def _header(png: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a PNG's bit depth and colour type."""
    header = tf.io.decode_raw(tf.strings.substr(png, pixels.PNG_BIT_DEPTH_AT, 2), tf.uint8)
    return tf.cast(header[0], tf.int32), tf.cast(header[1], tf.int32)


def _step(bit_depth: tf.Tensor) -> tf.Tensor:
    """Returns the 16-bit value to which decoding stretches a stored 1."""
    return 65535 // (2**bit_depth - 1)


def _grey(colours: tf.Tensor) -> tf.Tensor:
    is_grey = tf.reduce_all(tf.equal(colours, colours[..., :1]))
    with tf.control_dependencies([tf.Assert(is_grey, ["the mask has colours"])]):
        return tf.identity(colours[..., 0])


def _with_grey_palette(png: tf.Tensor) -> tf.Tensor:
    """Replaces a PNG's palette by one in which each index is its own grey level."""
    parts = tf.strings.split(png, "PLTE", maxsplit=1)
    before, after = parts[0], parts[1]
    length = tf.io.decode_raw(tf.strings.substr(before, -4, 4), tf.int32, little_endian=False)[0]
    head = tf.strings.substr(before, 0, tf.strings.length(before) - 4)
    tail = tf.strings.substr(after, length + 4, tf.strings.length(after))
    return tf.strings.join([head, _GREY_PALETTE_CHUNK, tail])
