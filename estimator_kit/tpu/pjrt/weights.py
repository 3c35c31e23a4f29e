"""Keeps the variables on the devices, and brings each back only when the host reads it."""

import threading
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from estimator_kit.tpu.pjrt import ports
from estimator_kit.tpu.pjrt.compiled import Compiled
from estimator_kit.tpu.pjrt.host_work import RunOnHost
from estimator_kit.tpu.pjrt.hosts import Hosts


class Weights:
    """Copies variables between the host and the devices, when one needs the other's newer value.

    On a pod, the devices get the first host's values, and the other hosts get the devices'. A
    variable is split if the host holds one for each replica.
    """

    def __init__(
        self, compiled: Compiled, run_on_host: RunOnHost, watched: Iterable[str], hosts: Hosts
    ) -> None:
        self._compiled, self._run_on_host, self._hosts = compiled, run_on_host, hosts
        self._program, self._holders = compiled.program, compiled.holders
        self._changing, self._fixed = compiled.lowered.changing, compiled.lowered.fixed
        self._lock = threading.RLock()
        self._on_devices: dict[str, Any] = {}
        self._newer_on_devices: set[str] = set()
        self._newer_on_the_host = {*self._changing, *self._fixed}
        self._watched = set(watched)
        self._is_in_a_loop = False

    def watch(self, names: Iterable[str]) -> None:
        """Brings these back after every loop, for those who read them while the next one runs."""
        with self._lock:
            self._watched.update(names)

    def copy_to_host(self, names: Collection[str]) -> None:
        """Copies to the host those of the variables that are newer on the devices."""
        if self._newer_on_devices.isdisjoint(names):
            return
        with self._lock:
            due = sorted(self._newer_on_devices.intersection(names))
            self._store({name: self._on_this_host(name) for name in due})

    def forget(self, names: Iterable[str]) -> None:
        """Notes that the host has written to these variables, so that the next loop sends them.

        As on a TPU, a loop that is under way overwrites those that it changes.
        """
        with self._lock:
            written = set(names)
            if self._is_in_a_loop:
                written.difference_update(self._changing)
            self._newer_on_the_host |= written
            self._newer_on_devices = self._newer_on_devices - written

    def release(self) -> None:
        """Frees the devices' copies.

        The garbage collector cannot tell that a device's memory is scarce.
        """
        with self._lock:
            self._on_devices, self._newer_on_devices = {}, set()

    def begin_a_loop(self) -> None:
        """Sends the devices the variables that are newer on the first host."""
        with self._lock:
            self._send(self._hosts.share(sorted(self._newer_on_the_host)))
            self._newer_on_the_host, self._is_in_a_loop = set(), True

    def take_steps(
        self, count: Any, carried: list[Any], given: list[Any], batches: list[Any]
    ) -> tuple[list[Any], list[Any]]:
        """Starts one call of the executable, and keeps the variables that it will give.

        Returns the carried values and the outfeeds at once, while the devices still work on them.
        """
        with self._lock:
            held = self._on_devices
            if not held and (self._changing or self._fixed):
                raise RuntimeError("The session has been closed.")
            changing = [held[name] for name in self._changing]
            fixed = [held[name] for name in self._fixed]
            carried, outfeeds, changing = self._compiled.executable.run(
                count, carried, given, batches, changing, fixed
            )
            held.update(zip(self._changing, changing, strict=True))
            return carried, outfeeds

    def diverged(self, names: Collection[str]) -> list[str]:
        """Returns those of the variables that differ between replicas. All hosts must call it."""
        with self._lock:
            suspects = sorted(self._on_devices.keys() & self._compiled.may_differ & set(names))
            if not suspects:
                return []
            checksums = {
                name: [zlib.crc32(value.tobytes()) for value in self._of_own_replicas(name)]
                for name in suspects
            }
        by_host = self._hosts.gather(checksums)
        return [
            name for name in suspects if len({crc for host in by_host for crc in host[name]}) > 1
        ]

    def end_the_loop(self) -> None:
        """Gives every replica the values of replica 0, as only those outlive a loop on a TPU."""
        with self._lock:
            held = self._on_devices
            names = sorted(held.keys() & self._compiled.may_differ)
            held.update(
                zip(
                    names, self._program.copy_from_replica(0, [held[x] for x in names]), strict=True
                )
            )
            changed = held.keys() & self._changing & self._holders.keys()
            self._newer_on_devices = self._newer_on_devices | changed
            self._is_in_a_loop = False
            split = sorted(name for name in changed if self._is_split(name))
            if self._hosts.pod and split:  # Later, the other hosts might not be asking.
                self._store({x: self._hosts.by_replica(self._of_own_replicas(x)) for x in split})
            self.copy_to_host(self._watched)

    def first_not_finite(self, names: list[str]) -> str | None:
        """Returns the first of the variables that holds NaN or infinity on the devices, if any."""
        with self._lock, jax.enable_x64(True):
            held = [name for name in names if name in self._on_devices]
            values = [self._on_devices[name].addressable_data(0) for name in held]
            verdicts = _are_finite(values).tolist() if held else []
        return next((name for name, is_so in zip(held, verdicts, strict=True) if not is_so), None)

    def _send(self, names: list[str]) -> None:
        """Puts the first host's values of these variables on all hosts' devices."""
        if not names:
            return
        for name in names:
            self._on_devices.pop(name, None)  # There may be no room for both values.
        program, holders, hosts = self._program, self._holders, self._hosts
        wanted = [ports.read(holder) for name in names for holder in holders.get(name, ())]
        read = iter(self._run_on_host(wanted, (), {}))
        values = {name: [value] for name, value in self._compiled.lowered.own_variables().items()}
        values |= {name: [next(read) for _ in holders[name]] for name in names if name in holders}
        alike = [name for name in names if len(values[name]) == 1]
        split = hosts.share({name: values[name] for name in names if len(values[name]) > 1})
        for name, parts in split.items():
            self._on_devices[name] = program.put([parts[replica] for replica in program.own])
        placed = [program.put(values[name] * len(program.own)) for name in alike]
        if hosts.pod:
            placed = program.copy_from_replica(hosts.replicas[0][0], placed)
        self._on_devices.update(zip(alike, placed, strict=True))
        if not hosts.is_first:
            self._store(split)
            self._newer_on_devices = self._newer_on_devices | (holders.keys() & alike)

    def _store(self, values: Mapping[str, list[Any]]) -> None:
        """Assigns to the host's variables. Takes a value for each of a variable's holders."""
        held: dict[str, Any] = {}
        for name, parts in values.items():
            held.update(zip(self._holders[name], parts, strict=True))
        feeds = {ports.value_for(holder): value for holder, value in held.items()}
        self._run_on_host((), map(ports.store, held), feeds)
        self._newer_on_devices = self._newer_on_devices.difference(values)

    def _is_split(self, name: str) -> bool:
        return len(self._holders[name]) > 1

    def _on_this_host(self, name: str) -> list[Any]:
        if self._is_split(name):
            return self._of_own_replicas(name)
        return [np.array(self._on_devices[name].addressable_data(0))]

    def _of_own_replicas(self, name: str) -> list[Any]:
        """Returns copies of this host's replicas' values.

        The next step may overwrite a CPU device's buffer.
        """
        return list(map(np.array, self._program.own_parts(self._on_devices[name])))


@jax.jit
def _are_finite(values: list[Any]) -> Any:
    return jnp.stack([jnp.isfinite(each).all() for each in values])
