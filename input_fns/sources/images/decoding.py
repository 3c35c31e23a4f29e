"""The format of a run's images or masks, which takes an encoded one to a tensor of a set shape."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.sources.images import readings


@dataclasses.dataclass(frozen=True)
class ImageFormat:
    """The shape of a run's images or masks, and the way in which it reads them."""

    shape: list[int]
    """Height, width and, except for a mask, channels."""
    resizes: bool
    is_binary: bool
    """A mask of black and white, where 255 is class 1 rather than the ignored label."""
    reading: readings.Reading

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "ImageFormat":
        """Reads what `to_json` returned."""
        return cls(**{**stored, "reading": readings.from_json(stored.get("reading"))})

    def to_json(self) -> dict[str, Any]:
        """Returns the format as `data.json` holds it."""
        fields = vars(self) | {"reading": self.reading.to_json()}
        return {name: value for name, value in fields.items() if value is not None}

    @property
    def is_mask(self) -> bool:
        """Whether each pixel is a class, rather than a colour."""
        return len(self.shape) == 2

    @property
    def white(self) -> int:
        """The decoded value that the model gets as 1."""
        return self.reading.white

    def as_step(self, feature: str) -> dict[str, Any]:
        """Returns a step of an export's recipe."""
        does = self.reading.in_words()
        if self.resizes:
            smoothing = "antialiasing" if self.reading.antialias else "no antialiasing"
            does += f" Resize it bilinearly, with half-pixel centres and {smoothing}, and round."
        return {"step": "decode", "does": does, "feature": feature, "shape": self.shape}

    def decode(self, content: tf.Tensor, is_plain: bool = False) -> tf.Tensor:
        """Returns a uint8 or uint16 image, or an int32 mask.

        Args:
            is_plain: whether the file's `Header` is known to say so, which spares a large graph.
        """
        return self.conformed(self.at_own_size(content, is_plain))

    def at_own_size(self, content: tf.Tensor, is_plain: bool) -> tf.Tensor:
        """Decodes an image or a mask, without resizing it."""
        if self.is_mask:
            return self.reading.mask(content, is_plain)
        return self.reading.image(content, self.shape[2], is_plain)

    def conformed(self, values: tf.Tensor) -> tf.Tensor:
        """Gives the result of `at_own_size` this format's classes and shape."""
        if self.is_binary:
            values = self.reading.two_classes(values)
        if self.resizes:
            values = resized(values, self.shape, self.is_mask, self.reading.antialias)
        return tf.ensure_shape(values, self.shape)


def resized(
    image: tf.Tensor, size: Sequence[int], is_mask: bool = False, antialias: bool = False
) -> tf.Tensor:
    """Resizes an image or a batch bilinearly, or a mask to the nearest pixel. The dtype stays."""
    if image.shape.rank == 2:
        return resized(image[..., None], size, is_mask, antialias)[..., 0]
    if is_mask:
        return tf.image.resize(image, size[:2], "nearest")
    smooth = tf.image.resize(image, size[:2], antialias=antialias)
    return tf.cast(smooth + 0.5, image.dtype) if image.dtype.is_integer else smooth
