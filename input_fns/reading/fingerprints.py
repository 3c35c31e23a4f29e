"""Tells one data set from another by a digest, which a model directory keeps."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from estimator_kit.filesystem.locations import is_on_this_machine
from input_fns.reading import files

_MOST_FILES, _MOST_BYTES, _BLOCK_BYTES = 32, 1 << 26, 1 << 16


def of_files(paths: Sequence[str]) -> str:
    """Returns a digest of the files' content, of which it samples large data.

    On a bucket it goes by size and date instead.
    """
    digest = hashlib.sha256(b"%d" % len(paths))
    chosen = _spread(paths, _MOST_FILES)
    for path in chosen:
        size = files.size(path)
        digest.update(b" %d " % size)
        if not is_on_this_machine(path):
            digest.update(b"%d" % files.modified(path))
            continue
        with files.opened(path) as stream:
            most = _MOST_BYTES // _BLOCK_BYTES // len(chosen)
            for start in _spread(range(0, size, _BLOCK_BYTES), most):
                stream.seek(start)
                digest.update(stream.read(_BLOCK_BYTES))
    return digest.hexdigest()


def of_arrays(arrays: Sequence[Any]) -> str:
    """Returns a digest of the arrays' shapes and values, of which it samples large ones."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(str(array.shape).encode())
        for part in _parts(array, _MOST_BYTES // len(arrays)):
            is_text = part.dtype.kind == "O"
            digest.update(np.asarray(part, bytes if is_text else np.float64).tobytes())
    return digest.hexdigest()


def _parts(array: Any, most_bytes: int) -> Iterator[Any]:
    """Yields blocks of rows from all over the array, of about `most_bytes` in all as float64."""
    rows = max(1, _BLOCK_BYTES // max(1, 8 * array[:1].size))
    most = max(1, most_bytes // max(1, 8 * array[:rows].size))
    return (array[start : start + rows] for start in _spread(range(0, len(array), rows), most))


def _spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    """Returns up to `most` of the items, evenly spaced."""
    return items[:: max(1, math.ceil(len(items) / most))]
