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
    """On a pod, the devices get the first host's values, and the other hosts get the devices'."""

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
        """These come back after every loop, for those who read them while the next one runs."""
        with self._lock:
            self._watched.update(names)

    def bring_back(self, names: Collection[str]) -> None:
        if self._newer_on_devices.isdisjoint(names):
            return
        with self._lock:
            due = sorted(self._newer_on_devices.intersection(names))
            self._store({name: self._on_this_host(name) for name in due})

    def forget(self, names: Iterable[str]) -> None:
        """The host has written to these. As on a TPU, a loop that is under way overwrites that."""
        with self._lock:
            written = set(names).difference(self._changing if self._is_in_a_loop else ())
            self._newer_on_the_host |= written
            self._newer_on_devices = self._newer_on_devices - written

    def release(self) -> None:
        """The garbage collector cannot tell that a device's memory is scarce."""
        with self._lock:
            self._on_devices, self._newer_on_devices = {}, set()

    def begin_a_loop(self) -> None:
        with self._lock:
            self._send(self._hosts.share(sorted(self._newer_on_the_host)))
            self._newer_on_the_host, self._is_in_a_loop = set(), True

    def take_steps(self, *inputs: Any) -> tuple[list[Any], list[Any]]:
        """Returns the carried values and the outfeeds at once, while the devices work on them."""
        with self._lock:
            if not (held := self._on_devices) and (self._changing or self._fixed):
                raise RuntimeError("The session has been closed.")
            changing, fixed = ([held[x] for x in names] for names in (self._changing, self._fixed))
            carried, outfeeds, changing = self._compiled.executable.run(*inputs, changing, fixed)
            held.update(zip(self._changing, changing, strict=True))
            return carried, outfeeds

    def diverged(self, names: Collection[str]) -> list[str]:
        with self._lock:
            suspects = sorted(self._on_devices.keys() & self._compiled.may_differ & set(names))
            if not suspects:
                return []
            own = {x: [zlib.crc32(y.tobytes()) for y in self._of_own_replicas(x)] for x in suspects}
        everywhere = self._hosts.gather(own)
        return [x for x in suspects if len({y for each in everywhere for y in each[x]}) > 1]

    def end_the_loop(self) -> None:
        """As on a TPU, only replica 0's values outlive it."""
        with self._lock:
            held = self._on_devices
            names = sorted(held.keys() & self._compiled.may_differ)
            held.update(zip(names, self._program.as_on(0, [held[x] for x in names]), strict=True))
            changed = held.keys() & self._changing & self._holders.keys()
            self._newer_on_devices = self._newer_on_devices | changed
            self._is_in_a_loop = False
            # Later, the other hosts might not be asking.
            if self._hosts.pod and (split := sorted(x for x in changed if self._holders[x][1:])):
                self._store({x: self._hosts.by_replica(self._of_own_replicas(x)) for x in split})
            self.bring_back(self._watched)

    def first_not_finite(self, names: list[str]) -> str | None:
        with self._lock, jax.enable_x64(True):
            held = [name for name in names if name in self._on_devices]
            values = [self._on_devices[name].addressable_data(0) for name in held]
            verdicts = _are_finite(values).tolist() if held else []
        return next((name for name, is_so in zip(held, verdicts, strict=True) if not is_so), None)

    def _send(self, names: list[str]) -> None:
        if not names:
            return
        program, holders, hosts = self._program, self._holders, self._hosts
        wanted = [ports.read(holder) for name in names for holder in holders.get(name, ())]
        read = iter(self._run_on_host(wanted, (), {}))
        values = {name: [value] for name, value in self._compiled.lowered.own_variables().items()}
        values |= {name: [next(read) for _ in holders[name]] for name in names if name in holders}
        alike = [name for name in names if not values[name][1:]]
        split = hosts.share({name: values[name] for name in names if values[name][1:]})
        for name, parts in split.items():
            self._on_devices[name] = program.put([parts[replica] for replica in program.own])
        placed = [program.put(values[name] * len(program.own)) for name in alike]
        placed = program.as_on(hosts.replicas[0][0], placed) if hosts.pod else placed
        self._on_devices.update(zip(alike, placed, strict=True))
        if not hosts.is_first:
            self._store(split)
            self._newer_on_devices = self._newer_on_devices | (holders.keys() & alike)

    def _store(self, values: Mapping[str, list[Any]]) -> None:
        """Takes a value for each of a variable's holders."""
        pairs = (zip(self._holders[name], own, strict=True) for name, own in values.items())
        held = {holder: value for each in pairs for holder, value in each}
        feeds = {ports.value_for(holder): value for holder, value in held.items()}
        self._run_on_host((), map(ports.store, held), feeds)
        self._newer_on_devices = self._newer_on_devices.difference(values)

    def _on_this_host(self, name: str) -> list[Any]:
        if self._holders[name][1:]:
            return self._of_own_replicas(name)
        return [np.array(self._on_devices[name].addressable_data(0))]

    def _of_own_replicas(self, name: str) -> list[Any]:
        """Copies them, as the next step may overwrite a CPU device's buffer."""
        return list(map(np.array, self._program.own_parts(self._on_devices[name])))


@jax.jit
def _are_finite(values: list[Any]) -> Any:
    return jnp.stack([jnp.isfinite(each).all() for each in values])
