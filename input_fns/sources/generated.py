"""Made-up images, for trying things out with no data at hand."""

import numpy as np

from estimator_kit.contract.keys import INPUTS_KEY
from input_fns.base.data_source import LABELS
from input_fns.base.settings import Settings
from input_fns.sources.arrays import PixelSource


def generated_images(num_classes: int, training: bool, limit: int | None = None) -> PixelSource:
    """Returns 28x28 grey images: a fixed pattern of blocks for each class, under noise."""
    blocks = np.random.default_rng(0).random((num_classes, 7, 7)) < 0.25
    patterns = blocks.repeat(4, axis=1).repeat(4, axis=2)
    random = np.random.default_rng(1 if training else 2)
    labels = random.integers(0, num_classes, 4096 if training else 1024, dtype=np.int32)
    images = 200 * patterns[labels] + random.normal(0, 40, (len(labels), 28, 28))
    columns = {INPUTS_KEY: images.clip(0, 255).astype(np.uint8), LABELS: labels}
    source = PixelSource(columns, "generated 28x28 images", Settings(limit=limit), like=None)
    source.num_classes = num_classes
    return source
