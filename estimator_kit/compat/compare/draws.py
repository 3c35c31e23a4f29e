"""Gives a model_fn's random ops the same numbers on any TensorFlow, and on any number of cores.

A number is a hash of its op's turn and of its place in the whole batch's tensor. It is the same in
every step.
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

_under_way: list[Draws] = []


def apply_patches() -> None:
    wrap(_OPS, _draw)
    wrap(_SEEDS, lambda real, *args, **kwargs: (1, 2) if _under_way else real(*args, **kwargs))


@contextlib.contextmanager
def replaced(of_whole_batches: list[Any] | None) -> Iterator[list[Any]]:
    """Yields each draw's op and shape. On a TPU, it takes what the other side has yielded."""
    _under_way.append(Draws(of_whole_batches))
    try:
        yield _under_way[-1].made
    finally:
        _under_way.pop()


def _draw(real: Any, *args: Any, **kwargs: Any) -> Any:
    usual = real(*args, **kwargs)
    if not _under_way or tf.executing_eagerly() or "Initializer" in usual.op.name:
        return usual
    drawn = tf.cast(_under_way[-1].in_place_of(usual), usual.dtype)
    drawn.set_shape(usual.shape)
    return drawn


class Draws:
    def __init__(self, of_whole_batches: list[Any] | None) -> None:
        self.made: list[Any] = []
        self._whole = of_whole_batches or []
        if self._whole:
            xla = importlib.import_module("tensorflow.compiler.tf2xla.python.xla")
            self._replica = tf.cast(xla.replica_id(), tf.int64)
            self._replicas = replicas()

    def in_place_of(self, usual: Any) -> Any:
        kind, (first, *others) = usual.op.type, usual.op.inputs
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
        radius = tf.sqrt(-2 * tf.log(self._uniform(first)))
        normal = radius * tf.cos(2 * math.pi * self._uniform(first, stream=1))
        return tf.clip_by_value(normal, -2, 2) if kind == "TruncatedNormal" else normal

    def _uniform(self, shape: Any, stream: int = 0, is_split: bool = True) -> Any:
        levels = tf.cast(self._hashes(shape, stream, is_split) % _LEVELS, tf.float32)
        return (levels + 0.5) / _LEVELS

    def _hashes(self, shape: Any, stream: int, is_split: bool) -> Any:
        shape = tf.cast(shape, tf.int32)
        places = tf.cast(tf.range(tf.reduce_prod(shape)), tf.int64)
        axis = self._batch_axis() if is_split else None
        if axis is not None:
            run = tf.cast(tf.reduce_prod(shape[axis:]), tf.int64)
            places += (places // run * (self._replicas - 1) + self._replica) * run
        hashes = (places * 48271 + (2 * len(self.made) + stream) * 506_166_749) % _PRIME
        for constant in (1_013_904_223, 12_820_163, 826_366_247):
            hashes = (hashes * hashes + constant) % _PRIME
        return tf.reshape(hashes, shape)

    def _batch_axis(self) -> int | None:
        """Noise on the weights has none, and is the same on all cores."""
        if len(self.made) > len(self._whole):
            return None
        own, whole = self.made[-1][1] or [], self._whole[len(self.made) - 1][1] or []
        return next(
            (axis for axis, sizes in enumerate(zip(own, whole)) if len(set(sizes)) > 1), None
        )


def replicas() -> int:
    """Returns 0 outside a TPU's program."""
    context = importlib.import_module("tensorflow.python.tpu.tpu_function").get_tpu_context()
    return context.number_of_shards or 0
