"""Says when images at their own size are too large to train on, before memory runs out."""

import math
import os
import pathlib
import resource
from collections.abc import Sequence

from estimator_kit.contract import UsageError
from input_fns.base.findings import warn
from input_fns.sources.images.inspection import shown

_LARGE_PIXELS = 1_000_000
_LEAST_BATCHES_HELD = 3  # One in the model, and two that the pipeline has ready.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ADVICE = "Give --image-size, such as 224x224"


def warn_if_large(shape: Sequence[int], name: str) -> None:
    """`shape` is that of images which are not resized."""
    if shape[0] * shape[1] > _LARGE_PIXELS:
        warn(
            f"The images of {name} are used at their full size, {shown(shape[:2])}. Each takes "
            f"{_bytes(shape) / 2**20:,.0f} MiB in a batch and many times that in a network, so "
            f"memory may run out. {_ADVICE}."
        )


def check_batch(shape: Sequence[int | None], name: str) -> None:
    """Refuses a batch of large images, not resized, that the input alone has no room for."""
    count, *image = (size or 0 for size in shape)
    needed = _LEAST_BATCHES_HELD * count * _bytes(image)
    if image[0] * image[1] > _LARGE_PIXELS and needed > (limit := _limit()):
        raise UsageError(
            f"Batches of {count:,} images of {shown(image[:2])} from {name} take at least "
            f"{needed / 2**30:,.1f} GiB, and this process may use {limit / 2**30:,.1f} GiB. "
            f"{_ADVICE}, or a smaller batch size."
        )


def _bytes(shape: Sequence[int]) -> int:
    return 4 * math.prod(shape)


def _limit() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    for path in map(pathlib.Path, _CONTAINER_LIMITS):
        if os.access(path, os.R_OK) and (text := path.read_text().strip()).isdecimal():
            limits.append(int(text))
    return min(limit for limit in limits if limit > 0)
