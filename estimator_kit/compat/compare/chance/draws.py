"""Gives a model_fn's random ops the same numbers on any TensorFlow, and on any device.

A draw is one random op. Each of its numbers is a hash of the op's position among the draws, of the
core, and of the number's index. So it is the same in every step, and when a step is run again.
"""

from __future__ import annotations

import contextlib
import math
from typing import Any, Iterator

import tensorflow.compat.v1 as tf

_KINDS = (
    "multinomial", "random_shuffle", "random_standard_normal", "random_uniform",
    "random_uniform_int", "truncated_normal",
)  # fmt: skip
_PRIME = 2**31 - 1
_LEVELS = 2**23

_active: list[Draws] = []


@contextlib.contextmanager
def replaced(core: Any) -> Iterator[list[str]]:
    """Replaces the random ops that are built within the block. Yields a list of their types.

    `core` is the number of the core that runs them, which may be a tensor.
    """
    _active.append(Draws(core))
    try:
        yield _active[-1].made
    finally:
        _active.pop()


def replaces(kind: str) -> bool:
    """Returns whether to replace the op that the function `kind` is about to build."""
    if not _active or kind not in _KINDS or tf.executing_eagerly():
        return False
    return "Initializer" not in tf.get_default_graph().get_name_scope()


def in_place_of(usual: Any) -> Any:
    """Returns a tensor of hashes with the distribution of the random tensor `usual`."""
    drawn = tf.cast(_active[-1].like(usual.op), usual.dtype)
    drawn.set_shape(usual.shape)
    return drawn


class Draws:
    """Builds the replacements for the random ops of one call of a model_fn."""

    def __init__(self, core: Any) -> None:
        self.made: list[str] = []
        self._core = core

    def like(self, op: Any) -> Any:
        """Returns the next draw, for a random op."""
        first, *others = op.inputs
        self.made.append(op.type)
        if op.type == "RandomShuffle":
            return tf.gather(first, tf.argsort(self._uniform(tf.shape(first)[:1])))
        if op.type == "Multinomial":
            shape = tf.stack([tf.shape(first)[0], others[0], tf.shape(first)[1]])
            noise = -tf.log(-tf.log(self._uniform(shape)))
            return tf.argmax(tf.cast(first, tf.float32)[:, None] + noise, -1)
        if op.type == "RandomUniform":
            return self._uniform(first)
        if op.type == "RandomUniformInt":
            low, high = (tf.cast(each, tf.int64) for each in others)
            return low + self._hashes(first, 0) % (high - low)
        # The Box-Muller transform.
        radius = tf.sqrt(-2 * tf.log(self._uniform(first)))
        normal = radius * tf.cos(2 * math.pi * self._uniform(first, stream=1))
        return tf.clip_by_value(normal, -2, 2) if op.type == "TruncatedNormal" else normal

    def _uniform(self, shape: Any, stream: int = 0) -> Any:
        levels = tf.cast(self._hashes(shape, stream) % _LEVELS, tf.float32)
        return (levels + 0.5) / _LEVELS

    def _hashes(self, shape: Any, stream: int) -> Any:
        """Returns a hash for each element. `stream` gives one draw a second, independent set."""
        shape = tf.cast(shape, tf.int32)
        size = tf.reduce_prod(shape)
        places = tf.cast(tf.range(size), tf.int64)
        if tf.is_tensor(self._core):
            places += tf.cast(size, tf.int64) * tf.cast(self._core, tf.int64)
        hashes = (places * 48271 + (2 * len(self.made) + stream) * 506_166_749) % _PRIME
        for constant in (1_013_904_223, 12_820_163, 826_366_247):
            hashes = (hashes * hashes + constant) % _PRIME
        return tf.reshape(hashes, shape)
