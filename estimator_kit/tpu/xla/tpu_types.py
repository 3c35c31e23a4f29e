"""The TPU types that can be rented, and how Google's compiler names each. Imports no TensorFlow."""

import math
import re
from typing import NamedTuple

from estimator_kit.contract.errors import UsageError

_GIB = 2**30


class _Generation(NamedTuple):
    compilers_name: str
    axes: int
    counted_per_chip: int
    """What the number in a type's name counts: cores for most, and chips for v5e and v6e."""
    devices_per_chip: int
    hbm_gib_per_device: int
    usable_gib: float
    """What the compiler's own errors give as the limit. The runtime keeps the rest."""
    most_chips: int


_GENERATIONS = {
    "v2": _Generation("v2", 2, 2, 2, 8, 7.48, 256),
    "v3": _Generation("v3", 2, 2, 2, 16, 15.48, 1024),
    "v4": _Generation("v4", 3, 2, 1, 32, 30.75, 2048),
    "v5e": _Generation("v5e", 2, 1, 1, 16, 15.75, 256),
    "v5p": _Generation("v5p", 3, 2, 1, 95, 95, 2048),
    "v6e": _Generation("v6e", 2, 1, 1, 32, 31.25, 256),
    "tpu7x": _Generation("tpu7x", 3, 2, 2, 96, 94.74, 1024),
}
_OTHER_NAMES = {"v5litepod": "v5e", "v7x": "tpu7x", "v7": "tpu7x"}


class TpuType(NamedTuple):
    """A slice that can be rented, such as a v3-8: its chips, hosts and memory."""

    name: str
    topology: str
    chips: int
    cores: int
    """As TensorFlow and JAX count them: a v4 or v5p chip is one."""
    hosts: int
    hbm_bytes: int
    """Of one core."""
    usable_bytes: int
    joins_cores: bool
    """Whether a chip's two cores act as one device, which Google calls megacore."""

    @property
    def platform(self) -> str:
        """JAX's name for this kind of device."""
        return "tpu"

    @classmethod
    def parse(cls, text: str) -> "TpuType":
        """Returns the type of that name.

        Raises UsageError, with the valid ones, if there is none.
        """
        match = re.fullmatch(r"([a-z0-9]+)-([0-9]{1,5})", text.strip().lower())
        family = _OTHER_NAMES.get(match[1], match[1]) if match else ""
        if not match or family not in _GENERATIONS:
            raise UsageError(
                f"{text!r} is not a TPU type. Give one of {', '.join(_GENERATIONS)} and a size, "
                "as in v3-8. A GPU goes to --gpu-type."
            )
        generation, size = _GENERATIONS[family], int(match[2])
        sizes = _sizes(generation)
        if size not in sizes:
            raise UsageError(
                f"There is no {family}-{size} to check. Use {', '.join(map(str, sizes[:4]))} "
                f"or a power of two up to {sizes[-1]}."
            )
        chips = size // generation.counted_per_chip
        is_one_host = generation.counted_per_chip == 1 and chips <= 8
        return cls(
            name=f"{family}-{size}",
            topology=f"{generation.compilers_name}:{_shape(chips, generation.axes)}",
            chips=chips,
            cores=chips * generation.devices_per_chip,
            hosts=1 if is_one_host else chips // 4,
            hbm_bytes=generation.hbm_gib_per_device * _GIB,
            usable_bytes=round(generation.usable_gib * _GIB),
            joins_cores=generation.counted_per_chip > generation.devices_per_chip,
        )


def _sizes(generation: _Generation) -> list[int]:
    chips = [2**power for power in range(2, 12)]
    if generation.counted_per_chip == 1:
        chips.insert(0, 1)
    return [x * generation.counted_per_chip for x in chips if x <= generation.most_chips]


def _shape(chips: int, axes: int) -> str:
    """Returns the most compact arrangement of the chips, as in 2x4 and 2x2x1."""
    sides = [1] * axes
    while math.prod(sides) < chips:
        sides[sides.index(min(sides))] *= 2
    return "x".join(map(str, sides if 1 in sides else sorted(sides)))
