"""The one XLA program that takes some steps on all devices. Imports JAX, and no TensorFlow.

`check` compiles it for devices that are only described, and `pjrt://` runs it on real ones.
"""

import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from estimator_kit.contract.wording import gist
from estimator_kit.tpu.xla import gspmd, marker_functions, stablehlo
from estimator_kit.tpu.xla.computation import Array, Computation

_AXIS = "replica"
_ALIKE, _SPLIT = PartitionSpec(), PartitionSpec(_AXIS)


class CompilerRefused(Exception):
    """XLA cannot compile the program. The compiler's own error is the cause of this one."""


class DeviceLoop:
    """Compiles a step into a program that takes several steps on all devices in one call.

    The program maps (count, carried, given, batches, changing, fixed) to (carried, outfeeds,
    changing). `changing` and `fixed` are the variables, of which each device has its own copy.
    `carried` and `given` have one row for each device. `batches` and `outfeeds` have
    `steps_per_call` rows for each device, of which the first `count` are used.

    If `loops` is false, a call takes only the last of the `count` steps, and its outfeeds have only
    that row.
    """

    def __init__(
        self,
        computation: Computation,
        devices: Sequence[Any],
        on_host: marker_functions.OnHost = lambda *_: [],
    ) -> None:
        """A program that will only be lowered or compiled needs no `on_host`."""
        self._replacements = [
            (marker, marker_functions.implement(marker, number, _AXIS, on_host))
            for number, marker in enumerate(computation.markers)
        ]
        self._computation, self.devices = computation, list(devices)
        self._mesh = Mesh(np.array(devices), (_AXIS,))
        # Inside a loop, XLA's CPU compiler leaves a convolution's gradients five times slower.
        is_slow_in_a_loop = devices[0].platform == "cpu" and b"convolution" in computation.hlo
        self.loops = computation.steps_per_call > 1 and not is_slow_in_a_loop
        self.alike, self.split = (NamedSharding(self._mesh, x) for x in (_ALIKE, _SPLIT))
        self._gather = self._jit(lambda arrays: arrays, out_shardings=self.alike)
        broadcast = self._on_each(_from_one_replica, (_ALIKE, _ALIKE), _ALIKE)
        self._spread = self._jit(broadcast, donate_argnums=1)

    @functools.cached_property
    def own(self) -> list[int]:
        """The replicas whose devices are this host's."""
        return [i for i, x in enumerate(self.devices) if x in self.alike.addressable_devices]

    def compile(self, reuse: Callable[[str], Any] = lambda _: None) -> Any:
        """Returns the compiled program, or raises CompilerRefused.

        `reuse` takes a digest of the program, and may return what that was compiled to before.
        """
        lowered = self.lower()
        digest = hashlib.sha256(lowered.as_text().encode()).hexdigest()
        try:
            return reuse(digest) or lowered.compile()
        except jax.errors.JaxRuntimeError as error:
            raise CompilerRefused(f"XLA cannot compile the step: {gist(str(error))}") from error

    def lower(self, platform: str | None = None) -> Any:
        """Returns the program as JAX hands it to a compiler, or raises CompilerRefused.

        With the `platform` "tpu" it is lowered as for a TPU, whatever the devices are.
        """
        step, steps = self._computation, self._computation.steps_per_call
        takes = _ALIKE, _SPLIT, _SPLIT, _SPLIT, _ALIKE, _ALIKE
        on_each_device = self._on_each(self._steps, takes, (_SPLIT, _SPLIT, _ALIKE))
        with jax.enable_x64(True):  # For the global step.
            traced = self._jit(on_each_device, donate_argnums=4, keep_unused=True).trace(
                *self._whole([Array((), np.dtype(np.int32))]),
                self._in_rows(step.carried, 1),
                self._in_rows(step.given, 1),
                self._in_rows(step.batch, steps),
                self._whole(step.changing),
                self._whole(step.fixed),
            )
            try:
                lowered = traced.lower(lowering_platforms=(platform,) if platform else None)
            except (ValueError, NotImplementedError, jax.errors.JaxRuntimeError) as error:
                raise CompilerRefused(f"JAX cannot lower the step: {gist(str(error))}") from error
        if step.has_dynamic_shapes and len(self.devices) > 1:
            gspmd.annotate(lowered.compiler_ir("stablehlo"), len(self.devices))
        return lowered

    def put(self, parts: Sequence[Any], is_split: bool = False) -> Any:
        """Makes one array of a value for each of this host's replicas.

        If `is_split`, the values are its rows. Otherwise JAX takes them for copies of each other.
        """
        devices = [self.devices[replica] for replica in self.own]
        # A variable's buffer is donated, so it must not be the caller's memory.
        placed = jax.device_put(list(parts), devices, may_alias=None if is_split else False)
        shape = placed[0].shape
        if is_split:
            shape = (shape[0] * len(self.devices), *shape[1:])
        return jax.make_array_from_single_device_arrays(
            shape, self.split if is_split else self.alike, placed
        )

    def own_parts(self, array: Any) -> list[Any]:
        """Returns what each of this host's replicas holds of an array."""
        shards = {shard.device: shard.data for shard in array.addressable_shards}
        return [shards[self.devices[replica]] for replica in self.own]

    def whole(self, arrays: Any) -> Any:
        """Returns split arrays so that this host can read all of them. All hosts must call it."""
        return arrays if len(self.own) == len(self.devices) else self._gather(arrays)

    def copy_from_replica(self, replica: int, arrays: list[Any]) -> list[Any]:
        """Gives every device one replica's values. All hosts must call it.

        On a pod the results take the memory of `arrays`, which are then gone.
        """
        if len(self.own) == len(self.devices):
            return [self.put([self.own_parts(x)[replica]] * len(self.own)) for x in arrays]
        if not arrays:
            return []
        return self._spread(self.put([np.int32(replica)] * len(self.own)), arrays)

    def _on_each(self, function: Any, takes: Any, gives: Any) -> Any:
        specs = {"in_specs": takes, "out_specs": gives}
        return jax.shard_map(function, mesh=self._mesh, check_vma=False, **specs)

    def _jit(self, function: Any, **settings: Any) -> Any:
        """Does what `jax.jit` does, and keeps a GPU host from waiting for one that has no need.

        The hosts share out the autotuning of a program. One that finds the program in JAX's cache
        does not do its part, and the others would wait for ever.
        """
        if self.devices[0].platform == "gpu" and jax.config.jax_compilation_cache_dir:
            settings["compiler_options"] = {"xla_gpu_shard_autotuning": False}
        return jax.jit(function, **settings)

    def _whole(self, arrays: list[Array]) -> list[Any]:
        return [jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self.alike) for x in arrays]

    def _in_rows(self, arrays: list[Array], per_device: int) -> list[Any]:
        rows = self._mesh.size * per_device
        return [
            jax.ShapeDtypeStruct((rows, *x.shape), x.dtype, sharding=self.split) for x in arrays
        ]

    def _steps(self, count: Any, *inputs: list[Any]) -> Any:
        """Takes `count` steps on one device, or only the last of them if `loops` is false."""
        step = self._computation
        steps = step.steps_per_call if self.loops else 1
        carried, given, batches, changing, fixed = inputs

        def take_one(index: Any, state: Any) -> Any:
            carried, outfeeds, changing = state
            own = [*(x[0] for x in (*carried, *given)), *(x[index] for x in batches)]
            types = [*step.carried, *step.outfeed, *step.changing]
            results = iter(
                stablehlo.call(step.hlo, [*own, *changing, *fixed], types, self._replacements)
            )
            row = index if self.loops else 0
            return (
                [next(results)[None] for _ in carried],
                [rows.at[row].set(next(results)) for rows in outfeeds],
                list(results),
            )

        state = carried, [jnp.zeros((steps, *x.shape), x.dtype) for x in step.outfeed], changing
        if not self.loops:
            return take_one(count - 1, state)
        return jax.lax.fori_loop(np.int32(0), count, take_one, state)


def _from_one_replica(replica: Any, arrays: list[Any]) -> list[Any]:
    """Broadcasts one replica's arrays, as a sum to which the others add zeros."""
    is_it = jax.lax.axis_index(_AXIS) == replica
    return [
        jax.lax.psum(jnp.where(is_it, x, jnp.zeros_like(x)), _AXIS).astype(x.dtype) for x in arrays
    ]
