"""Decodes an image or a mask on trial, and says what is wrong with one that misfits its format."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from input_fns.base import session
from input_fns.base.findings import BadRecord, warn
from input_fns.sources.images import masks
from input_fns.sources.images.decoding import ImageFormat
from input_fns.sources.images.headers import Header, dimensions

MAX_FILE_BYTES = 1 << 30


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
    """What the check of a good image or mask found."""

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
            header = form.reading.header(content)
            _check_header(header, form)
            if not decodes and not form.is_mask:
                return Checked(header, [])
            try:
                values, decoded = decode(content, header)
            except tf.errors.OpError as error:
                raise BadRecord(_explain(header, error)) from None
            if form.is_mask:
                return Checked(header, _label_range(values, decoded, form))
            form.reading.check_visible(content, header, decoded)
            if form.reading.loses_bits(header) and first_time.acquire(blocking=False):
                warn(
                    f"{place}: it has 16 bits, and is rounded to the 8 of the images sampled for "
                    "training. Other images may be like it."
                )
            return Checked(header, [])

        yield check


class FileCheck:
    """Refuses a file to predict from that training would have refused, with a UsageError."""

    def __init__(self, form: ImageFormat) -> None:
        self._form = form
        self._sessions = contextlib.ExitStack()  # They stay open for as long as this object lives.
        self._check = self._sessions.enter_context(checking(form))

    def quickly(self, content: bytes, place: str) -> None:
        """Checks the header, and decodes only an image that the model might see as blank."""
        with _as_usage_error(place):
            header = self._form.reading.header(content)
            _check_header(header, self._form)
        if header.has_alpha or header.has_16_bits:
            self.thoroughly(content, place)

    def thoroughly(self, content: bytes, place: str) -> None:
        """Decodes the image too."""
        with _as_usage_error(place):
            self._check(content, place)


@contextlib.contextmanager
def _as_usage_error(place: str) -> Iterator[None]:
    try:
        yield
    except BadRecord as problem:
        raise UsageError(f"{place}: {problem}") from None


def check_pair(image: Header, mask: Header, may_be_scaled: bool = False) -> None:
    """Raises BadRecord for a mask that does not cover its image."""
    sizes = f"the mask is {dimensions(mask.size)}, but its image is {dimensions(image.size)}"
    if mask.size != image.size and image.is_sideways and mask.size == image.size[::-1]:
        raise BadRecord(
            f"{sizes} once turned as its EXIF orientation says. Turn the mask too, or remove the "
            "image's orientation."
        )
    if mask.size != image.size and not may_be_scaled:
        raise BadRecord(f"{sizes}.")


def _check_header(header: Header, form: ImageFormat) -> None:
    if form.is_mask and header.kind != "PNG":
        raise BadRecord(f"the mask is a {header.kind}. Save masks as PNG, which is exact.")
    if not form.resizes and list(header.size) != form.shape[:2]:
        turned = " once turned as its EXIF orientation says" if header.is_sideways else ""
        raise BadRecord(
            f"the image is {dimensions(header.size)}{turned}, but others are "
            f"{dimensions(form.shape[:2])}. --image-size resizes them all."
        )


def _label_range(values: Any, decoded: Any, form: ImageFormat) -> list[int]:
    if form.is_binary:
        form.reading.check_two_classes(values)
    labels = decoded[decoded != masks.IGNORED_LABEL]
    return [labels.min(), labels.max()] if labels.size else []


def _explain(header: Header, error: tf.errors.OpError) -> str:
    if "the mask has colours]" in error.message:
        return "the mask has colours. Save each pixel's class as a grey level or a palette index."
    if header.kind == "WEBP" and not hasattr(tf.raw_ops, "DecodeWebP"):
        return f"TensorFlow {tf.__version__} cannot decode WebP. Convert it to PNG, or upgrade."
    return f"the {header.kind} image is cut, damaged or of a kind that TensorFlow cannot decode."
