"""A digest of what files hold, which is the same for a copy in any folder or bucket."""

import hashlib
import math
from collections.abc import Sequence
from concurrent import futures
from typing import TypeVar

import tensorflow as tf

_Item = TypeVar("_Item")

_MOST_BLOCKS, _BLOCK_BYTES = 1024, 1 << 16
_READS_AT_A_TIME = 32  # A bucket answers slowly.


def digest_files(paths: Sequence[str]) -> str:
    """Returns a digest of the files' number, sizes and bytes, in their order.

    Of more than 1,024 files or 64 MiB, it reads a sample that is spread evenly over them.
    """
    chosen = _evenly_spread(paths, _MOST_BLOCKS)
    with futures.ThreadPoolExecutor(_READS_AT_A_TIME) as pool:
        sizes = list(pool.map(_size, chosen))
        digest = hashlib.sha256(f"{len(paths)} {sizes}".encode())
        stride = max(1, math.ceil(sum(sizes) / (_MOST_BLOCKS * _BLOCK_BYTES))) * _BLOCK_BYTES
        blocks = [
            pool.submit(_digest_block, path, start)
            for path, size in zip(chosen, sizes, strict=True)
            for start in range(0, size, stride)
        ]
        for block in blocks:
            digest.update(block.result())
    return digest.hexdigest()


def _size(path: str) -> int:
    """Returns -1 for what is no file, which the data's reader reports if it matters."""
    try:
        found = tf.io.gfile.stat(path)
    except tf.errors.NotFoundError:
        return -1
    return -1 if found.is_directory else found.length


def _digest_block(path: str, start: int) -> bytes:
    with tf.io.gfile.GFile(path, "rb") as file:
        file.seek(start)
        return hashlib.sha256(file.read(_BLOCK_BYTES)).digest()


def _evenly_spread(items: Sequence[_Item], most: int) -> Sequence[_Item]:
    if len(items) <= most:
        return items
    return [items[place * len(items) // most] for place in range(most)]
