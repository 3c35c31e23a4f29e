"""Keeps this machine's paths from a TPU worker that runs on another, and could not see them."""

from collections.abc import Iterable

from estimator_kit.config.options.run import DeviceOptions
from estimator_kit.contract.errors import UsageError
from estimator_kit.devices import tpu_address
from estimator_kit.filesystem.locations import is_on_this_machine
from estimator_kit.topology import loopback


def check_paths(options: DeviceOptions, role: str, paths: Iterable[str]) -> None:
    """Refuses a path that the requested TPU's worker could not read. Contacts nothing."""
    requested = tpu_address.requested_tpu(options) if options.use_tpu else None
    if not requested or not is_remote(requested):
        return
    for path in paths:
        if is_on_this_machine(path):
            raise UsageError(
                f"{role} {path} is on this machine, which the worker of {requested.address} cannot "
                "see. Put it in a gs:// bucket. For this machine's own chips, give --tpu=local."
            )


def is_remote(requested: tpu_address.RequestedTpu) -> bool:
    """Returns whether the TPU's worker may run on another machine."""
    return requested.is_name or not loopback.are_all_loopback(requested.workers)
