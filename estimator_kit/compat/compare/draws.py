"""Gives a model_fn's random ops the same numbers on any TensorFlow, and on any number of cores.

A draw is one random op. Each of its numbers is a hash of the op's position among the draws and of
the number's index in the whole batch's tensor. So it is the same in every step.
"""

from __future__ import annotations

import contextlib
import importlib
import math
from typing import Any, Iterator

import tensorflow.compat.v1 as tf

from .patching import declare, wrap

_OPS = declare(
    "python.ops.gen_random_ops:multinomial,random_shuffle,random_standard_normal,random_uniform,"
    "random_uniform_int,truncated_normal",
    "Their numbers differ by release and by device",
)
_SEEDS = declare("python.framework.random_seed:get_seed", "Seeds the rarer random ops alike")
_PRIME = 2**31 - 1
_LEVELS = 2**23

_active: list[Draws] = []


def apply_patches() -> None:
    """Wraps TensorFlow's random ops. They behave as usual outside a `replaced` block."""
    wrap(_OPS, _draw)
    wrap(_SEEDS, lambda real, *args, **kwargs: (1, 2) if _active else real(*args, **kwargs))


@contextlib.contextmanager
def replaced(whole_batch_draws: list[Any] | None) -> Iterator[list[Any]]:
    """Replaces the random ops that are built within the block. Yields a list of the draws.

    Each draw is added to it as its op type and shape. On a TPU, `whole_batch_draws` is the old
    side's list, whose shapes tell which axis is split among the cores.
    """
    _active.append(Draws(whole_batch_draws))
    try:
        yield _active[-1].made
    finally:
        _active.pop()


def _draw(real: Any, *args: Any, **kwargs: Any) -> Any:
    usual = real(*args, **kwargs)
    if not _active or tf.executing_eagerly() or "Initializer" in usual.op.name:
        return usual
    drawn = tf.cast(_active[-1].in_place_of(usual), usual.dtype)
    drawn.set_shape(usual.shape)
    return drawn


class Draws:
    """Builds the replacements for the random ops of one call of a model_fn."""

    def __init__(self, whole_batch_draws: list[Any] | None) -> None:
        self.made: list[Any] = []
        self._whole = whole_batch_draws or []
        if self._whole:
            xla = importlib.import_module("tensorflow.compiler.tf2xla.python.xla")
            self._replica = tf.cast(xla.replica_id(), tf.int64)
            self._replicas = replicas()

    def in_place_of(self, usual: Any) -> Any:
        """Returns a tensor of hashes with the distribution of the random tensor `usual`."""
        kind = usual.op.type
        first, *others = usual.op.inputs
        self.made.append([kind, None if usual.shape.rank is None else usual.shape.as_list()])
        if kind == "RandomShuffle":
            return tf.gather(first, tf.argsort(self._uniform(tf.shape(first)[:1], is_split=False)))
        if kind == "Multinomial":
            shape = tf.stack([tf.shape(first)[0], others[0], tf.shape(first)[1]])
            noise = -tf.log(-tf.log(self._uniform(shape)))
            return tf.argmax(tf.cast(first, tf.float32)[:, None] + noise, -1)
        if kind == "RandomUniform":
            return self._uniform(first)
        if kind == "RandomUniformInt":
            low, high = (tf.cast(each, tf.int64) for each in others)
            return low + self._hashes(first, 0, is_split=True) % (high - low)
        # The Box-Muller transform.
        radius = tf.sqrt(-2 * tf.log(self._uniform(first)))
        normal = radius * tf.cos(2 * math.pi * self._uniform(first, stream=1))
        return tf.clip_by_value(normal, -2, 2) if kind == "TruncatedNormal" else normal

    def _uniform(self, shape: Any, stream: int = 0, is_split: bool = True) -> Any:
        levels = tf.cast(self._hashes(shape, stream, is_split) % _LEVELS, tf.float32)
        return (levels + 0.5) / _LEVELS

    def _hashes(self, shape: Any, stream: int, is_split: bool) -> Any:
        """Returns a hash for each element. `stream` gives one draw a second, independent set."""
        shape = tf.cast(shape, tf.int32)
        places = tf.cast(tf.range(tf.reduce_prod(shape)), tf.int64)
        axis = self._batch_axis() if is_split else None
        if axis is not None:
            # Turns this core's indices into those of its share of the whole batch.
            run = tf.cast(tf.reduce_prod(shape[axis:]), tf.int64)
            places += (places // run * (self._replicas - 1) + self._replica) * run
        hashes = (places * 48271 + (2 * len(self.made) + stream) * 506_166_749) % _PRIME
        for constant in (1_013_904_223, 12_820_163, 826_366_247):
            hashes = (hashes * hashes + constant) % _PRIME
        return tf.reshape(hashes, shape)

    def _batch_axis(self) -> int | None:
        """Returns the axis on which the latest draw's size differs from the old side's.

        Noise on the weights has no such axis, and is the same on all cores.
        """
        index = len(self.made) - 1
        if index >= len(self._whole):
            return None
        _, own_shape = self.made[index]
        _, whole_shape = self._whole[index]
        for axis, (own, whole) in enumerate(zip(own_shape or [], whole_shape or [])):
            if own != whole:
                return axis
        return None


def replicas() -> int:
    """Returns the number of replicas of the TPU program being built, or 0 outside one."""
    context = importlib.import_module("tensorflow.python.tpu.tpu_function").get_tpu_context()
    return context.number_of_shards or 0
