"""Named arrays in a file that any NumPy reads, without pickles. Imports no TensorFlow."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

import numpy as np

_END = b"."  # NumPy would drop the zero bytes at the end of a string.


def write(path: str, arrays: Mapping[str, Any]) -> None:
    np.savez(path, *map(_storable, arrays.values()), names=np.array(list(arrays), str))


def read(path: str) -> Iterator[tuple[str, Any]]:
    with np.load(path) as stored:
        for index, name in enumerate(stored["names"]):
            array = stored[f"arr_{index}"]
            yield str(name), _each(array, lambda x: x[:-1], object) if _is_text(array) else array


def _storable(value: Any) -> Any:
    array = np.asarray(value, object if isinstance(value, bytes) else None)
    if _is_text(array):
        return _each(array, lambda x: (x.encode() if isinstance(x, str) else x) + _END, bytes)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _is_text(array: Any) -> bool:
    return array.dtype.kind in "OSU"


def _each(array: Any, function: Any, dtype: Any) -> Any:
    return np.array([function(x) for x in array.ravel().tolist()], dtype).reshape(array.shape)
