"""What is to be checked, whether it came from flags or from a script."""

import dataclasses
from collections.abc import Callable

from estimator_kit.compat.check.estimator_capture import Blueprint, Call
from estimator_kit.compat.check.source_lines import Origin
from estimator_kit.topology import address_syntax

USUAL_CORES = 8


@dataclasses.dataclass(frozen=True)
class Cores:
    count: int
    hosts: int = 1

    @classmethod
    def at(cls, address: str) -> "Cores | None":
        """Returns those of a back end's address, if it states them."""
        if address_syntax.kind(address) == "virtual":
            return cls(*address_syntax.virtual_cores_and_hosts(address))
        is_pjrt = address_syntax.kind(address) == "pjrt"
        count = address_syntax.pjrt_platform_and_count(address)[1] if is_pjrt else None
        return cls(count) if count else Cores(1) if address == "pjrt://cpu" else None

    @property
    def address(self) -> str:
        return address_syntax.virtual_address(self.count, self.hosts)


@dataclasses.dataclass(frozen=True)
class Workload:
    blueprint: Callable[[Cores], Blueprint]
    calls: dict[str, Call]
    """By mode. Other modes are tried on the first one's input, and need not build."""
    cores: Cores
    """Unless a TPU type says otherwise."""
    is_on_one_core: bool
    remote_tpu: str | None
    model_fn_origin: Origin | None
    is_from_flags: bool
    microbatches: int = 1
