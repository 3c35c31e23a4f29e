"""Points out images that are used at a size that few networks need."""

import math
from collections.abc import Sequence

from estimator_kit.process import memory
from input_fns.base.findings import warn
from input_fns.sources.images.inspection import shown

_LARGE_PIXELS = 1_000_000


def warn_if_large(shape: Sequence[int], name: str) -> None:
    """Warns of photos that are not resized, which also an accelerator may have no room for."""
    if shape[0] * shape[1] > _LARGE_PIXELS:
        warn(
            f"The images of {name} are used at their full size, {shown(shape[:2])}. Each takes "
            f"{memory.in_units(4 * math.prod(shape))} in a batch and many times that in a "
            f"network, so memory may run out. {memory.RESIZE_ADVICE}."
        )
