"""What `pjrt://` addresses resolve to."""

import functools
from typing import Any

import tensorflow as tf

from estimator_kit.compat.tpu import accelerators, addresses
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import gist
from estimator_kit.topology import address_syntax
from estimator_kit.tpu.host.layout import CoreLayout
from estimator_kit.tpu.pod import joining
from estimator_kit.tpu.pod.pod import Pod


class PjrtDevices:
    """The `Backend` of a `pjrt://` address. It starts JAX only when asked about its devices."""

    def __init__(self, address: str) -> None:
        self._platform, count = address_syntax.pjrt_platform_and_count(address)
        self._address, self._count = address, count or 1
        if self._platform != "cpu":
            accelerators.hide_from_tensorflow()

    @property
    def pod(self) -> Pod | None:
        """This process's pod, or None on a lone host. The first use waits for the others."""
        return self.join()

    def join(self, timeout: float | None = None, stall_timeout: float | None = None) -> Pod | None:
        """Joins the other hosts as `joining.join` does. Raises UsageError if JAX is missing."""
        _require_jax(self._address, self._platform)
        return joining.join(self._platform, self._count, timeout, stall_timeout)

    @property
    def hosts(self) -> int:
        """How many processes the pod has, or 1 without one."""
        pod = self.pod
        return pod.count if pod else 1

    @property
    def cores_per_host(self) -> int:
        """How many devices each host has."""
        return len(self._devices()) // self.hosts

    def open(self, graph: tf.Graph, config: Any) -> addresses.Executor:
        """Returns an executor for one session of the graph."""
        layout = CoreLayout(self._address, self.hosts, self.cores_per_host)
        from estimator_kit.tpu.pjrt.executor import PjrtExecutor  # It imports JAX.

        return PjrtExecutor(graph, config, layout, self._devices(), self.pod)

    def describe(self) -> str:
        """Returns the kinds of its devices, and the version of their runtime."""
        devices = self._devices()
        kinds = ", ".join(sorted({device.device_kind for device in devices}))
        return f"{kinds} ({' '.join(devices[0].client.platform_version.split())})"

    def _devices(self) -> list[Any]:
        return _find_devices(self._address, self._platform, self._count, self.pod)


@functools.cache
def _require_jax(address: str, platform: str) -> None:
    from estimator_kit.tpu.xla import requirements

    if problem := requirements.missing("tpu" if platform == "tpu" else None):
        raise UsageError(f"{address} is not available. {problem}")
    accelerators.skip_metadata_query()


@functools.cache
def _find_devices(address: str, platform: str, count: int, pod: Pod | None) -> list[Any]:
    """Returns the devices of all hosts, host by host."""
    if platform == "cpu" and not pod:
        return accelerators.new_cpu_devices(count)
    import jax

    if pod:
        pod.gather(None, "start")  # JAX would wait for ever for a host that has left.
    try:
        devices = jax.devices(platform)
    except RuntimeError as error:
        install = ""
        if platform == "gpu":
            install = " Install JAX with its GPU plugin, such as jax[cuda12]."
        raise UsageError(
            f"JAX finds no device for {address}: {gist(str(error)).rstrip('.')}.{install} "
            "To rehearse, use pjrt://cpu:8."
        ) from None
    # A TPU slice numbers its processes by itself.
    processes = pod.gather(jax.process_index(platform), "start") if pod else [0]
    by_host = [[x for x in devices if x.process_index == each] for each in processes]
    counts = list(map(len, by_host))
    if len(set(counts)) > 1 or sum(counts) < len(devices):
        raise UsageError(
            f"{address} has {len(devices)} devices, of which the hosts that have joined have "
            f"{counts}. Start the command on every host, and give each as many."
        )
    return [device for own in by_host for device in own]
