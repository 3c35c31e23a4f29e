"""Made-up images, for trying things out with no data at hand."""

import numpy as np

from input_fns.sources.arrays import ArraySource, pixels_to_floats


def generated_images(num_classes: int, training: bool) -> ArraySource:
    """Returns 28x28 grey images: a fixed pattern of blocks for each class, under noise."""
    blocks = np.random.default_rng(0).random((num_classes, 7, 7)) < 0.25
    patterns = blocks.repeat(4, axis=1).repeat(4, axis=2)
    random = np.random.default_rng(1 if training else 2)
    labels = random.integers(0, num_classes, 4096 if training else 1024, dtype=np.int32)
    images = 200 * patterns[labels] + random.normal(0, 40, (len(labels), 28, 28))
    pixels = images.clip(0, 255).astype(np.uint8)
    return ArraySource(pixels, labels, "generated 28x28 images", decode=pixels_to_floats)
