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
    """A program asks for a core that the address lacks.

    Hardware raises InvalidArgumentError for that, and scripts may expect it.
    """


@dataclasses.dataclass(frozen=True)
class CoreLayout:
    """A TPU's hosts and cores, and the local devices that stand in for them."""

    address: str
    hosts: int
    cores_per_host: int
    devices: tuple[str, ...] = ()
    """The replicas take turns at these, if there are several."""

    @classmethod
    def parse(cls, address: str) -> "CoreLayout":
        """Returns the layout of a `virtual://` address."""
        cores, hosts = address_syntax.virtual_cores_and_hosts(address)
        return cls(address, hosts, cores // hosts)

    @property
    def cores(self) -> int:
        """How many cores all hosts have together."""
        return self.hosts * self.cores_per_host

    def device_of(self, core: int) -> str:
        """Returns the local device for a core, or "" if there is no choice of devices."""
        if len(self.devices) <= 1:
            return ""
        return self.devices[core % len(self.devices)]

    def on_this_machine(self) -> "CoreLayout":
        """Returns a copy with this machine's GPUs as its devices, or else its logical CPUs."""
        kind = "GPU" if sessions.device_count("GPU") else "CPU"
        devices = tuple(f"/device:{kind}:{index}" for index in range(sessions.device_count(kind)))
        return dataclasses.replace(self, devices=devices)

    def topology(self) -> bytes:
        """Returns the serialized topology with which `tpu.initialize_system` answers."""
        shape, coordinates = self._mesh()
        return tf.tpu.experimental.Topology(None, shape, coordinates).serialized()

    def _mesh(self) -> tuple[list[int], np.ndarray[Any, Any]]:
        """Lays the cores out as on a TPU v2 or v3: a grid of chips, of which each host has a block.

        Returns the mesh's shape, and each host's cores as (x, y, z, core of the chip).
        """
        per_chip = 1 if self.cores_per_host % 2 else 2
        chips, per_host = self.cores // per_chip, self.cores_per_host // per_chip
        height = 2 if chips == 2 else max(y for y in _divisors(chips) if y * y <= chips)
        width = chips // height
        # A host's block is the squarest one that tiles the grid.
        blocks = [(x, per_host // x) for x in _divisors(per_host)]
        across, down = min(
            ((x, y) for x, y in blocks if width % x == 0 and height % y == 0), key=sum
        )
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
        missing = [place for each in places for place in each if tuple(place) not in numbers]
        if missing:
            raise NoSuchCore(
                None,
                None,
                f"The device assignment names the core at {missing[0]}, but the mesh of "
                f"{self.address} is {shape}. Make it from the result of tpu.initialize_system().",
            )
        return [[numbers[tuple(place)] for place in each] for each in places]


def _divisors(number: int) -> list[int]:
    return [each for each in range(1, number + 1) if number % each == 0]
