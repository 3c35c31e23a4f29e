"""The hosts and cores that an address stands for."""

import dataclasses

import numpy as np
import tensorflow as tf

from estimator_kit.common import address_syntax
from estimator_kit.compat.driver import sessions
from estimator_kit.contract import UsageError
from estimator_kit.tpu import nodes as nd


@dataclasses.dataclass(frozen=True)
class CoreLayout:
    address: str
    hosts: int
    cores_per_host: int
    devices: tuple[str, ...] = ()
    """The replicas take turns at these, if there are several."""

    @classmethod
    def parse(cls, address: str) -> "CoreLayout":
        cores, hosts = address_syntax.virtual_cores_and_hosts(address)
        return cls(address, hosts, cores // hosts)

    @property
    def cores(self) -> int:
        return self.hosts * self.cores_per_host

    def device_of(self, core: int) -> str:
        return self.devices[core % len(self.devices)] if self.devices[1:] else ""

    def on_this_machine(self) -> "CoreLayout":
        """Takes the GPUs, or else the logical CPUs that the program has configured."""
        kind = "GPU" if sessions.device_count("GPU") else "CPU"
        devices = tuple(f"/device:{kind}:{index}" for index in range(sessions.device_count(kind)))
        return dataclasses.replace(self, devices=devices)

    def topology(self) -> bytes:
        """Describes the cores as a line, so that a core's first coordinate is its number."""
        coordinates = np.zeros((self.hosts, self.cores_per_host, 4), np.int32)
        coordinates[..., 0] = np.arange(self.cores).reshape(self.hosts, -1)
        return tf.tpu.experimental.Topology(
            mesh_shape=[self.cores, 1, 1, 1], device_coordinates=coordinates
        ).serialized()

    def cores_of_replicas(self, metadata: nd.Node) -> list[int]:
        replicas = metadata.attr["num_replicas"].i
        if replicas > self.cores:
            raise UsageError(
                f"The program has {replicas} replicas, but {self.address} has {self.cores} cores. "
                f"Use virtual://{replicas}."
            )
        return list(nd.attr(metadata, "device_assignment").list.i)[::4] or list(range(replicas))
