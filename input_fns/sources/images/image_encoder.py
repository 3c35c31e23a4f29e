"""The encoder of image files: the shape of the images and masks, and the way they are read."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any

from typing_extensions import override

from estimator_kit.contract.encoder import Encoder
from estimator_kit.contract.keys import INPUTS_KEY
from input_fns.base.data_source import LABELS
from input_fns.sources.images.decoding import ImageFormat


class EncoderWithImages(Encoder):
    """An encoder of data that may hold images, so that files and records read theirs alike."""

    @property
    @abc.abstractmethod
    def image_format(self) -> ImageFormat | None:
        """The format of the training data's images, if it has any."""


@dataclasses.dataclass(eq=False)
class ImageEncoder(EncoderWithImages):
    """How the training images were decoded. An export decodes an Example's in the same way."""

    kind = "images"

    images: ImageFormat
    masks: ImageFormat | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], classes: list[str] | None) -> "ImageEncoder":
        """Reads what `to_json` returned."""
        masks = ImageFormat.from_json(stored[LABELS]) if LABELS in stored else None
        return cls(ImageFormat.from_json(stored[INPUTS_KEY]), masks)

    @override
    def to_json(self) -> dict[str, Any]:
        return {key: form.to_json() for key, form in self.formats.items()}

    @property
    @override
    def image_format(self) -> ImageFormat:
        return self.images

    @property
    def formats(self) -> dict[str, ImageFormat]:
        """The format of each of the pipeline's columns that is read from a file."""
        if self.masks is None:
            return {INPUTS_KEY: self.images}
        return {INPUTS_KEY: self.images, LABELS: self.masks}
