"""Numbers text by its hash, in the same way for a data set and in an export's graph.

A lookup is a search among sorted hashes of 63 bits. Unlike TensorFlow's tables it needs no
initializer, and its graph does not grow with the number of columns.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.base import session
from input_fns.base.stores import Array

_ALL = 2**63 - 1


def hashed(texts: Any, size: int = _ALL) -> Array:
    """Returns the hash of each text, modulo `size`, as a graph would compute it."""
    in_graph = functools.partial(tf.strings.to_hash_bucket_fast, num_buckets=size)
    with session.function_of_bytes(in_graph, shape=[None]) as run:
        return run(np.asarray(texts, object))


class Lookup:
    """Maps each of `values` to its entry in `ids`, and any other text to `unknown`."""

    def __init__(self, values: Sequence[str], ids: Any, unknown: int) -> None:
        keys = hashed(values)
        order = keys.argsort()
        # The last key is above every hash, so that each search ends on an entry.
        self._keys = np.append(keys[order], _ALL)
        self._ids = np.append(np.asarray(ids)[order], unknown).astype(np.int32)
        self._unknown = unknown

    def in_numpy(self, texts: Array) -> Array:
        """Returns the id of each text in an array."""
        keys = hashed(texts)
        places = np.searchsorted(self._keys, keys)
        return np.where(self._keys[places] == keys, self._ids[places], self._unknown)

    def in_graph(self, texts: tf.Tensor) -> tf.Tensor:
        """Returns the int32 id of each text in a tensor of any shape."""
        known, keys = tf.constant(self._keys), tf.strings.to_hash_bucket_fast(texts, _ALL)
        places = tf.reshape(tf.searchsorted(known, tf.reshape(keys, [-1])), tf.shape(keys))
        ids = tf.where(
            tf.equal(tf.gather(known, places), keys), tf.gather(self._ids, places), self._unknown
        )
        return tf.ensure_shape(ids, texts.shape)


def id_lookup(values: Sequence[str]) -> Lookup:
    """Returns the lookup that numbers the values from 1, and gives 0 to any other."""
    return Lookup(values, np.arange(1, len(values) + 1), unknown=0)
