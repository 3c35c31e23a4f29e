"""The hosts and cores that an address stands for."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.compat.speed import sessions
from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import address_syntax
from estimator_kit.tpu import nodes as nd


class NoSuchCore(tf.errors.InvalidArgumentError, UsageError):
    """Hardware raises the first of these types, and scripts may expect it."""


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
        shape, coordinates = self._mesh()
        return tf.tpu.experimental.Topology(None, shape, coordinates).serialized()

    def _mesh(self) -> tuple[list[int], np.ndarray[Any, Any]]:
        """Lays the cores out as on a TPU v2 or v3: a grid of chips, of which each host has a block.

        Returns the mesh's shape, and each host's cores as (x, y, z, core of the chip).
        """
        per_chip = 2 - self.cores_per_host % 2
        chips, own = self.cores // per_chip, self.cores_per_host // per_chip
        height = 2 if chips == 2 else max(y for y in _divisors(chips) if y * y <= chips)
        width = chips // height
        blocks = ((x, own // x) for x in _divisors(own) if not (width % x or height % (own // x)))
        across, down = min(blocks, key=sum)
        coordinates = [
            [(left + x, top + y, 0, core) for y, x, core in np.ndindex(down, across, per_chip)]
            for top in range(0, height, down)
            for left in range(0, width, across)
        ]
        return [width, height, 1, per_chip], np.array(coordinates, np.int32)

    def cores_of_replicas(self, metadata: nd.Node) -> list[list[int]]:
        """Returns each replica's cores, in the order of `tpu.core`."""
        replicas = metadata.attr["num_replicas"].i
        needed = replicas * max(1, nd.attr(metadata, "num_cores_per_replica").i)
        if needed > self.cores:
            raise NoSuchCore(
                None,
                None,
                f"The program has {replicas} replicas, but {self.address} has {self.cores} cores. "
                f"It needs {needed}, and there are only {self.cores} cores in the TPU topology. "
                f"Use virtual://{needed}.",
            )
        assigned = list(nd.attr(metadata, "device_assignment").list.i)
        if not assigned:
            return [[core] for core in range(replicas)]
        shape, coordinates = self._mesh()
        numbers = {tuple(x): core for core, x in enumerate(coordinates.reshape(-1, 4).tolist())}
        places = np.reshape(assigned, [replicas, -1, 4]).tolist()
        if missing := [x for each in places for x in each if tuple(x) not in numbers]:
            raise NoSuchCore(
                None,
                None,
                f"The device assignment names the core at {missing[0]}, but the mesh of "
                f"{self.address} is {shape}. Make it from the result of tpu.initialize_system().",
            )
        return [[numbers[tuple(place)] for place in each] for each in places]


def _divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if not number % each]
