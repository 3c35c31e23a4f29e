"""The kernel that turns beam search's steps into whole beams."""

from typing import Any

import tensorflow as tf


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: Any = None
) -> tf.Tensor:
    """Traces each beam back from its end, and fills all after its first end token with that.

    The ids and the result are `[time, batch, beam]`, and the lengths `[batch]`.
    """
    with tf.name_scope(name or "GatherTree"):
        ids = tf.convert_to_tensor(step_ids)
        parents, end = tf.cast(parent_ids, tf.int32), tf.cast(end_token, ids.dtype)
        steps, batch, width = tf.unstack(tf.shape(ids), 3)
        lengths = tf.cast(max_sequence_lengths, tf.int32)
        is_inside = tf.range(steps)[:, None, None] < lengths[None, :, None]
        beams = tf.broadcast_to(tf.range(width), [batch, width])
        # Row t names the beams of step t that those of step t + 1 came from.
        origins = tf.where(is_inside, parents, beams)
        origins = tf.concat([origins[1:], beams[None]], axis=0)
        path = tf.scan(
            lambda later, origin: tf.gather(origin, later, batch_dims=1),
            origins,
            beams,
            reverse=True,
        )
        traced = tf.gather(ids, path[:steps], batch_dims=2)
        ends_so_far = tf.cumsum(tf.cast(tf.equal(traced, end), tf.int32))
        result = tf.where(is_inside & tf.equal(ends_so_far, 0), traced, end)
        result.set_shape(ids.shape)
        return result
