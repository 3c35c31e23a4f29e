"""Which host has each replica of a program, and what the hosts tell each other during a launch."""

from collections.abc import Sequence
from typing import Any

from estimator_kit.contract.errors import UsageError
from estimator_kit.tpu.host.layout import CoreLayout
from estimator_kit.tpu.pod.pod import Pod

_TOPIC = "launch"


class Hosts:
    """The hosts of one program, with their replicas.

    Without a pod there is one, and nothing is sent.
    """

    def __init__(self, pod: Pod | None, layout: CoreLayout, cores: Sequence[Sequence[int]]) -> None:
        """Takes each replica's cores."""
        self.pod, self.cores = pod, cores
        rank = pod.rank if pod else 0
        self.is_first = rank == 0
        self.replicas: list[list[int]] = [[] for _ in range(layout.hosts)]
        """The replicas of each host."""
        for replica, own in enumerate(cores):
            first, *others = {core // layout.cores_per_host for core in own}
            if others:
                raise UsageError(
                    f"On {layout.address}, a replica cannot span hosts. Lower "
                    f"num_cores_per_replica to {layout.cores_per_host}."
                )
            self.replicas[first].append(replica)
        if not all(self.replicas):
            raise UsageError(
                f"The program's {len(cores)} replicas leave some of the {layout.hosts} hosts idle. "
                "Leave num_shards unset, or start only one host."
            )
        self.own = self.replicas[rank]
        """This host's replicas."""

    def share(self, value: Any) -> Any:
        """Returns the first host's value. All hosts must call it."""
        return self.pod.share(value, _TOPIC) if self.pod else value

    def gather(self, value: Any) -> list[Any]:
        """Returns every host's value, by rank. All hosts must call it."""
        return self.pod.gather(value, _TOPIC) if self.pod else [value]

    def by_replica(self, own: Sequence[Any]) -> list[Any]:
        """Takes a value for each of this host's replicas, and returns those of all."""
        found: dict[int, Any] = {}
        for replicas, values in zip(self.replicas, self.gather(list(own)), strict=True):
            found.update(zip(replicas, values, strict=True))
        return [found[replica] for replica in range(len(self.cores))]
