"""The hosts and cores that an address stands for."""

import dataclasses
import re

import numpy as np
import tensorflow as tf

from estimator_kit.compat.driver import sessions
from estimator_kit.contract import UsageError
from estimator_kit.tpu import nodes as nd

_MAX_CORES = 2048  # The largest pod that TPUEstimator ran on.


@dataclasses.dataclass(frozen=True)
class CoreLayout:
    address: str
    hosts: int
    cores_per_host: int
    devices: tuple[str, ...] = ()
    """The replicas take turns at these, if there are several."""

    @classmethod
    def parse(cls, address: str) -> "CoreLayout":
        match = re.fullmatch(r"virtual://([0-9]{1,9})(?:/hosts=([0-9]{1,9}))?", address)
        if not match or not 1 <= int(match[1]) <= _MAX_CORES:
            raise UsageError(
                f"{address!r} is not a virtual TPU. Give a number of cores from 1 to {_MAX_CORES}, "
                "as in virtual://8, or virtual://16/hosts=2 for a pod."
            )
        cores, hosts = int(match[1]), int(match[2] or 1)
        if not hosts or cores % hosts:
            raise UsageError(f"In {address}, {cores} cores cannot be split among {hosts} hosts.")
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
