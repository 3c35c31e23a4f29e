"""IDX files, the format of MNIST and Fashion-MNIST."""

import math
import os
import re
from typing import IO

import numpy as np

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY
from input_fns.base.data_source import LABELS
from input_fns.base.fitted_state import FittedState
from input_fns.base.formats import Format
from input_fns.base.settings import Settings
from input_fns.base.stores import Array
from input_fns.reading import files
from input_fns.sources.arrays import ArraySource, PixelSource

_DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CHUNK_BYTES = 1 << 24


def is_idx(start: bytes) -> bool:
    """Returns whether a file's first bytes are an IDX header."""
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _DTYPES and 0 < start[3] <= 8


def _open(paths: list[str], name: str, settings: Settings, like: FittedState | None) -> ArraySource:
    """Opens the file of the images, and that of their labels: the second one, or one beside it."""
    path = paths[0]
    if len(paths) > 2:
        raise UsageError(f"{path} comes with {len(paths) - 1} more files. Give one of images.")
    kind, images = _images(path)
    labels_path = paths[1] if len(paths) > 1 else _find_labels(path)
    labels = _read(labels_path)
    if labels.ndim != 1 or labels.dtype.kind == "f":
        raise UsageError(f"{labels_path} should hold one whole number per image, and does not.")
    if len(labels) != len(images):
        raise UsageError(
            f"{path} has {len(images):,} images, but {labels_path} has {len(labels):,} labels."
        )
    columns = {INPUTS_KEY: images, LABELS: labels.astype(np.int32)}
    return kind(columns, path, settings, like, labels_path)


def _open_unlabelled(
    paths: list[str], name: str, settings: Settings, like: FittedState | None
) -> ArraySource:
    kind, images = _images(paths[0])
    return kind({INPUTS_KEY: images}, paths[0], settings, None)


def _images(path: str) -> tuple[type[ArraySource], Array]:
    images = _read(path)
    if images.ndim < 2:
        raise UsageError(f"{path} holds labels. Give the images file beside it instead.")
    is_pixels = images.dtype == np.uint8 and images.ndim > 2
    return (PixelSource, images) if is_pixels else (ArraySource, images.astype(np.float32))


def _find_labels(images_path: str) -> str:
    folder, name = os.path.split(images_path)
    before, found, after = name.removesuffix(".gz").rpartition("images")
    if not found:
        raise UsageError(
            f"Cannot tell where the labels of {images_path} are. Give both files, as in "
            "train-images-idx3-ubyte,train-labels-idx1-ubyte."
        )
    plain = os.path.join(folder, f"{before}labels" + re.sub(r"idx\d", "idx1", after))
    candidates = [f"{plain}.gz", plain] if name.endswith(".gz") else [plain, f"{plain}.gz"]
    for candidate in candidates:
        if files.is_file(candidate):
            return candidate
    raise UsageError(f"The labels of {images_path} are missing. Put them in {candidates[0]}.")


def _read(path: str) -> Array:
    with files.unpacked(path) as stream:
        magic = stream.read(4)
        if not is_idx(magic):
            raise UsageError(
                f"{path} is not an IDX file. Give one such as train-images-idx3-ubyte.gz, "
                "or name its format with --data-format."
            )
        dtype = np.dtype(_DTYPES[magic[2]])
        shape = np.frombuffer(_read_exactly(stream, 4 * magic[3]), ">u4").tolist()
        data = _read_exactly(stream, math.prod(shape) * dtype.itemsize)
        if stream.read(1):
            raise EOFError("it is longer than its header says")
    return np.frombuffer(data, dtype).reshape(shape)


def _read_exactly(stream: IO[bytes], size: int) -> bytearray:
    """Reads in chunks, as a damaged header may ask for more memory than there is."""
    data = bytearray()
    while len(data) < size:
        chunk = stream.read(min(_CHUNK_BYTES, size - len(data)))
        if not chunk:
            raise EOFError(f"it ends after {len(data):,} of {size:,} bytes")
        data += chunk
    return data


IDX = Format(
    _open,
    ("image_size",),
    names=r"idx\d|ubyte$",
    recognizes=is_idx,
    open_unlabelled=_open_unlabelled,
)
