"""The JAX functions that take the place of a step's markers. Imports no TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from estimator_kit.tpu.xla.computation import Array, Marker

OnHost = Callable[[int, list[Any]], list[Any]]
"""Maps a marker's number and its values to its results. It must not raise."""


def implement(marker: Marker, number: int, axis: str, on_host: OnHost) -> Callable[..., list[Any]]:
    """Returns the JAX function for a marker. `axis` names the mesh's axis of replicas.

    A marker for the host calls `on_host`.
    """
    if marker.kind == "CollectivePermute":
        return lambda value: [jax.lax.ppermute(value, axis, marker.settings[0])]
    if marker.kind == "AllToAll":
        groups, *axes = marker.settings
        return lambda x: [jax.lax.all_to_all(x, axis, *axes, axis_index_groups=groups, tiled=True)]
    return _callback(marker, lambda values: on_host(number, values))


def _callback(marker: Marker, run: Callable[[list[Any]], list[Any]]) -> Callable[..., list[Any]]:
    """Returns a JAX function that calls `run` on the host."""
    sent, received = list(map(_in_transit, marker.takes)), list(map(_in_transit, marker.gives))

    def on_host(*values: Any) -> list[Any]:
        *arguments, token = _viewed(values, marker.takes)
        return _viewed([*run(arguments), token], received)

    def call(*values: Any) -> list[Any]:
        shapes = [jax.ShapeDtypeStruct(*each) for each in received]
        found = io_callback(on_host, shapes, *map(_cast, values, sent))
        return list(map(_cast, found, marker.gives))

    return call


def _in_transit(array: Array) -> Array:
    """Returns the type in which an array travels between a device and the host.

    It is flat, as for a TPU JAX annotates every result with the rank of the first. Values of 64
    bits go as pairs of uint32, as JAX would narrow them in the callback's thread.
    """
    is_wide = array.dtype.itemsize == 8 and array.dtype.kind != "c"
    dtype = np.dtype(np.uint32) if is_wide else array.dtype
    return Array((array.size // dtype.itemsize,), dtype)


def _viewed(values: Sequence[Any], arrays: Sequence[Array]) -> list[Any]:
    """Reinterprets the bytes of NumPy arrays as the given types."""
    pairs = zip(values, arrays, strict=True)
    return [np.array(x).reshape(-1).view(to.dtype).reshape(to.shape) for x, to in pairs]


def _cast(value: Any, to: Array) -> Any:
    """Reinterprets the bytes of a JAX array as the given type."""
    if value.dtype.itemsize < to.dtype.itemsize:
        value = value.reshape(*to.shape, 2)
    if value.dtype != to.dtype:
        value = jax.lax.bitcast_convert_type(value, to.dtype)
    return value.reshape(to.shape)
