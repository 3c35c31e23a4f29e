"""The two ways in which a run reads its images. `from_json` chooses one when a run is loaded.

A new run reads them `AsShown`. A run whose `data.json` has no "reading" was trained on the pixels
`AsStored`, and must go on getting those.
"""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
from typing_extensions import override

from input_fns.base.findings import BadRecord
from input_fns.base.stores import Array
from input_fns.sources.images import headers, masks, orientation, pixels
from input_fns.sources.images.headers import Header

_BRIGHTEST_OF_14_BITS = 65  # In a 16-bit file, out of 255.


class Reading(abc.ABC):
    """A way from the bytes of an image or a mask to its values, and the checks that go with it."""

    antialias: bool
    """Whether shrinking averages the pixels, as it did for a pretrained model's data."""
    has_step_in_records: ClassVar[bool]
    """Whether the recipe of a model of records describes the decoding in a step of its own."""

    @property
    @abc.abstractmethod
    def white(self) -> int:
        """The decoded value that the model gets as 1."""

    @abc.abstractmethod
    def to_json(self) -> dict[str, Any] | None:
        """Returns what `data.json` holds under "reading", or None to leave that out."""

    @abc.abstractmethod
    def in_words(self) -> str:
        """Says how to decode an image, for an export's recipe."""

    @abc.abstractmethod
    def for_masks(self) -> "Reading":
        """Returns the reading of the masks that go with images which are read in this way."""

    @abc.abstractmethod
    def header(self, content: bytes) -> Header:
        """Returns a file's header, with the size that it will decode to. Raises BadRecord."""

    @abc.abstractmethod
    def image(self, content: tf.Tensor, channels: int, is_plain: bool) -> tf.Tensor:
        """Decodes an image at its own size. `is_plain` says that its `Header` is."""

    @abc.abstractmethod
    def mask(self, png: tf.Tensor, is_plain: bool) -> tf.Tensor:
        """Decodes a mask at its own size, to int32."""

    @abc.abstractmethod
    def two_classes(self, values: tf.Tensor) -> tf.Tensor:
        """Turns a mask of black and white into the classes 0 and 1."""

    def has_smoothed_edges(self, tally: masks.Tally) -> bool:
        """Returns whether the greys in these masks are edges, which `two_classes` will round."""
        return False

    def check_two_classes(self, values: Array) -> None:  # noqa: B027
        """Raises BadRecord for a mask of which `two_classes` would lose whole classes."""

    def check_visible(self, content: bytes, header: Header, decoded: Array) -> None:  # noqa: B027
        """Raises BadRecord for an image that is blank when it is read in this way."""

    def loses_bits(self, header: Header) -> bool:
        """Returns whether to warn that the image's 16 bits are rounded to 8."""
        return False


@dataclasses.dataclass(frozen=True)
class AsStored(Reading):
    """Takes the pixels as TensorFlow's decoders give them: unturned, without alpha, in 8 bits."""

    antialias = False
    has_step_in_records = False

    @property
    @override
    def white(self) -> int:
        return 255

    @override
    def to_json(self) -> None:
        return None

    @override
    def in_words(self) -> str:
        return _decode_to("uint8")

    @override
    def for_masks(self) -> Reading:
        return self

    @override
    def header(self, content: bytes) -> Header:
        return headers.read(content, lambda _: orientation.UPRIGHT)

    @override
    def image(self, content: tf.Tensor, channels: int, is_plain: bool) -> tf.Tensor:
        return pixels.as_stored(content, channels)

    @override
    def mask(self, png: tf.Tensor, is_plain: bool) -> tf.Tensor:
        return masks.as_stored(png)

    @override
    def two_classes(self, values: tf.Tensor) -> tf.Tensor:
        return tf.where(tf.equal(values, masks.IGNORED_LABEL), 1, values)


@dataclasses.dataclass(frozen=True)
class AsShown(Reading):
    """Takes the pixels as a viewer shows them: upright, over a background, and with all bits."""

    levels: pixels.Levels = dataclasses.field(default_factory=pixels.Levels)
    antialias: bool = False
    has_step_in_records = True

    @property
    @override
    def white(self) -> int:
        return self.levels.white or 255

    @override
    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self.levels) | {"antialias": self.antialias}

    @override
    def in_words(self) -> str:
        decode = _decode_to("uint8")
        if self.levels.white:
            decode = _decode_to("uint16")
            decode += f" Keep 16-bit values, and multiply 8-bit ones by {self.white} / 255."
        return (
            f"{decode} Turn it as its EXIF orientation says, and lay it over the grey level "
            f"{self.levels.background} out of 255."
        )

    @override
    def for_masks(self) -> Reading:
        return AsShown()

    @override
    def header(self, content: bytes) -> Header:
        return headers.read(content, orientation.read)

    @override
    def image(self, content: tf.Tensor, channels: int, is_plain: bool) -> tf.Tensor:
        read = pixels.plain if is_plain else pixels.as_shown
        return read(content, channels, self.levels)

    @override
    def mask(self, png: tf.Tensor, is_plain: bool) -> tf.Tensor:
        return masks.as_stored(png) if is_plain else masks.as_shown(png)

    @override
    def two_classes(self, values: tf.Tensor) -> tf.Tensor:
        return masks.two_classes(values)

    @override
    def has_smoothed_edges(self, tally: masks.Tally) -> bool:
        return tally.is_smoothed

    @override
    def check_two_classes(self, values: Array) -> None:
        if masks.has_areas_of_classes(values):
            raise BadRecord(
                "the mask has areas of grey, but the masks sampled for training are black and "
                "white. Number the classes from 0 in all of them."
            )

    @override
    def check_visible(self, content: bytes, header: Header, decoded: Array) -> None:
        if self.loses_bits(header) and decoded.max() * 255.0 < _BRIGHTEST_OF_14_BITS * self.white:
            raise BadRecord(
                "it has 16 bits, and is nearly black when rounded to the 8 of the images sampled "
                "for training. Save all images with the same number of bits."
            )
        background, least_contrast = self.levels.background, headers.LEAST_CONTRAST * self.white
        is_faint = header.has_alpha and np.ptp(decoded) * 255.0 < least_contrast
        if is_faint and headers.hiding_backgrounds(content, [background]):
            raise BadRecord(
                f"its drawing cannot be seen over the grey level {background}, which "
                "replaces transparency in this run. Save it with a background."
            )

    @override
    def loses_bits(self, header: Header) -> bool:
        return header.has_16_bits and not self.levels.white


AS_STORED = AsStored()


def from_json(stored: Mapping[str, Any] | None) -> Reading:
    """Returns a stored run's reading, given what its `data.json` holds under "reading"."""
    if not stored:
        return AS_STORED
    levels = pixels.Levels(stored["background"], stored["white"])
    return AsShown(levels, stored.get("antialias", False))  # Earlier runs did not store it.


def _decode_to(dtype: str) -> str:
    return f"Decode the image to {dtype} of this shape, which is height, width, and RGB or grey."
