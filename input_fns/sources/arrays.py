"""Examples held in memory."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import tensorflow as tf

from estimator_kit.contract import INPUTS_KEY, MASK_KEY, UsageError

Array = npt.NDArray[Any]
Reader = Callable[[tf.Tensor], tuple[dict[str, tf.Tensor], Any]]

_TPU_DTYPES = {
    "float16": "float32", "float64": "float32", "complex128": "complex64",
    "int16": "int32", "uint16": "int32", "uint64": "int64",
}  # fmt: skip
_MAX_EMBEDDED_BYTES = 1 << 30  # A graph holds 2 GiB at most.


class ArraySource:
    def __init__(
        self,
        features: Any,
        labels: Any,
        name: str,
        decode: Callable[[tf.Tensor], tf.Tensor] = tf.identity,
    ) -> None:
        """`decode` turns a stored batch of a feature into what the model receives."""
        named = features if isinstance(features, Mapping) else {INPUTS_KEY: features}
        if not named or MASK_KEY in named:
            raise UsageError(f"Give at least one feature, and none named {MASK_KEY!r}.")
        self.name = name
        self.features = {key: _numeric(value, f"Feature {key!r}") for key, value in named.items()}
        self.labels = None if labels is None else _numeric(labels, "The labels array")
        self._decode = decode

        counts = {repr(key): len(array) for key, array in self.features.items()}
        if self.labels is not None:
            counts["labels"] = len(self.labels)
        if len(set(counts.values())) > 1:
            listing = ", ".join(f"{key} has {count:,}" for key, count in counts.items())
            raise UsageError(f"The counts of examples in {name} differ: {listing}.")
        self.num_examples = max(counts.values())
        if not self.num_examples:
            raise UsageError(f"There are no examples in {name}.")

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The stored shape of one example of each feature."""
        return [array.shape[1:] for array in self.features.values()]

    def reader(self, remote: bool) -> Reader:
        """Returns a graph function from example numbers to features and labels.

        The arrays stay out of the graph, which is saved with every checkpoint. A `remote` worker
        cannot call back into this process, so for one they go in after all.
        """
        arrays = [*self.features.values(), *([] if self.labels is None else [self.labels])]
        gather = self._gather_in_graph(arrays) if remote else _gather_in_python(arrays)

        def read(numbers: tf.Tensor) -> tuple[dict[str, tf.Tensor], tf.Tensor | None]:
            batches = gather(numbers)
            features = dict(zip(self.features, map(self._decode, batches), strict=False))
            return features, None if self.labels is None else batches[-1]

        return read

    def _gather_in_graph(self, arrays: list[Array]) -> Callable[[tf.Tensor], list[tf.Tensor]]:
        size = sum(array.nbytes for array in arrays)
        if size > _MAX_EMBEDDED_BYTES:
            raise UsageError(
                f"{self.name} takes {size / 2**30:.1f} GiB, and at most 1 GiB of arrays can be "
                "sent to a remote TPU. Use an input_fn that reads files from Cloud Storage."
            )
        constants = [tf.constant(array.astype(_tpu_dtype(array))) for array in arrays]
        return lambda numbers: [tf.gather(constant, numbers) for constant in constants]


def pixels_to_floats(images: tf.Tensor) -> tf.Tensor:
    """Scales uint8 images to [0, 1], and gives grey ones a channel axis."""
    scaled = tf.cast(images, tf.float32) / 255.0
    return scaled[..., None] if scaled.shape.rank == 3 else scaled


def _gather_in_python(arrays: list[Array]) -> Callable[[tf.Tensor], list[tf.Tensor]]:
    dtypes = [_tpu_dtype(array) for array in arrays]

    def take(numbers: Array) -> list[Array]:
        return [
            array[numbers].astype(dtype, copy=False)
            for array, dtype in zip(arrays, dtypes, strict=True)
        ]

    def gather(numbers: tf.Tensor) -> list[tf.Tensor]:
        batches = tf.numpy_function(take, [numbers], [tf.as_dtype(dtype) for dtype in dtypes])
        return [
            tf.ensure_shape(batch, [numbers.shape[0], *array.shape[1:]])
            for batch, array in zip(batches, arrays, strict=True)
        ]

    return gather


def _tpu_dtype(array: Array) -> np.dtype[Any]:
    return np.dtype(_TPU_DTYPES.get(array.dtype.name, array.dtype.name))


def _numeric(values: Any, what: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise UsageError(
            f"{what} has rows of different lengths. Pad them to one length. "
            "Features with labels go in a tuple, not a list."
        ) from error
    if array.dtype.kind not in "biufc":
        raise UsageError(
            f"{what} has dtype {array.dtype}, and a TPU takes numbers only. Encode it as numbers."
        )
    if array.ndim == 0:
        raise UsageError(f"{what} is a single value. Give an array with one row per example.")
    return array
