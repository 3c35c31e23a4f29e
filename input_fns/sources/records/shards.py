"""Learns the compression and the size of record files. On a bucket, it asks only a few.

Reading one byte of a file there fetches up to 64 MiB of it.
"""

import concurrent.futures
import math
import re
import statistics
from collections.abc import Callable, Sequence
from typing import TypeVar

from estimator_kit.filesystem.locations import is_on_this_machine
from input_fns.reading import files
from input_fns.sources.records import framing

_Answer = TypeVar("_Answer")

_AT_A_TIME = 16
_MOST_IMBALANCE = 1.1


def number_to_sample(paths: Sequence[str]) -> int:
    """Returns how many of the files to sample records from."""
    return 8 if is_on_this_machine(paths[0]) else 2


def compressions(paths: Sequence[str]) -> dict[str, str]:
    """Returns each file's compression.

    On a bucket, files with the same folder and ending are assumed to have the same compression.
    """
    if is_on_this_machine(paths[0]):
        return dict(zip(paths, _in_parallel(framing.compression_of, paths), strict=True))
    kinds: dict[str, list[str]] = {}
    for path in paths:
        kinds.setdefault(_kind(path), []).append(path)
    found = {
        kind: framing.compression_of(next(filter(files.size, alike), alike[0]))
        for kind, alike in kinds.items()
    }
    return {path: found[_kind(path)] for path in paths}


def sizes(paths: Sequence[str]) -> list[int]:
    """Returns each file's size in bytes.

    On a bucket, if a sample of the files has about one size, all are assumed to have it.
    """
    if len(paths) > _AT_A_TIME and not is_on_this_machine(paths[0]):
        some = _in_parallel(files.size, paths[:: math.ceil(len(paths) / _AT_A_TIME)])
        if 0 < max(some) <= _MOST_IMBALANCE * min(some):
            return [round(statistics.mean(some))] * len(paths)
    return _in_parallel(files.size, paths)


def _kind(path: str) -> str:
    """Returns the folder and the ending, such as `.tfrecord.gz`."""
    folder, _, name = path.rpartition("/")
    return f"{folder}/{re.sub(r'[0-9]+', '', name.partition('.')[2])}"


def _in_parallel(ask: Callable[[str], _Answer], paths: Sequence[str]) -> list[_Answer]:
    with concurrent.futures.ThreadPoolExecutor(_AT_A_TIME) as pool:  # Storage may answer slowly.
        return list(pool.map(ask, paths))
