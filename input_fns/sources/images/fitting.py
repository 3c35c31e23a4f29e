"""Learns the format of images and masks from a sample of the training data."""

import collections
import contextlib
import dataclasses
import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from estimator_kit.contract.keys import INPUTS_KEY
from estimator_kit.pretrained.model import Pretrained
from input_fns.base.findings import BadRecord, warn
from input_fns.base.fitted_state import FittedState
from input_fns.sources.images import inspection, masks, pixels
from input_fns.sources.images.decoding import ImageFormat, reading_in
from input_fns.sources.images.inspection import Header
from input_fns.sources.images.pixels import Reading

_BACKGROUNDS = (255, 0, 128)
_SENSOR_BITS = (8, 10, 12, 14, 16)


@dataclasses.dataclass(frozen=True)
class Fitter:
    name: str
    like: FittedState | None
    """Images in files and in records are read alike, whichever of them the run was trained on."""
    pretrained: Pretrained | None = None

    def images(self, sample: Iterable[bytes], image_size: list[int] | None) -> ImageFormat:
        """Takes the most common size unless one is given, and colour if any image has it."""
        headers, lost, brightest = [], collections.Counter[int](), 0
        with inspection.decoding(lambda png, _: _brightest(png)) as brightest_in:
            for content in sample:
                # Checking each image will report a bad one.
                with contextlib.suppress(BadRecord, tf.errors.OpError):
                    headers.append(header := inspection.header_of(content, self._turns))
                    if header.has_16_bits:
                        brightest = max(brightest, 1, int(brightest_in(content, header)))
                    if header.has_alpha:
                        lost.update(inspection.hiding_backgrounds(content, _BACKGROUNDS))
        if (trained := self._trained) is not None:
            return _format(headers, image_size or self._usual_size, reading_in(trained))
        background = min(_BACKGROUNDS, key=lost.__getitem__)
        reading = Reading(background, self._white(brightest), bool(self._usual_size))
        return _format(headers, image_size or self._usual_size, reading)

    def masks(
        self, sample: Iterable[bytes], image_size: list[int] | None, more: Iterable[bytes] = ()
    ) -> ImageFormat:
        """Reads on in `more` for as long as there has been nothing but background."""
        headers, tally = [], masks.Tally()
        more = itertools.takewhile(lambda _: tally.values <= {0}, more)
        reading = Reading() if self._turns else None
        with inspection.decoding(ImageFormat([1, 1], False, reading=reading).at_own_size) as read:
            for content in itertools.chain(sample, more):
                with contextlib.suppress(BadRecord, tf.errors.OpError):
                    if (header := inspection.header_of(content, self._turns)).kind == "PNG":
                        tally.add(content, read(content, header))
                        headers.append(header)
        is_smoothed = self._turns and tally.is_smoothed
        if is_smoothed:
            warn(
                f"The masks of {self.name} are black and white with smoothed edges, so grey levels "
                "from 128 up are class 1 and the others class 0. If each level is a class, save "
                "the masks with a palette."
            )
        form = _format(headers, image_size or self._usual_size, reading)
        is_binary = tally.is_black_and_white or is_smoothed
        return dataclasses.replace(form, shape=form.shape[:2], is_binary=is_binary)

    @property
    def _trained(self) -> Mapping[str, Any] | None:
        """The stored form of the training data's images, if it has any."""
        if self.like and self.like.kind == "images":
            return dict(self.like.fitted[INPUTS_KEY])
        fields = self.like.fitted["fields"] if self.like and self.like.kind == "records" else {}
        return next((each for each in fields.values() if each["kind"] == "image"), None)

    @property
    def _usual_size(self) -> list[int] | None:
        """A pretrained model's, or that to which the training data was resized."""
        if (trained := self._trained) is not None:
            return trained["shape"][-3:-1] if trained["resizes"] else None
        return self.pretrained.config.get("image_size") if self.pretrained else None

    @property
    def _turns(self) -> bool:
        return self._trained is None or "reading" in self._trained

    def _white(self, brightest: int) -> int | None:
        """Cameras and scanners put 10 to 14 bits in a 16-bit file, which would be nearly black."""
        if not brightest:
            return None
        bits = next(bits for bits in _SENSOR_BITS if brightest < 2**bits)
        if bits < 16:
            warn(
                f"The 16-bit images sampled from {self.name} use {bits} bits, so pixels are "
                f"divided by {2**bits - 1:,}. Do the same to those that you give an export."
            )
        return int(2**bits - 1)


def _brightest(png: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.cast(pixels.png_with_alpha(png)[..., :3], tf.int32))


def _format(headers: list[Header], size: list[int] | None, reading: Reading | None) -> ImageFormat:
    sizes = collections.Counter(header.size for header in headers).most_common(1)
    channels = 1 if all(header.is_grey for header in headers) else 3
    shape = [*(size or (sizes[0][0] if sizes else (1, 1))), channels][:3]
    return ImageFormat(shape, resizes=size is not None, reading=reading)
