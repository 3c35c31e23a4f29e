"""Learns the format of images and masks from a sample of the training data."""

import collections
import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterable, Sequence

import tensorflow as tf

from estimator_kit.pretrained.model import Pretrained
from estimator_kit.process import memory
from input_fns.base.findings import BadRecord, warn
from input_fns.base.fitted_state import FittedState
from input_fns.sources.images import headers, inspection, masks, pixels
from input_fns.sources.images.decoding import ImageFormat
from input_fns.sources.images.headers import Header
from input_fns.sources.images.image_encoder import EncoderWithImages
from input_fns.sources.images.readings import AsShown, Reading

_BACKGROUNDS = (255, 0, 128)
_SENSOR_BITS = (8, 10, 12, 14, 16)
_LARGE_PIXELS = 1_000_000


@dataclasses.dataclass(frozen=True)
class Fitter:
    """Finds the `ImageFormat` of a data set's images and masks, in files or in records."""

    name: str
    like: FittedState | None
    """Images in files and in records are read alike, whichever of them the run was trained on."""
    pretrained: Pretrained | None = None

    def images(self, sample: Iterable[bytes], image_size: list[int] | None) -> ImageFormat:
        """Returns a format of the given or the most common size, in colour if any image is."""
        found, brightest, reading = [], 0, self._reading
        hidden_over = collections.Counter[int]()
        with inspection.decoding(lambda png, _: _brightest(png)) as brightest_in:
            for content in sample:
                # Checking each image will report a bad one.
                with contextlib.suppress(BadRecord, tf.errors.OpError):
                    header = reading.header(content)
                    found.append(header)
                    if header.has_16_bits:
                        brightest = max(brightest, 1, int(brightest_in(content, header)))
                    if header.has_alpha:
                        hidden_over.update(headers.hiding_backgrounds(content, _BACKGROUNDS))
        if self._trained is None:
            background = min(_BACKGROUNDS, key=lambda level: hidden_over[level])
            levels = pixels.Levels(background, self._white(brightest))
            reading = AsShown(levels, antialias=bool(self._usual_size))
        return _format(found, image_size or self._usual_size, reading)

    def masks(
        self, sample: Iterable[bytes], image_size: list[int] | None, more: Iterable[bytes] = ()
    ) -> ImageFormat:
        """Returns the masks' format. It reads on in `more` while all has been background."""
        found, tally, reading = [], masks.Tally(), self._reading.for_masks()
        more = itertools.takewhile(lambda _: tally.values <= {0}, more)
        with inspection.decoding(reading.mask) as read:
            for content in itertools.chain(sample, more):
                with contextlib.suppress(BadRecord, tf.errors.OpError):
                    header = reading.header(content)
                    if header.kind == "PNG":
                        tally.add(content, read(content, header))
                        found.append(header)
        is_smoothed = reading.has_smoothed_edges(tally)
        if is_smoothed:
            warn(
                f"The masks of {self.name} are black and white with smoothed edges, so grey levels "
                "from 128 up are class 1 and the others class 0. If each level is a class, save "
                "the masks with a palette."
            )
        form = _format(found, image_size or self._usual_size, reading)
        is_binary = tally.is_black_and_white or is_smoothed
        return dataclasses.replace(form, shape=form.shape[:2], is_binary=is_binary)

    @property
    def _trained(self) -> ImageFormat | None:
        """The format of the training data's images, if it has any."""
        encoder = self.like.encoder if self.like else None
        return encoder.image_format if isinstance(encoder, EncoderWithImages) else None

    @property
    def _usual_size(self) -> list[int] | None:
        """A pretrained model's, or that to which the training data was resized."""
        if (trained := self._trained) is not None:
            return trained.shape[:2] if trained.resizes else None
        return self.pretrained.config.get("image_size") if self.pretrained else None

    @property
    def _reading(self) -> Reading:
        """That of the training data's images, or else a new run's before its levels are known."""
        return self._trained.reading if self._trained else AsShown()

    def _white(self, brightest: int) -> int | None:
        """Returns the value of white in 16-bit images, or None if there are none.

        Cameras and scanners put 10 to 14 bits in a 16-bit file, which would be nearly black.
        """
        if not brightest:
            return None
        bits = next(bits for bits in _SENSOR_BITS if brightest < 2**bits)
        if bits < 16:
            warn(
                f"The 16-bit images sampled from {self.name} use {bits} bits, so pixels are "
                f"divided by {2**bits - 1:,}. Do the same to those that you give an export."
            )
        return int(2**bits - 1)


def warn_if_large(shape: Sequence[int], name: str) -> None:
    """Warns of photos that are not resized, which also an accelerator may have no room for."""
    if shape[0] * shape[1] > _LARGE_PIXELS:
        size = headers.dimensions(shape[:2])
        warn(
            f"The images of {name} are used at their full size, {size}. Each takes "
            f"{memory.in_units(4 * math.prod(shape))} in a batch and many times that in a "
            f"network, so memory may run out. {memory.RESIZE_ADVICE}."
        )


def _brightest(png: tf.Tensor) -> tf.Tensor:
    return tf.reduce_max(tf.cast(pixels.png_with_alpha(png)[..., :3], tf.int32))


def _format(found: list[Header], size: list[int] | None, reading: Reading) -> ImageFormat:
    sizes = collections.Counter(header.size for header in found)
    commonest = sizes.most_common(1)[0][0] if sizes else (1, 1)
    shape = list(size or commonest)
    if len(shape) == 2:
        shape.append(1 if all(header.is_grey for header in found) else 3)
    return ImageFormat(shape, resizes=size is not None, is_binary=False, reading=reading)
