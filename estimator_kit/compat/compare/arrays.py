"""Named arrays in files that any NumPy reads, without pickles. Imports no TensorFlow."""

from __future__ import annotations

import hashlib
import os
from typing import Any, Mapping

import numpy as np

_END = b"."  # NumPy would drop the zero bytes at the end of a string.
_LARGE_BYTES = 1 << 16


def write(folder: str, name: str, arrays: Mapping[str, Any]) -> None:
    """Stores arrays as `NAME.npz`. Their own names may be any text, so they are stored apart.

    A large array goes to a file that its content names, as the same weights come up many times.
    """
    small: dict[str, Any] = {}
    digests = []
    for index, array in enumerate(map(_storable, arrays.values())):
        if array.nbytes < _LARGE_BYTES:
            small[f"arr_{index}"] = array
            digests.append("")
        else:
            digests.append(_write_large(folder, array))
    names = np.array([key.encode().decode() for key in arrays], "U")  # Unicode, on 2.7 too.
    np.savez(f"{folder}/{name}.npz", names=names, digests=np.array(digests, "U"), **small)


def read(folder: str, name: str) -> dict[str, Any]:
    """Returns what `write` has stored. Text comes back as bytes."""
    found = {}
    with np.load(f"{folder}/{name}.npz") as stored:
        for index, (key, digest) in enumerate(zip(stored["names"], stored["digests"])):
            array = np.load(f"{folder}/{digest}.npy") if digest else stored[f"arr_{index}"]
            if is_text(array):
                array = _map_elements(array, lambda text: text[: -len(_END)], object)
            found[str(key)] = array
    return found


def as_array(value: Any) -> Any:
    """Returns what a session has given as an array of a dtype that NumPy itself has."""
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def is_text(array: Any) -> bool:
    """Returns whether the array holds strings."""
    return array.dtype.kind in "OSU"


def _write_large(folder: str, array: Any) -> str:
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(np.ascontiguousarray(array).data)
    name = digest.hexdigest()[:32]
    if not os.path.exists(f"{folder}/{name}.npy"):
        np.save(f"{folder}/{name}.npy", array)
    return name


def _storable(value: Any) -> Any:
    array = as_array(value)
    return _map_elements(array, _terminated, bytes) if is_text(array) else array


def _terminated(text: str | bytes) -> bytes:
    encoded = text.encode() if isinstance(text, str) else text
    return encoded + _END


def _map_elements(array: Any, function: Any, dtype: Any) -> Any:
    return np.array([function(x) for x in array.ravel().tolist()], dtype).reshape(array.shape)
