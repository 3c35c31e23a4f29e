"""What `pjrt://` addresses resolve to."""

import functools
import os
import re
from typing import Any

import tensorflow as tf

from estimator_kit.compat.tpu import accelerators, addresses
from estimator_kit.contract import UsageError, gist
from estimator_kit.tpu.host.layout import CoreLayout

_MOST_CPU_DEVICES = 256


class PjrtDevices:
    hosts = 1
    needs_control_flow_v2 = True

    def __init__(self, address: str) -> None:
        match = re.fullmatch(r"pjrt://(tpu|gpu|cpu)(?:(?<=cpu):([0-9]{1,3}))?", address)
        if "hosts=" in address:
            raise _one_host_only(address, "the address names several")
        if not match or not 1 <= int(match[2] or 1) <= _MOST_CPU_DEVICES:
            raise UsageError(
                f"{address!r} is not a PJRT address. Use pjrt://tpu, pjrt://gpu, or pjrt://cpu:N "
                f"with N from 1 to {_MOST_CPU_DEVICES}."
            )
        self._address, self._platform, self._count = address, match[1], int(match[2] or 1)
        if self._platform != "cpu":
            accelerators.keep_from_tensorflow()

    @property
    def cores_per_host(self) -> int:
        return len(self._devices())

    def open(self, graph: tf.Graph, config: Any) -> addresses.Executor:
        devices = self._devices()
        from estimator_kit.tpu.pjrt.executor import PjrtExecutor  # It imports JAX.

        return PjrtExecutor(graph, config, CoreLayout(self._address, 1, len(devices)), devices)

    def _devices(self) -> list[Any]:
        return _find_devices(self._address, self._platform, self._count)


@functools.cache
def _find_devices(address: str, platform: str, count: int) -> list[Any]:
    from estimator_kit.tpu.xla import requirements

    if platform == "tpu":
        _refuse_a_slice(address)  # JAX would wait for the other hosts.
    if problem := requirements.missing(with_libtpu=platform == "tpu"):
        raise UsageError(f"{address} is not available. {problem}")
    accelerators.spare_the_metadata_server()
    if platform == "cpu":
        return accelerators.new_cpu_devices(count)
    import jax

    try:
        devices = jax.devices(platform)
    except RuntimeError as error:
        install = " Install JAX with its GPU plugin, such as jax[cuda12]." * (platform == "gpu")
        raise UsageError(
            f"JAX finds no device for {address}: {gist(str(error)).rstrip('.')}.{install} "
            "To rehearse, use pjrt://cpu:8."
        ) from None
    if (hosts := len({each.process_index for each in devices})) > 1:
        raise _one_host_only(address, f"JAX finds {hosts}")
    return devices


def _refuse_a_slice(address: str) -> None:
    for name in ("TPU_PROCESS_ADDRESSES", "TPU_WORKER_HOSTNAMES"):
        if (hosts := len(os.environ.get(name, "").split(","))) > 1:
            raise _one_host_only(address, f"{name} lists {hosts}")
    if os.environ.get("MEGASCALE_NUM_SLICES", "") not in ("", "1"):
        raise _one_host_only(address, "MEGASCALE_NUM_SLICES asks for several")


def _one_host_only(address: str, evidence: str) -> UsageError:
    return UsageError(
        f"{address} cannot run a multi-host slice, and {evidence} hosts. "
        "Use a TPU with one host, such as v5e-8 or v6e-8."
    )
