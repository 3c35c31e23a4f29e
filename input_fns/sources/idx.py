"""IDX files, the format of MNIST and Fashion-MNIST."""

import gzip
import io
import math
import os
import re
import zlib
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract import UsageError
from input_fns.sources.arrays import Array, ArraySource, pixels_to_floats

_DTYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 24


def open_images(path: str) -> ArraySource:
    images = _read(path)
    if images.ndim < 2:
        raise UsageError(f"{path} holds labels. Give the images file beside it instead.")
    labels_path = _find_labels(path)
    labels = _read(labels_path)
    if labels.ndim != 1 or labels.dtype.kind == "f":
        raise UsageError(f"{labels_path} should hold one whole number per image, and does not.")
    if len(labels) != len(images):
        raise UsageError(
            f"{path} has {len(images):,} images, but {labels_path} has {len(labels):,} labels."
        )
    if images.dtype == np.uint8 and images.ndim > 2:
        return ArraySource(images, labels.astype(np.int32), path, decode=pixels_to_floats)
    return ArraySource(images.astype(np.float32), labels.astype(np.int32), path)


def _find_labels(images_path: str) -> str:
    folder, name = os.path.split(images_path)
    before, found, after = name.removesuffix(".gz").rpartition("images")
    if not found:
        raise UsageError(
            f"Cannot tell where the labels of {images_path} are. Name the two files like "
            "train-images-idx3-ubyte and train-labels-idx1-ubyte."
        )
    plain = os.path.join(folder, f"{before}labels" + re.sub(r"idx\d", "idx1", after))
    candidates = [f"{plain}.gz", plain] if name.endswith(".gz") else [plain, f"{plain}.gz"]
    for candidate in candidates:
        if tf.io.gfile.exists(candidate) and not tf.io.gfile.isdir(candidate):
            return candidate
    raise UsageError(f"The labels of {images_path} are missing. Put them in {candidates[0]}.")


def _read(path: str) -> Array:
    try:
        if tf.io.gfile.isdir(path):
            raise UsageError(f"{path} is a folder. Give the IDX file of images inside it.")
        with tf.io.gfile.GFile(path, "rb") as file:
            start = file.read(2)
            # Checked first, so that a huge file of another kind is not read to its end.
            if start not in (_GZIP_MAGIC, b"\0\0"):
                raise _not_idx(path)
            content = io.BytesIO(start + file.read())
        return _parse(gzip.GzipFile(fileobj=content) if start == _GZIP_MAGIC else content, path)
    except tf.errors.NotFoundError:
        raise UsageError(f"{path} does not exist. Check the path.") from None
    except tf.errors.OpError as error:
        raise UsageError(f"Cannot read {path}: {error.message}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UsageError(f"{path} is damaged ({error}). Fetch it again.") from None


def _parse(stream: Any, path: str) -> Array:
    magic = stream.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _DTYPES or not 0 < magic[3] <= 8:
        raise _not_idx(path)
    dtype = np.dtype(_DTYPES[magic[2]])
    shape = np.frombuffer(_read_exactly(stream, 4 * magic[3]), ">u4").tolist()
    data = _read_exactly(stream, math.prod(shape) * dtype.itemsize)
    if stream.read(1):
        raise EOFError("it is longer than its header says")
    return np.frombuffer(data, dtype).reshape(shape)


def _read_exactly(stream: Any, size: int) -> bytearray:
    """Reads in chunks, as a damaged header may ask for more memory than there is."""
    data = bytearray()
    while len(data) < size:
        chunk = stream.read(min(_CHUNK_BYTES, size - len(data)))
        if not chunk:
            raise EOFError(f"it ends after {len(data):,} of {size:,} bytes")
        data += chunk
    return data


def _not_idx(path: str) -> UsageError:
    return UsageError(
        f"{path} is not an IDX file. Give one such as train-images-idx3-ubyte.gz, "
        "or read this format in an input_fn of your own."
    )
