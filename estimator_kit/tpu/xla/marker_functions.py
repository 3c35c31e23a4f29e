"""The JAX functions that take the place of a step's markers. Imports no TensorFlow."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import io_callback

from estimator_kit.tpu.xla.computation import Array, Marker

OnHost = Callable[[int, list[Any]], list[Any]]
"""Maps a marker's number and its values to its results. It must not raise."""


def implement(
    marker: Marker, number: int, axis: str, on_host: OnHost | None
) -> Callable[..., list[Any]]:
    """Returns the JAX function for a marker. `axis` names the mesh's axis of replicas.

    A marker for the host calls `on_host`, or without one gives zeros.
    """
    if marker.kind == "CollectivePermute":
        return lambda value: [jax.lax.ppermute(value, axis, marker.settings[0])]
    if marker.kind == "AllToAll":
        groups, *axes = marker.settings
        return lambda x: [jax.lax.all_to_all(x, axis, *axes, axis_index_groups=groups, tiled=True)]
    if on_host is None:  # The program is only compiled.
        return lambda *_: [jnp.zeros(each.shape, each.dtype) for each in marker.gives]
    return _callback(marker, lambda values: on_host(number, values))


def _callback(marker: Marker, run: Callable[[list[Any]], list[Any]]) -> Callable[..., list[Any]]:
    """Returns a JAX function that calls `run` on the host.

    Values of 64 bits travel as pairs, as JAX would narrow them in the callback's thread.
    """

    def on_host(*values: Any) -> list[Any]:
        *arguments, token = _viewed(values, marker.takes)
        return _viewed([*run(arguments), token], list(map(_narrow, marker.gives)))

    def call(*values: Any) -> list[Any]:
        shapes = [jax.ShapeDtypeStruct(*_narrow(each)) for each in marker.gives]
        found = io_callback(on_host, shapes, *_cast(values, list(map(_narrow, marker.takes))))
        return _cast(found, marker.gives)

    return call


def _narrow(array: Array) -> Array:
    """Returns the type in which an array travels: pairs of uint32 for a type of 64 bits."""
    is_wide = array.dtype.itemsize == 8 and array.dtype.kind != "c"
    return Array((*array.shape, 2), np.dtype(np.uint32)) if is_wide else array


def _viewed(values: Sequence[Any], arrays: Sequence[Array]) -> list[Any]:
    """Reinterprets the bytes of NumPy arrays as the given types."""
    pairs = zip(values, arrays, strict=True)
    return [np.array(x).reshape(-1).view(to.dtype).reshape(to.shape) for x, to in pairs]


def _cast(values: Sequence[Any], arrays: Sequence[Array]) -> list[Any]:
    """Reinterprets the bytes of JAX arrays as the given types."""
    pairs = zip(values, arrays, strict=True)
    return [
        x if x.dtype == to.dtype else jax.lax.bitcast_convert_type(x, to.dtype) for x, to in pairs
    ]
