"""What is to be checked, whether it came from flags or from a script."""

import dataclasses
from collections.abc import Callable

from estimator_kit.common import address_syntax
from estimator_kit.compat.check.estimator_capture import Blueprint, Call
from estimator_kit.compat.check.source_lines import Origin


@dataclasses.dataclass(frozen=True)
class Cores:
    count: int
    hosts: int = 1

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
