"""Reads what an image file says about itself, with Pillow and without a graph."""

import contextlib
import io
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image

from input_fns.base.findings import BadRecord
from input_fns.base.settings import MAX_IMAGE_PIXELS
from input_fns.sources.images import orientation, pixels

LEAST_CONTRAST = 32
"""The smallest difference in grey levels, out of 255, that counts as visible."""

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B")
_PNG_GREY_WITH_ALPHA = 4


class Header(NamedTuple):
    """The size and the kind of an image, as far as they show without decoding it."""

    size: tuple[int, int]
    is_grey: bool
    kind: str | None
    has_alpha: bool
    has_16_bits: bool
    turn: int
    """The EXIF orientation, which `size` takes into account."""

    @property
    def is_sideways(self) -> bool:
        """Whether turning it upright swaps its height and its width."""
        return orientation.swaps_sides(self.turn)

    @property
    def is_plain(self) -> bool:
        """Whether TensorFlow's decoder alone reads it as a viewer does."""
        is_simple = not (self.has_alpha or self.has_16_bits) and self.turn == orientation.UPRIGHT
        return is_simple and self.kind in ("JPEG", "PNG")


def is_image(content: bytes) -> bool:
    """Returns whether the bytes start as those of an image that can be decoded."""
    with contextlib.suppress(Exception):
        return bool(Image.open(io.BytesIO(content), formats=_FORMATS))
    return False


def read(content: bytes, orientation_of: Callable[[bytes], int]) -> Header:
    """Returns an image's header, or raises BadRecord for one that TensorFlow cannot take."""
    too_large = BadRecord(
        f"the image is above the limit of {MAX_IMAGE_PIXELS:,} pixels. Shrink it."
    )
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except Exception:  # Pillow's parsers raise many kinds.
        raise BadRecord(
            "it is not a JPEG, PNG, GIF, BMP or WebP image, or is damaged. Convert it to one."
        ) from None
    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise too_large
    if image.format == "BMP" and image.mode == "P":
        raise BadRecord("TensorFlow decodes a BMP with a palette wrongly. Convert it to PNG.")
    turn = orientation_of(content)
    width, height = image.size
    has_16_bits = image.format == "PNG" and content[pixels.PNG_BIT_DEPTH_AT] == 16
    # Pillow opens this kind as RGBA.
    is_deep_grey = has_16_bits and content[pixels.PNG_COLOUR_TYPE_AT] == _PNG_GREY_WITH_ALPHA
    return Header(
        size=(width, height) if orientation.swaps_sides(turn) else (height, width),
        is_grey=image.mode in _GREY_MODES or is_deep_grey,
        kind=image.format,
        has_alpha=image.mode in ("RGBA", "LA") or "transparency" in image.info,
        has_16_bits=has_16_bits,
        turn=turn,
    )


def hiding_backgrounds(content: bytes, levels: Iterable[int]) -> list[int]:
    """Returns the grey levels over which the drawing in a transparent image could not be seen."""
    try:
        rgba = np.asarray(Image.open(io.BytesIO(content), formats=_FORMATS).convert("RGBA"))
    except Exception:  # Decoding it will report that.
        return []
    alpha = rgba[..., 3]
    if alpha.min() == alpha.max():
        return []
    ink = rgba[alpha > alpha.max() // 2, :3]
    darkest, lightest = int(ink.min()), int(ink.max())
    return [x for x in levels if max(x - darkest, lightest - x) < LEAST_CONTRAST]


def dimensions(shape: Iterable[int]) -> str:
    """Returns a shape as messages show it, such as `28x28`."""
    return "x".join(map(str, shape))
