"""Changes training images at random. The seed and an example's place in the run decide how."""

import dataclasses
import math

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LOSS_KEYS, MASK_KEY
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import listing
from input_fns.base.data_source import LABELS, Columns
from input_fns.base.settings import Names
from input_fns.sources.images.pixels import LUMA

_KINDS = ("crop", "flip", "colour")
_SMALLEST_AREA, _WIDEST_RATIO = 0.35, 4 / 3
_MARGIN = 1e-5  # Where rounding takes a sample past the edge, the crop op gives black.
_JITTER = 0.4
_NOT_IMAGES = (LABELS, MASK_KEY, *LOSS_KEYS)


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """The random changes that `--augment` names."""

    kinds: frozenset[str]

    @classmethod
    def parse(cls, given: Names | None) -> "Augmentation | None":
        """Returns the augmentation of these names, or None if there are none."""
        names = split_commas(given) if isinstance(given, str) else (given or ())
        if callable(names):
            raise UsageError("`augment` takes names. Give a function of your own as `preprocess`.")
        kinds = frozenset(str(x).strip().lower().replace("color", "colour") for x in names) - {""}
        if unknown := sorted(kinds - set(_KINDS)):
            raise UsageError(
                f"--augment has no choice {unknown[0]!r}. Use any of {', '.join(_KINDS)}, or "
                "write a --preprocess function."
            )
        return cls(kinds) if kinds else None

    def __call__(self, batch: Columns, seed: int, places: tf.Tensor) -> Columns:
        """Returns the changed batch. All of an example's images and masks move alike.

        `places` has each example's number in the run, which with `seed` decides its changes.
        """
        images, masks = _images_and_masks(batch)

        def draw(place: tf.Tensor) -> tf.Tensor:
            # Negative, as the order of each epoch has the keys from 0 up.
            key = tf.stack([tf.constant(seed, tf.int64), -1 - place])
            return tf.random.stateless_uniform([8], key)

        draws = tf.unstack(tf.map_fn(draw, places, fn_output_signature=tf.float32), axis=1)
        changed = {}
        for name in (*images, *masks):
            old = batch[name]
            x = tf.cast(old if old.shape.rank == 4 else old[..., None], tf.float32)
            if "crop" in self.kinds:
                x = _cropped(x, "bilinear" if name in images else "nearest", *draws[:4])
            if "flip" in self.kinds:
                x = tf.where(draws[4][:, None, None, None] < 0.5, tf.reverse(x, [2]), x)
            if "colour" in self.kinds and name in images:
                x = _recoloured(x, 255.0 if old.dtype == tf.uint8 else 1.0, *draws[5:])
            x = x if old.dtype.is_floating else tf.round(x)
            changed[name] = tf.reshape(tf.cast(x, old.dtype), old.shape)
        return batch | changed


def _images_and_masks(batch: Columns) -> tuple[list[str], list[str]]:
    """Returns the names of the images, and of the other columns of their height and width.

    An image has a height, a width and channels. If no column has, the first two are enough.
    """
    grids = {
        name: x
        for name, x in batch.items()
        if x.shape.rank in (3, 4) and x.dtype != tf.string and x.shape.is_fully_defined()
    }
    ranks = {
        name: x.shape.rank
        for name, x in grids.items()
        if name not in _NOT_IMAGES and (x.dtype.is_floating or x.dtype == tf.uint8)
    }
    if not ranks:
        shapes = (f"{k} {x.dtype.name}{x.shape[1:]}" for k, x in batch.items() if k != LABELS)
        raise UsageError(
            "--augment needs images of floats or uint8, with a height and a width. The features "
            f"are {listing(shapes)}. Leave it out, or give them that shape."
        )
    images = [name for name, rank in ranks.items() if rank == max(ranks.values())]
    sizes = [grids[name].shape[1:3] for name in images]
    masks = [name for name, x in grids.items() if name not in images and x.shape[1:3] in sizes]
    return images, masks


def _cropped(
    x: tf.Tensor, method: str, area: tf.Tensor, ratio: tf.Tensor, top: tf.Tensor, left: tf.Tensor
) -> tf.Tensor:
    """Stretches a box of each image to the full size. The last four are draws from 0 to 1."""
    side = tf.sqrt(_SMALLEST_AREA + (1 - _SMALLEST_AREA) * area)
    stretch = tf.exp((ratio - 0.5) * math.log(_WIDEST_RATIO))
    height, width = tf.minimum(side / stretch, 1), tf.minimum(side * stretch, 1)
    top, left = top * (1 - height), left * (1 - width)
    boxes = tf.stack([top, left, top + height, left + width], 1)
    boxes = tf.clip_by_value(boxes, _MARGIN, 1 - _MARGIN)
    return tf.image.crop_and_resize(x, boxes, tf.range(x.shape[0]), x.shape[1:3], method)


def _recoloured(x: tf.Tensor, white: float, *draws: tf.Tensor) -> tf.Tensor:
    """Scales each image's brightness, contrast and saturation, by a draw from 0 to 1 each."""
    brightness, contrast, saturation = (
        1 + _JITTER * (2 * u[:, None, None, None] - 1) for u in draws
    )
    # Floats may have a range of their own.
    lowest = tf.minimum(tf.reduce_min(x, [1, 2, 3], keepdims=True), 0)
    highest = tf.maximum(tf.reduce_max(x, [1, 2, 3], keepdims=True), white)
    grey = tf.reduce_sum(x * LUMA, 3, keepdims=True) if x.shape[3] == 3 else x
    mean = tf.reduce_mean(grey, [1, 2, 3], keepdims=True)
    x = grey + saturation * (x - grey)
    return tf.minimum(tf.maximum(brightness * (mean + contrast * (x - mean)), lowest), highest)
