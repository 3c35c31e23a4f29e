"""Reads TPU addresses, such as `virtual://8` or `grpc://10.0.0.2:8470`. Contacts nothing."""

import os
import re

from estimator_kit.contract.errors import UsageError

FORMS = (
    "virtual://N, pjrt://tpu, pjrt://gpu, pjrt://cpu:N, grpc://HOST:PORT, local, or a Cloud TPU's "
    "name"
)

EVERY_TPU = "ESTIMATOR_KIT_TPU"

_MOST_VIRTUAL_CORES = 2048  # The largest pod that TPUEstimator ran on.
_MOST_CPU_DEVICES = 256
_WORKER = re.compile(r"(?:grpc://)?([\w.-]+)(?::([0-9]{1,5}))?")


def kind(address: str) -> str:
    """Returns the scheme, such as "grpc", or else "local", "name", or "" for none of the forms."""
    scheme, separator, _ = address.partition("://")
    if separator or address == "local":
        return scheme
    return "" if ":" in address or address.startswith(("virtual", "pjrt")) else "name"


def override_address() -> str | None:
    """Returns the address that stands in for every TPU, as under `run --tpu`."""
    address = os.environ.get(EVERY_TPU)
    return checked_backend_address(address, EVERY_TPU) if address else None


def checked_backend_address(address: str, given_as: str) -> str:
    """Returns the address if it is a valid virtual:// or pjrt:// one, or raises UsageError."""
    parsers = {"virtual": virtual_cores_and_hosts, "pjrt": pjrt_platform_and_count}
    if "://" not in address or kind(address) not in parsers:
        raise UsageError(
            f"{given_as} is {address!r}, but only virtual://N or a pjrt:// address can stand in "
            "for a script's TPU. To use a real one, give its name to the script itself."
        )
    parsers[kind(address)](address)
    return address


def stand_in_worker(host: int) -> str:
    """Returns a HOST:PORT to show a script. It is loopback, in case the script uses it itself."""
    return f"127.0.0.1:{8470 + host}"


def virtual_address(cores: int, hosts: int) -> str:
    """Returns the address of a virtual TPU with this many cores in all."""
    return f"virtual://{cores}/hosts={hosts}"


def virtual_cores_and_hosts(address: str) -> tuple[int, int]:
    """Reads a virtual:// address, or raises UsageError."""
    match = re.fullmatch(r"virtual://([0-9]{1,9})(?:/hosts=([0-9]{1,9}))?", address)
    if not match or not 1 <= int(match[1]) <= _MOST_VIRTUAL_CORES:
        raise UsageError(
            f"{address!r} is not a virtual TPU. Give a number of cores from 1 to "
            f"{_MOST_VIRTUAL_CORES}, as in virtual://8, or virtual://16/hosts=2 for a pod."
        )
    cores, hosts = int(match[1]), int(match[2] or 1)
    if not hosts or cores % hosts:
        raise UsageError(f"In {address}, {cores} cores cannot be split among {hosts} hosts.")
    return cores, hosts


def pjrt_platform_and_count(address: str) -> tuple[str, int | None]:
    """Reads a pjrt:// address, or raises UsageError.

    The count is None unless the address states it, which only that of CPUs can.
    """
    if "hosts=" in address:
        raise UsageError(
            f"{address} names hosts, but pjrt:// counts one host's devices. Run the same command "
            "on each host, with TF_CONFIG or under Slurm."
        )
    match = re.fullmatch(r"pjrt://(tpu|gpu|cpu)(?:(?<=cpu):([0-9]{1,3}))?", address)
    if not match or not 1 <= int(match[2] or 1) <= _MOST_CPU_DEVICES:
        raise UsageError(
            f"{address!r} is not a PJRT address. Use pjrt://tpu, pjrt://gpu, or pjrt://cpu:N "
            f"with N from 1 to {_MOST_CPU_DEVICES}."
        )
    count = int(match[2]) if match[2] else None
    return match[1], count


def grpc_workers(address: str, given_as: str) -> list[str]:
    """Returns the HOST:PORT of each worker in a list of grpc:// addresses."""
    if kind(address) != "grpc":
        return []
    workers = []
    for each in address.split(","):
        match = _WORKER.fullmatch(each.strip())
        port = int(match[2] or 8470) if match else 0
        if not match or not 0 < port < 65536:
            raise UsageError(f"{given_as} takes grpc://HOST:PORT, with commas between several.")
        workers.append(f"{match[1]}:{port}")
    return workers
