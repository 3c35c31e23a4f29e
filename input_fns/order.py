"""Decides which examples go to which host, and in what order."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.compat.tpu import tpu_context

PARTS_PER_GROUP = 16

without_autograph = tf.autograph.experimental.do_not_convert
"""Our graph functions need no AutoGraph, which is slow and rewrites their error messages."""


def untuned(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Returns the dataset with tf.data's autotuning switched off."""
    options = tf.data.Options()
    # The tuner's buffers grow with the machine, and its thread can hold up closing for a minute.
    options.autotune.enabled = False
    return dataset.with_options(options)


@dataclasses.dataclass(frozen=True)
class Share:
    """The part of each global batch that one call of an input_fn supplies."""

    batch_size: int
    index: int = 0
    count: int = 1
    batches_per_step: int = 1
    turns: int = 1
    """How many calls' batches each make a step of their own, as under parameter servers."""

    @classmethod
    def for_call(cls, params: Any, input_context: Any = None) -> "Share":
        """Returns the share that TPUEstimator's context, or a strategy's, asks of this call."""
        context = params.get("context")
        if context is None:
            place = input_context or tf.distribute.InputContext()
            index, count = place.input_pipeline_id, place.num_input_pipelines
            batches = place.num_replicas_in_sync // count
            if batches:
                return cls(params["batch_size"], index, count, batches_per_step=batches)
            return cls(params["batch_size"], index, count, turns=count)
        _, index, count, replicas_fed = context.current_input_fn_deployment()
        batches = replicas_fed if tpu_context.draws_one_batch_per_replica(context) else 1
        return cls(params["batch_size"], index, count, batches)

    def taken_from(self, items: tf.data.Dataset) -> tf.data.Dataset:
        """Returns this host's items. All hosts take turns in one order, whatever the layout."""
        return items.shard(self.count, self.index) if self.count > 1 else items


@dataclasses.dataclass(frozen=True)
class Plan:
    """Everything that the training order depends on."""

    share: Share
    seed: int
    first_step: Any
    shuffle_buffer: int | None = None

    @property
    def seen(self) -> tf.Tensor:
        """How many examples the earlier steps took, over all hosts."""
        per_step = self.share.batch_size * self.share.batches_per_step * self.share.count
        return tf.cast(self.first_step, tf.int64) // self.share.turns * per_step

    def places(self) -> tf.data.Dataset:
        """Returns the number of each of this host's examples, among all those of the run."""
        return tf.data.Dataset.range(self.seen + self.share.index, tf.int64.max, self.share.count)

    def for_own_data(self) -> "Plan":
        """Returns the plan of a host that has data of its own, and so takes all of it."""
        return dataclasses.replace(self, share=dataclasses.replace(self.share, index=0, count=1))

    def permutation(self, count: int, epoch: tf.Tensor) -> tf.Tensor:
        """Returns the numbers below `count`, in the order of this seed and epoch."""
        key = tf.stack([tf.constant(self.seed, tf.int64), epoch])
        return tf.random.experimental.stateless_shuffle(tf.range(count, dtype=tf.int64), key)

    def buffer_shuffled(
        self, items: tf.data.Dataset, example_bytes: float, turn: tf.Tensor
    ) -> tf.data.Dataset:
        """Shuffles a stream through a buffer, in an order that the seed and `turn` decide.

        Unlike `Dataset.shuffle`, depends on neither the graph's seed nor earlier iterators.
        """
        specs = tf.nest.flatten(items.element_spec)
        variant = tf.raw_ops.ShuffleDataset(
            input_dataset=tf.data.experimental.to_variant(items),
            buffer_size=self.shuffle_buffer or _default_buffer(example_bytes),
            seed=tf.constant(self.seed, tf.int64),
            seed2=turn + 1,  # Two zeros would ask for a random seed.
            reshuffle_each_iteration=False,
            output_types=[spec.dtype for spec in specs],
            output_shapes=[spec.shape for spec in specs],
        )
        return tf.data.experimental.from_variant(variant, items.element_spec)


def shuffled_numbers(examples: int, plan: Plan) -> tf.data.Dataset:
    """Returns this host's example numbers without end, from where the run has got to."""

    @without_autograph
    def one_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(plan.permutation(examples, epoch))

    epochs = tf.data.Dataset.range(plan.seen // examples, tf.int64.max)
    return plan.share.taken_from(epochs.flat_map(one_epoch).skip(plan.seen % examples))


def batches_of_numbers(examples: int, plan: Plan, size: int) -> tf.data.Dataset:
    """Equals `shuffled_numbers(...).batch(size)`, without a call for each number."""
    if plan.share.count > 1 or examples < size:
        return shuffled_numbers(examples, plan).batch(size, drop_remainder=True)
    first, offset = plan.seen // examples, plan.seen % examples

    @without_autograph
    def one_epoch(epoch: tf.Tensor) -> tf.Tensor:
        already_seen = tf.where(epoch <= first, offset, tf.zeros_like(offset))
        return plan.permutation(examples, epoch)[already_seen:]

    return tf.data.Dataset.range(first, tf.int64.max).map(one_epoch).rebatch(size, True)


def shuffled_parts(
    counts: Sequence[int],
    read: Callable[[tf.Tensor], tf.data.Dataset],
    example_bytes: float,
    plan: Plan,
) -> tf.data.Dataset:
    """Shuffles a stream that comes in parts, such as files.

    Each epoch deals the parts into groups, and each group passes through a buffer of its own. A
    later start can thus leave out whole groups unread.

    Args:
        counts: the examples in each part. Estimates make a later start approximate.
        read: returns the mixed items of the parts with the given numbers.
    """
    parts = len(counts)
    groups = math.ceil(parts / PARTS_PER_GROUP)

    @without_autograph
    def one_group(turn: tf.Tensor) -> tf.data.Dataset:
        members = plan.permutation(parts, turn // groups)[turn % groups :: groups]
        return plan.buffer_shuffled(read(members), example_bytes, turn)

    epoch, offset = plan.seen // sum(counts), plan.seen % sum(counts)
    dealt = tf.gather(tf.constant(counts, tf.int64), plan.permutation(parts, epoch))
    sizes = tf.math.unsorted_segment_sum(dealt, tf.range(parts) % groups, groups)
    done = tf.cast(tf.cumsum(sizes) <= offset, tf.int64)
    turns = tf.data.Dataset.range(epoch * groups + tf.reduce_sum(done), tf.int64.max)
    items = turns.flat_map(one_group).skip(offset - tf.reduce_sum(done * sizes))
    return plan.share.taken_from(items)


def _default_buffer(example_bytes: float) -> int:
    """Returns how many examples to mix: 32 MiB of them, or more where those would be too few."""
    in_a_mib = (1 << 20) / max(example_bytes, 1)
    enough_to_mix = min(1024, 512 * in_a_mib)
    count = min(100_000, max(32 * in_a_mib, enough_to_mix))
    return max(1, int(count))
