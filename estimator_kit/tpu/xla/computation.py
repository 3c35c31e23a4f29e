"""One replica's lowered step. It passes from TensorFlow to JAX, and imports neither."""

import dataclasses
import math
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:  # `check` loads this file before a script, which may have settings for NumPy.
    import numpy as np

MARKER_TARGET = "estimator_kit"
DEVICES_GENERATOR = "with_the_devices_generator"
"""The name scope of the random ops that are to use the device's own algorithm, and not Philox."""

_BYTES_PER_CALL = 8 << 20
_MOST_STEPS_PER_CALL = 100


class Array(NamedTuple):
    """The shape and type of an array, without its values."""

    shape: tuple[int, ...]
    dtype: "np.dtype[Any]"

    @property
    def size(self) -> int:
        """How many bytes it takes."""
        return math.prod(self.shape) * self.dtype.itemsize


class Marker(NamedTuple):
    """A custom call in the HLO, by the name of `MARKER_TARGET`, that stands for other work."""

    kind: str
    """One of "host", "AllToAll" or "CollectivePermute"."""
    settings: Any
    takes: list[Array]
    gives: list[Array]


@dataclasses.dataclass(frozen=True)
class Computation:
    """The HLO of a step, and the types of its arguments and results.

    It maps (carried, given, batch, changing, fixed) to (carried, outfeed, changing).
    """

    hlo: bytes
    """A serialized HloModuleProto. It may have further results, which are of no use."""
    replicas: int
    carried: list[Array]
    """The loop's counter and loss."""
    given: list[Array]
    """What the host computes before a loop."""
    batch: list[Array]
    changing: list[Array]
    """The variables that it writes. It only reads those in `fixed`."""
    fixed: list[Array]
    outfeed: list[Array]
    in_lockstep: bool
    """Whether the host must see a step before the next: to end prediction, or to update tables."""
    markers: list[Marker]

    @property
    def has_dynamic_shapes(self) -> bool:
        """Whether a size in it depends on the data, as that of `tf.boolean_mask` does."""
        return b"set-dimension-size" in self.hlo

    @property
    def steps_per_call(self) -> int:
        """The most steps that one call to the devices takes.

        Small batches travel together, as a call costs more than their step.
        """
        size = self.replicas * sum(each.size for each in (*self.batch, *self.outfeed))
        most = 1 if self.in_lockstep else _MOST_STEPS_PER_CALL
        return max(1, min(most, _BYTES_PER_CALL // max(size, 1)))
