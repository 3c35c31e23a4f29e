"""Decides which examples go into which batch, as datasets of example numbers."""

import dataclasses
from typing import Any

import tensorflow as tf

from estimator_kit.compat import tpu_context

PADDING = -1


@dataclasses.dataclass(frozen=True)
class Share:
    """The part of each global batch that one call of an input_fn supplies."""

    batch_size: int
    index: int = 0
    count: int = 1
    batches_per_step: int = 1

    @classmethod
    def of(cls, params: Any) -> "Share":
        context = params.get("context")
        if context is None:
            return cls(params["batch_size"])
        _, index, count, replicas_fed = context.current_input_fn_deployment()
        batches = replicas_fed if tpu_context.draws_one_batch_per_replica(context) else 1
        return cls(params["batch_size"], index, count, batches)

    @property
    def global_batch_size(self) -> int:
        return self.batch_size * self.batches_per_step * self.count


def shuffled_forever(examples: int, share: Share, seed: int, first_step: Any) -> tf.data.Dataset:
    """Every host walks the same order and takes its turn, so global batches ignore the layout."""

    @tf.autograph.experimental.do_not_convert
    def one_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        key = tf.stack([tf.constant(seed, tf.int64), epoch])
        order = tf.random.experimental.stateless_shuffle(tf.range(examples, dtype=tf.int64), key)
        return tf.data.Dataset.from_tensor_slices(order)

    seen = tf.cast(first_step, tf.int64) * share.global_batch_size
    return (
        tf.data.Dataset.range(seen // examples, tf.int64.max)
        .flat_map(one_epoch)
        .skip(seen % examples)
        .shard(share.count, share.index)
        .batch(share.batch_size, drop_remainder=True)
    )


def once(examples: int, share: Share) -> tf.data.Dataset:
    return _in_order(examples, share).batch(share.batch_size)


def once_then_padding(examples: int, share: Share) -> tf.data.Dataset:
    padding = tf.data.Dataset.from_tensors(tf.constant(PADDING, tf.int64)).repeat()
    numbers = _in_order(examples, share).concatenate(padding)
    return numbers.batch(share.batch_size, drop_remainder=True)


def _in_order(examples: int, share: Share) -> tf.data.Dataset:
    return tf.data.Dataset.range(examples).shard(share.count, share.index)
