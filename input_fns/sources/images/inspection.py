"""Reads the header of an image or mask, and says what is wrong with one that misfits its format."""

import contextlib
import functools
import io
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image

from input_fns.base import session
from input_fns.base.findings import BadRecord, warn
from input_fns.base.settings import MAX_IMAGE_PIXELS
from input_fns.sources.images import masks, orientation, pixels
from input_fns.sources.images.decoding import ImageFormat

MAX_FILE_BYTES = 1 << 30

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B")
_PNG_GREY_WITH_ALPHA = 4
_LEAST_CONTRAST = 32
_BRIGHTEST_OF_14_BITS = 65  # In a 16-bit file, out of 255.


class Header(NamedTuple):
    size: tuple[int, int]
    is_grey: bool
    kind: str | None
    has_alpha: bool
    has_16_bits: bool
    turn: int
    """The EXIF orientation, which `size` takes into account."""

    @property
    def is_sideways(self) -> bool:
        return orientation.swaps_sides(self.turn)

    @property
    def is_plain(self) -> bool:
        """Whether TensorFlow's decoder alone reads it as a viewer does."""
        is_simple = not (self.has_alpha or self.has_16_bits) and self.turn == orientation.UPRIGHT
        return is_simple and self.kind in ("JPEG", "PNG")


def is_image(content: bytes) -> bool:
    with contextlib.suppress(Exception):
        return bool(Image.open(io.BytesIO(content), formats=_FORMATS))
    return False


def header_of(content: bytes, turns: bool) -> Header:
    """`turns` says whether the size is that after EXIF orientation."""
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
    turn = orientation.of_file(content) if turns else orientation.UPRIGHT
    has_16_bits = image.format == "PNG" and content[pixels.PNG_BIT_DEPTH_AT] == 16
    # Pillow opens this kind as RGBA.
    is_deep_grey = has_16_bits and content[pixels.PNG_COLOUR_TYPE_AT] == _PNG_GREY_WITH_ALPHA
    return Header(
        (image.width, image.height)
        if orientation.swaps_sides(turn)
        else (image.height, image.width),
        image.mode in _GREY_MODES or is_deep_grey,
        image.format,
        image.mode in ("RGBA", "LA") or "transparency" in image.info,
        has_16_bits,
        turn,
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
    return [x for x in levels if max(x - darkest, lightest - x) < _LEAST_CONTRAST]


@contextlib.contextmanager
def decoding(build: Callable[[tf.Tensor, bool], Any]) -> Iterator[Callable[[bytes, Header], Any]]:
    """Yields a function that runs `build(content, is_plain)`. Each graph is made at first need."""
    lock = threading.Lock()
    with contextlib.ExitStack() as stack:

        @functools.cache
        def function(is_plain: bool) -> Callable[[bytes], Any]:
            return stack.enter_context(session.function_of_bytes(lambda x: build(x, is_plain)))

        def run(content: bytes, header: Header) -> Any:
            with lock:
                chosen = function(header.is_plain)
            return chosen(content)

        yield run


class Checked(NamedTuple):
    header: Header
    labels: list[int]
    """A mask's lowest and highest label, other than the ignored one."""


Check = Callable[[bytes, str], Checked]
"""Takes an image and its place, for a warning."""


@contextlib.contextmanager
def checking(form: ImageFormat, decodes: bool = True) -> Iterator[Check]:
    """Yields a function that raises BadRecord for what the pipeline could not decode."""
    first_time = threading.Lock()  # The thread that gets it gives the one warning.

    def both(content: tf.Tensor, is_plain: bool) -> tuple[Any, tf.Tensor]:
        values = form.at_own_size(content, is_plain)
        return values if form.is_binary else (), form.conformed(values)

    with decoding(both) as decode:

        def check(content: bytes, place: str) -> Checked:
            header = header_of(content, turns=form.reading is not None)
            _check_header(header, form)
            if not decodes and not form.is_mask:
                return Checked(header, [])
            try:
                values, decoded = decode(content, header)
            except tf.errors.OpError as error:
                raise BadRecord(_explain(header, error)) from None
            if form.is_mask:
                return Checked(header, _label_range(values, decoded, form))
            _check_visible(content, header, decoded, form)
            if _is_rounded(header, form) and first_time.acquire(blocking=False):
                warn(
                    f"{place}: it has 16 bits, and is rounded to the 8 of the images sampled for "
                    "training. Other images may be like it."
                )
            return Checked(header, [])

        yield check


def check_pair(image: Header, mask: Header, may_be_scaled: bool = False) -> None:
    """Raises BadRecord for a mask that does not cover its image."""
    sizes = f"the mask is {shown(mask.size)}, but its image is {shown(image.size)}"
    if mask.size != image.size and image.is_sideways and mask.size == image.size[::-1]:
        raise BadRecord(
            f"{sizes} once turned as its EXIF orientation says. Turn the mask too, or remove the "
            "image's orientation."
        )
    if mask.size != image.size and not may_be_scaled:
        raise BadRecord(f"{sizes}.")


def shown(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))


def _check_header(header: Header, form: ImageFormat) -> None:
    if form.is_mask and header.kind != "PNG":
        raise BadRecord(f"the mask is a {header.kind}. Save masks as PNG, which is exact.")
    if not form.resizes and list(header.size) != form.shape[:2]:
        turned = " once turned as its EXIF orientation says" if header.is_sideways else ""
        raise BadRecord(
            f"the image is {shown(header.size)}{turned}, but others are {shown(form.shape[:2])}. "
            "--image-size resizes them all."
        )


def _label_range(values: Any, decoded: Any, form: ImageFormat) -> list[int]:
    if form.is_binary and form.reading and masks.has_areas_of_classes(values):
        raise BadRecord(
            "the mask has areas of grey, but the masks sampled for training are black and white. "
            "Number the classes from 0 in all of them."
        )
    labels = decoded[decoded != masks.IGNORED_LABEL]
    return [labels.min(), labels.max()] if labels.size else []


def _check_visible(content: bytes, header: Header, decoded: Any, form: ImageFormat) -> None:
    """Raises BadRecord for an image that is blank when it is read like the training sample."""
    if form.reading is None:
        return
    if _is_rounded(header, form) and decoded.max() * 255.0 < _BRIGHTEST_OF_14_BITS * form.white:
        raise BadRecord(
            "it has 16 bits, and is nearly black when rounded to the 8 of the images sampled for "
            "training. Save all images with the same number of bits."
        )
    is_faint = header.has_alpha and np.ptp(decoded) * 255.0 < _LEAST_CONTRAST * form.white
    if is_faint and hiding_backgrounds(content, [form.reading.background]):
        raise BadRecord(
            f"its drawing cannot be seen over the grey level {form.reading.background}, which "
            "replaces transparency in this run. Save it with a background."
        )


def _is_rounded(header: Header, form: ImageFormat) -> bool:
    return header.has_16_bits and form.reading is not None and not form.reading.white


def _explain(header: Header, error: tf.errors.OpError) -> str:
    if "the mask has colours]" in error.message:
        return "the mask has colours. Save each pixel's class as a grey level or a palette index."
    if header.kind == "WEBP" and not hasattr(tf.raw_ops, "DecodeWebP"):
        return f"TensorFlow {tf.__version__} cannot decode WebP. Convert it to PNG, or upgrade."
    return f"the {header.kind} image is cut, damaged or of a kind that TensorFlow cannot decode."
