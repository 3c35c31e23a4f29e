"""The format of a run's images or masks, which takes an encoded one to a tensor of a set shape."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.sources.images import masks, pixels
from input_fns.sources.images.pixels import Reading


@dataclasses.dataclass(frozen=True)
class ImageFormat:
    shape: list[int]
    """Height, width and, except for a mask, channels."""
    resizes: bool
    is_binary: bool = False
    """A mask of black and white, where 255 is class 1 rather than the ignored label."""
    reading: Reading | None = None
    """None for a run that was trained on the pixels as TensorFlow's decoders give them."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "ImageFormat":
        return cls(**{**fields, "reading": reading_in(fields)})

    def to_json(self) -> dict[str, Any]:
        return {name: x for name, x in dataclasses.asdict(self).items() if x is not None}

    @property
    def is_mask(self) -> bool:
        return len(self.shape) == 2

    @property
    def white(self) -> int:
        """The decoded value that the model gets as 1."""
        return (self.reading and self.reading.white) or 255

    @property
    def _antialias(self) -> bool:
        return bool(self.reading and self.reading.antialias)

    def as_step(self, feature: str) -> dict[str, Any]:
        """Returns a step of an export's recipe."""
        does = "Decode the image to uint8 of this shape, which is height, width, and RGB or grey."
        if self.reading and self.reading.white:
            does = does.replace("uint8", "uint16")
            does += f" Keep 16-bit values, and multiply 8-bit ones by {self.white} / 255."
        if self.reading:
            does += (
                " Turn it as its EXIF orientation says, and lay it over the grey level "
                f"{self.reading.background} out of 255."
            )
        if self.resizes:
            smoothing = "antialiasing" if self._antialias else "no antialiasing"
            does += f" Resize it bilinearly, with half-pixel centres and {smoothing}, and round."
        return {"step": "decode", "does": does, "feature": feature, "shape": self.shape}

    def decode(self, content: tf.Tensor, is_plain: bool = False) -> tf.Tensor:
        """Returns a uint8 or uint16 image, or an int32 mask.

        Args:
            is_plain: whether the file's `Header` is known to say so, which spares a large graph.
        """
        return self.conformed(self.at_own_size(content, is_plain))

    def at_own_size(self, content: tf.Tensor, is_plain: bool) -> tf.Tensor:
        if self.is_mask:
            as_stored = is_plain or not self.reading
            return masks.as_stored(content) if as_stored else masks.as_shown(content)
        if not self.reading:
            return pixels.as_stored(content, self.shape[2])
        read = pixels.plain if is_plain else pixels.as_shown
        return read(content, self.shape[2], self.reading)

    def conformed(self, values: tf.Tensor) -> tf.Tensor:
        """Gives the result of `at_own_size` this format's classes and shape."""
        if self.is_binary and self.reading:
            values = masks.two_classes(values)
        elif self.is_binary:
            values = tf.where(tf.equal(values, masks.IGNORED_LABEL), 1, values)
        if self.resizes:
            values = resized(values, self.shape, self.is_mask, self._antialias)
        return tf.ensure_shape(values, self.shape)


def reading_in(fields: Mapping[str, Any]) -> Reading | None:
    """Returns the reading in the stored form of an image's format or a record's field."""
    return Reading(**fields["reading"]) if fields.get("reading") else None


def resized(
    image: tf.Tensor, size: Sequence[int], is_mask: bool = False, antialias: bool = False
) -> tf.Tensor:
    if image.shape.rank == 2:
        return resized(image[..., None], size, is_mask, antialias)[..., 0]
    if is_mask:
        return tf.image.resize(image, size[:2], "nearest")
    smooth = tf.image.resize(image, size[:2], antialias=antialias)
    return tf.cast(smooth + 0.5, image.dtype) if image.dtype.is_integer else smooth
