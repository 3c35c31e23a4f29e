"""A digest of what files hold, which is the same for a copy in any folder of any machine."""

import hashlib
import math
import os
from collections.abc import Sequence

from estimator_kit.filesystem.locations import local_path

_MOST_FILES = 1024
_MOST_BYTES = 1 << 26
_BLOCK_BYTES = 1 << 16


def digest_files(paths: Sequence[str]) -> str:
    """Returns a digest of the files' number, sizes and bytes, in their order.

    Of more than 1,024 files or 64 MiB, it reads a sample that is spread evenly over them. A file in
    a bucket is not read: its address means the same file on every machine.
    """
    count = min(len(paths), _MOST_FILES)
    chosen = [paths[place * len(paths) // count] for place in range(count)]
    sizes = [_size(path) for path in chosen]
    stride = _BLOCK_BYTES * max(1, math.ceil(sum(sizes) / _MOST_BYTES))
    in_buckets = [path for path in paths if local_path(path) is None]
    digest = hashlib.sha256(repr((len(paths), sizes, in_buckets)).encode())
    for path, size in zip(chosen, sizes, strict=True):
        if size and (local := local_path(path)):
            with open(local, "rb") as file:
                for start in range(0, size, stride):
                    file.seek(start)
                    digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()


def _size(path: str) -> int:
    """Returns 0 for what is no local file. If it is missing, the data's reader will say so."""
    local = local_path(path)
    return os.path.getsize(local) if local and os.path.isfile(local) else 0
