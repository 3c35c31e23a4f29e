"""Digests the data that an input's graph holds or names, so that hosts can compare theirs."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.filesystem.file_digests import digest_files

_LISTS_FILES = ("MatchingFiles", "MatchingFilesDataset")
_BUCKET = re.compile(rb"(gs|s3|hdfs)://")
_SIZE_OF_A_SEED = 2


class Contents(NamedTuple):
    """Two digests of an input. Neither depends on the folder that its files are in."""

    examples: str
    """Of its arrays and files, in any order."""
    order: str
    """Also of their order, and of single values such as a seed."""


def digest_input(ops: Iterable[tf.Operation]) -> Contents:
    """Digests the constants among the ops, and the files that they name."""
    examples, order = [], []
    for op, value in _constants(ops):
        if paths := _files_named(op, value):
            examples.append(digest_files(sorted(paths)))
            order.append(_digest(np.argsort(paths, kind="stable")))
        elif value.size > _SIZE_OF_A_SEED or (value.size > 1 and value.dtype == object):
            examples.append(_digest_in_any_order(value))
            order.append(_digest(value))
        elif value.dtype != object:  # A lone text may be the path of a cache.
            order.append(_digest(value))
    return Contents(_digest(np.sort(examples)), _digest(np.sort(examples + order)))


def digest_named_files(ops: Iterable[tf.Operation]) -> str:
    """Digests only the files that the constants among the ops name, in any order."""
    texts = (op for op in ops if op.type == "Const" and op.get_attr("dtype") == tf.string)
    paths = {path for op, value in _constants(texts) for path in _files_named(op, value)}
    return digest_files(sorted(paths))


def _constants(ops: Iterable[tf.Operation]) -> Iterator[tuple[tf.Operation, Any]]:
    for op in ops:
        if op.type == "Const" and op.get_attr("dtype").is_numpy_compatible:
            yield op, tf.make_ndarray(op.get_attr("value"))


def _files_named(op: tf.Operation, value: Any) -> list[str]:
    """Returns the files that a constant lists or matches as a pattern, or else nothing."""
    if value.dtype != object or not value.size:
        return []
    is_in_a_bucket = _BUCKET.match(value.flat[0])
    if _feeds_a_listing(op) and not is_in_a_bucket:
        return sorted(tf.io.gfile.glob([os.fsdecode(pattern) for pattern in value.flat]))
    if is_in_a_bucket or os.path.isfile(value.flat[0]):
        return [os.fsdecode(path) for path in value.flat]
    return []


def _feeds_a_listing(op: tf.Operation) -> bool:
    return any(user.type in _LISTS_FILES for user in op.outputs[0].consumers())


def _digest_in_any_order(array: Any) -> str:
    """Adds up a checksum of each row."""
    rows = array.reshape(len(array), -1)
    texts = (
        repr(row.tolist()).encode() if array.dtype == object else row.tobytes() for row in rows
    )
    return str(sum(map(zlib.crc32, texts)))


def _digest(array: Any) -> str:
    content = repr(array.tolist()).encode() if array.dtype == object else array.tobytes()
    return hashlib.sha256(content).hexdigest()[:16]
