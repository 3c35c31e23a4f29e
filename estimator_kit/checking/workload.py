"""What is to be checked, whether it came from flags or from a script."""

import dataclasses
from collections.abc import Callable

from estimator_kit.compat.check.estimator_capture import Blueprint, Call
from estimator_kit.compat.check.source_lines import Origin
from estimator_kit.topology import address_syntax

USUAL_CORES = 8


@dataclasses.dataclass(frozen=True)
class Cores:
    """The size of a TPU: its cores in all, and the hosts that they are spread over."""

    count: int
    hosts: int = 1

    @classmethod
    def at(cls, address: str) -> "Cores | None":
        """Returns the cores that a `virtual://` or `pjrt://` address states, or else None."""
        kind = address_syntax.kind(address)
        if kind == "virtual":
            return cls(*address_syntax.virtual_cores_and_hosts(address))
        if kind == "pjrt":
            _, count = address_syntax.pjrt_platform_and_count(address)
            if count:
                return cls(count)
        return cls(1) if address == "pjrt://cpu" else None

    @property
    def address(self) -> str:
        """The address of a virtual TPU of this size."""
        return address_syntax.virtual_address(self.count, self.hosts)


@dataclasses.dataclass(frozen=True)
class Workload:
    """A TPUEstimator and the calls that would be made of it."""

    blueprint: Callable[[Cores], Blueprint]
    calls: dict[str, Call]
    """The calls by mode. Other modes are tried on the first one's input, and need not build."""
    cores: Cores
    """The cores to build for when no type of TPU or GPU is given."""
    is_on_one_core: bool
    remote_tpu: str | None
    """The TPU's address, if its worker is another machine."""
    model_fn_origin: Origin | None
    is_from_flags: bool
    microbatches: int = 1
