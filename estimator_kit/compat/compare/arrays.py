"""Named arrays in a file that any NumPy reads, without pickles. Imports no TensorFlow."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

import numpy as np

_END = b"."  # NumPy would drop the zero bytes at the end of a string.


def write(path: str, arrays: Mapping[str, Any]) -> None:
    """Stores arrays in an `.npz` file. Their names may be any text, so they are stored apart."""
    np.savez(path, *map(_storable, arrays.values()), names=np.array(list(arrays), str))


def read(path: str) -> Iterator[tuple[str, Any]]:
    """Yields each name and array that `write` has stored. Text comes back as bytes."""
    with np.load(path) as stored:
        for index, name in enumerate(stored["names"]):
            array = stored[f"arr_{index}"]
            if _is_text(array):
                array = _map_elements(array, lambda text: text[: -len(_END)], object)
            yield str(name), array


def _storable(value: Any) -> Any:
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if _is_text(array):
        return _map_elements(array, _terminated, bytes)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _terminated(text: str | bytes) -> bytes:
    encoded = text.encode() if isinstance(text, str) else text
    return encoded + _END


def _is_text(array: Any) -> bool:
    return array.dtype.kind in "OSU"


def _map_elements(array: Any, function: Any, dtype: Any) -> Any:
    return np.array([function(x) for x in array.ravel().tolist()], dtype).reshape(array.shape)
