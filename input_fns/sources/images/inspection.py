"""Learns the format of images from a sample, and says what is wrong with one that differs."""

import collections
import contextlib
import io
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image

from input_fns.base import session
from input_fns.base.findings import BadRecord
from input_fns.base.settings import MAX_IMAGE_PIXELS
from input_fns.sources.images.decoding import IGNORED_LABEL, ImageFormat, mask_values

MAX_FILE_BYTES = 1 << 30

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP")
_MOST_KEPT = 1024
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B")


class Header(NamedTuple):
    size: tuple[int, int]
    is_grey: bool
    kind: str | None


def is_image(content: bytes) -> bool:
    with contextlib.suppress(Exception):
        return bool(Image.open(io.BytesIO(content), formats=_FORMATS))
    return False


def header_of(content: bytes) -> Header:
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
    return Header((image.height, image.width), image.mode in _GREY_MODES, image.format)


def fit_images(sample: Iterable[bytes], image_size: list[int] | None) -> ImageFormat:
    """Takes the most common size unless one is given, and colour if any image has it."""
    headers = []
    for content in sample:
        with contextlib.suppress(BadRecord):  # Checking each image will report it.
            headers.append(header_of(content))
    sizes = collections.Counter(header.size for header in headers).most_common(1)
    channels = 1 if all(header.is_grey for header in headers) else 3
    size = image_size or (sizes[0][0] if sizes else (1, 1))
    return ImageFormat([*size, channels][:3], resizes=image_size is not None)


def fit_masks(
    sample: Iterable[bytes], image_size: list[int] | None, more: Iterable[bytes] = ()
) -> ImageFormat:
    """Reads on in `more` for as long as there has been nothing but background."""
    values: set[int] = set()
    kept: list[bytes] = []
    with session.function_of_bytes(lambda png: tf.unique(_flat(mask_values(png)))[0]) as unique:
        for content in itertools.chain(sample, itertools.takewhile(lambda _: values <= {0}, more)):
            with contextlib.suppress(BadRecord, tf.errors.OpError):
                if header_of(content).kind == "PNG":
                    values.update(unique(content).tolist())
                    if len(kept) < _MOST_KEPT:
                        kept.append(content)
    like_images = fit_images(kept, image_size)
    is_binary = IGNORED_LABEL in values and values <= {0, IGNORED_LABEL}
    return ImageFormat(like_images.shape[:2], like_images.resizes, is_binary)


class Checked(NamedTuple):
    size: tuple[int, int]
    labels: list[int]
    """A mask's lowest and highest label, other than the ignored one."""


Check = Callable[[bytes], Checked]


@contextlib.contextmanager
def checking(form: ImageFormat, decodes: bool = True) -> Iterator[Check]:
    """Yields a function that raises BadRecord for what the pipeline could not decode."""
    with session.function_of_bytes(form.decode) as decode:

        def check(content: bytes) -> Checked:
            header = header_of(content)
            if form.is_mask and header.kind != "PNG":
                raise BadRecord(f"the mask is a {header.kind}. Save masks as PNG, which is exact.")
            if not form.resizes and list(header.size) != form.shape[:2]:
                raise BadRecord(
                    f"the image is {shown(header.size)}, but others are {shown(form.shape[:2])}. "
                    "--image-size resizes them all."
                )
            if not decodes and not form.is_mask:
                return Checked(header.size, [])
            try:
                decoded = decode(content)
            except tf.errors.OpError as error:
                raise BadRecord(_explain(header, error)) from None
            labels = decoded[decoded != IGNORED_LABEL] if form.is_mask else np.empty(0)
            return Checked(header.size, [labels.min(), labels.max()] if labels.size else [])

        yield check


def shown(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))


def _flat(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1])


def _explain(header: Header, error: tf.errors.OpError) -> str:
    if "the mask has colours]" in error.message:
        return "the mask has colours. Save each pixel's class as a grey level or a palette index."
    return f"the {header.kind} image is cut, damaged or of a kind that TensorFlow cannot decode."
