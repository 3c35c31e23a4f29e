"""What `pjrt://` addresses resolve to."""

import functools
import os
from typing import Any

import tensorflow as tf

from estimator_kit.common import address_syntax
from estimator_kit.compat.tpu import accelerators, addresses
from estimator_kit.contract import UsageError, gist
from estimator_kit.tpu.host.layout import CoreLayout


class PjrtDevices:
    hosts = 1

    def __init__(self, address: str) -> None:
        self._platform, count = address_syntax.pjrt_platform_and_count(address)
        self._address, self._count = address, count or 1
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
        raise address_syntax.one_host_only(address, f"JAX finds {hosts}")
    return devices


def _refuse_a_slice(address: str) -> None:
    for name in ("TPU_PROCESS_ADDRESSES", "TPU_WORKER_HOSTNAMES"):
        if (hosts := len(os.environ.get(name, "").split(","))) > 1:
            raise address_syntax.one_host_only(address, f"{name} lists {hosts}")
    if os.environ.get("MEGASCALE_NUM_SLICES", "") not in ("", "1"):
        raise address_syntax.one_host_only(address, "MEGASCALE_NUM_SLICES asks for several")
