"""Keeps the variables on the devices, and brings each back only when the host reads it."""

import threading
from collections.abc import Collection, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from estimator_kit.tpu.pjrt import ports
from estimator_kit.tpu.pjrt.compiled import Compiled
from estimator_kit.tpu.pjrt.host_work import RunOnHost


class Weights:
    def __init__(self, compiled: Compiled, run_on_host: RunOnHost, watched: Iterable[str]) -> None:
        self._compiled, self._run_on_host = compiled, run_on_host
        self._changing, self._fixed = compiled.lowered.changing, compiled.lowered.fixed
        self._lock = threading.RLock()
        self._on_devices: dict[str, Any] = {}
        self._newer_on_devices: set[str] = set()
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
            # A copy, as the next step may overwrite a CPU device's buffer.
            values = {
                holder: np.array(value)
                for name in due
                for holder, value in zip(
                    self._compiled.holders[name], self._of_each_replica(name), strict=False
                )
            }
            feeds = {ports.value_for(holder): value for holder, value in values.items()}
            self._run_on_host((), map(ports.store, values), feeds)
            self._newer_on_devices = self._newer_on_devices.difference(due)

    def forget(self, names: Iterable[str]) -> None:
        """The host has written to these. As on a TPU, a loop that is under way overwrites that."""
        with self._lock:
            for name in set(names).difference(self._changing if self._is_in_a_loop else ()):
                self._on_devices.pop(name, None)
                self._newer_on_devices = self._newer_on_devices - {name}

    def release(self) -> None:
        """The garbage collector cannot tell that a device's memory is scarce."""
        with self._lock:
            self._on_devices, self._newer_on_devices = {}, set()

    def take_steps(self, *inputs: Any) -> tuple[list[Any], list[Any]]:
        """Returns the carried values and the outfeeds at once, while the devices work on them."""
        with self._lock:
            self._send_what_is_missing()
            self._is_in_a_loop = True
            held = self._on_devices
            changing, fixed = ([held[x] for x in names] for names in (self._changing, self._fixed))
            carried, outfeeds, changing = self._compiled.run(*inputs, changing, fixed)
            held.update(zip(self._changing, changing, strict=True))
            return carried, outfeeds

    def diverged(self, names: Collection[str]) -> list[str]:
        with self._lock:
            suspects = sorted(self._on_devices.keys() & self._compiled.may_differ & set(names))
            return [name for name in suspects if self._differs(name)]

    def end_the_loop(self) -> None:
        """As on a TPU, only replica 0's values outlive it."""
        with self._lock:
            for name in self._on_devices.keys() & self._compiled.may_differ:
                self._on_devices[name] = self._to_all_devices(self._of_replica_0(name))
            self._newer_on_devices = self._on_devices.keys() & self._changing
            self._is_in_a_loop = False
            self.bring_back(self._watched)

    def first_not_finite(self, names: list[str]) -> str | None:
        with self._lock, jax.enable_x64(True):
            held = [name for name in names if name in self._on_devices]
            verdicts = _are_finite(list(map(self._of_replica_0, held))).tolist() if held else []
        return next((name for name, is_so in zip(held, verdicts, strict=True) if not is_so), None)

    def _send_what_is_missing(self) -> None:
        if len(self._on_devices) == len(self._changing) + len(self._fixed):
            return
        holders, held = self._compiled.holders, self._on_devices
        for name, value in self._compiled.lowered.own_variables().items():
            held.setdefault(name, self._to_all_devices(value))
        missing = [name for name in holders if name not in held]
        values = iter(
            self._run_on_host((ports.read(x) for y in missing for x in holders[y]), (), {})
        )
        for name in missing:
            own = [next(values) for _ in holders[name]]
            held[name] = self._to_each_device(own) if own[1:] else self._to_all_devices(own[0])

    def _to_each_device(self, values: list[Any]) -> Any:
        """JAX takes the devices' values to be alike, and never looks."""
        program = self._compiled.program
        parts = jax.device_put(values, program.devices, may_alias=False)
        return jax.make_array_from_single_device_arrays(parts[0].shape, program.alike, parts)

    def _to_all_devices(self, values: Any) -> Any:
        return jax.device_put(values, self._compiled.program.alike, may_alias=False)

    def _of_replica_0(self, name: str) -> Any:
        return self._on_devices[name].addressable_data(0)

    def _of_each_replica(self, name: str) -> list[Any]:
        shards = {shard.device: shard.data for shard in self._on_devices[name].addressable_shards}
        return [shards[device] for device in self._compiled.program.devices]

    def _differs(self, name: str) -> bool:
        first, *others = map(np.array, self._of_each_replica(name))
        return any(first.tobytes() != other.tobytes() for other in others)


@jax.jit
def _are_finite(values: list[Any]) -> Any:
    return jnp.stack([jnp.isfinite(each).all() for each in values])
