"""Keeps rows out of the graph, which is saved with every checkpoint, and fetches them by number."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.infeed import infeed_dtype
from estimator_kit.filesystem import files

Array = npt.NDArray[Any]

_CHUNK_BYTES = 1 << 24
_CHUNK_VALUES = 1 << 20


def write_scratch(file: IO[bytes], data: Any) -> None:
    """Writes to a temporary file, and explains a full disk."""
    try:
        file.write(data)
        file.flush()
    except OSError as error:
        raise UsageError(
            f"Cannot keep a working copy of the data in {tempfile.gettempdir()}: "
            f"{error.strerror}. Point TMPDIR at a folder with more room."
        ) from None


class Spool:
    """Rows in a temporary file, for data that is converted once and may exceed the memory."""

    def __init__(self, dtype: npt.DTypeLike, width: int) -> None:
        self.dtype = np.dtype(dtype)
        self.shape = (0, width)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, rows: Array) -> None:
        """Adds rows at the end, in this spool's dtype."""
        write_scratch(self._file, rows.astype(self.dtype, copy=False).tobytes())
        self.shape = (self.shape[0] + len(rows), self.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, numbers: Array) -> Array:
        size, descriptor = self.shape[1] * self.dtype.itemsize, self._file.fileno()
        data = b"".join([os.pread(descriptor, size, row * size) for row in numbers.tolist()])
        return np.frombuffer(data, self.dtype).reshape(len(numbers), self.shape[1])

    def mapped(self, dtype: npt.DTypeLike | None = None) -> Array:
        """Returns the rows as an array that stays on disk. Another dtype takes a copy there."""
        if dtype is None:
            return np.asarray(np.memmap(self._file, self.dtype, "r", shape=self.shape))
        copy = Spool(dtype, self.shape[1])
        row_bytes = self.shape[1] * self.dtype.itemsize
        size = _CHUNK_VALUES // self.shape[1] * row_bytes
        for start in range(0, len(self) * row_bytes, size):
            data = os.pread(self._file.fileno(), size, start)
            copy.append(np.frombuffer(data, self.dtype).reshape(-1, self.shape[1]))
        return copy.mapped()


class Chosen:
    """Some rows of an array, which is not copied and may stay on disk."""

    def __init__(self, array: Array, numbers: Array) -> None:
        self._array, self._numbers = array, numbers
        self.dtype = array.dtype
        self.shape = (len(numbers), *array.shape[1:])

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, numbers: Array) -> Array:
        return self._array[self._numbers[numbers]]


Rows = Array | Spool | Chosen
Gather = Callable[[tf.Tensor], dict[str, tf.Tensor]]


def gather_in_python(store: Mapping[str, Rows]) -> Gather:
    """Returns a graph function that fetches rows by number, by calling back to Python."""
    dtypes = [_dtype(rows) for rows in store.values()]

    def take(numbers: Array) -> list[Array]:
        return [
            np.asarray(rows[numbers], dtype.as_numpy_dtype)
            for rows, dtype in zip(store.values(), dtypes, strict=True)
        ]

    def gather(numbers: tf.Tensor) -> dict[str, tf.Tensor]:
        batches = tf.numpy_function(take, [numbers], dtypes)
        return {
            name: tf.ensure_shape(batch, [numbers.shape[0], *rows.shape[1:]])
            for (name, rows), batch in zip(store.items(), tf.nest.flatten(batches), strict=True)
        }

    return gather


def stage(rows: Rows, folder: str) -> str:
    """Copies the rows to a file named by its content, for a worker that cannot call back to us."""
    digest = hashlib.sha256()
    for chunk in _as_bytes(rows):
        digest.update(chunk)
    path = os.path.join(folder, digest.hexdigest()[:32])
    if not tf.io.gfile.exists(path):
        with files.replacing(path, durable=False) as file:
            for chunk in _as_bytes(rows):
                file.write(chunk)
    return path


def gather_from_files(store: Mapping[str, Rows], paths: Mapping[str, str]) -> Gather:
    """Returns a graph function that fetches rows by number, from the files of `stage`."""

    def read(name: str) -> tf.Tensor:
        content, dtype = tf.io.read_file(paths[name]), _dtype(store[name])
        if dtype == tf.string:
            return tf.ensure_shape(tf.io.parse_tensor(content, dtype), store[name].shape)
        values = tf.io.decode_raw(content, dtype)
        return tf.reshape(values, tf.constant(store[name].shape, tf.int64))

    whole = {name: read(name) for name in store}
    return lambda numbers: {name: tf.gather(rows, numbers) for name, rows in whole.items()}


def _dtype(rows: Rows) -> tf.DType:
    return tf.string if rows.dtype.kind == "O" else tf.as_dtype(infeed_dtype(rows.dtype.name))


def _as_bytes(rows: Rows) -> Iterator[bytes]:
    if rows.dtype.kind == "O":
        yield tf.make_tensor_proto(rows[np.arange(len(rows))], tf.string).SerializeToString()
        return
    row_bytes = int(np.prod(rows.shape[1:])) * rows.dtype.itemsize
    step = max(1, _CHUNK_BYTES // max(1, row_bytes))
    for start in range(0, len(rows), step):
        chunk = rows[np.arange(start, min(start + step, len(rows)))]
        yield chunk.astype(_dtype(rows).as_numpy_dtype).tobytes()
