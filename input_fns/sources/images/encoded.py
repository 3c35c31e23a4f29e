"""Graph functions that find and read the bytes of an image file."""

import functools
from collections.abc import Callable

import tensorflow as tf

Reader = Callable[[tf.Tensor], tf.Tensor]


def not_inlined(read: Reader) -> Reader:
    """Returns `read` as a function that is traced once, and that graphs call instead of holding.

    Inlined in a branch, each of its ops would cost time even where the branch is not taken.
    """

    @functools.cache
    def traced() -> Reader:
        function = tf.function(read, autograph=False, experimental_attributes={"_noinline": True})
        with tf.Graph().as_default():
            concrete: Reader = function.get_concrete_function(tf.TensorSpec([], tf.string))
        return concrete

    return lambda content: traced()(content)


def start(content: tf.Tensor, count: int) -> tf.Tensor:
    """Returns the first `count` bytes, with zeros for those that a short file lacks."""
    return tf.strings.join([tf.strings.substr(content, 0, count), bytes(count)])


def numbers_at(content: tf.Tensor, position: tf.Tensor | int, count: int) -> tf.Tensor:
    """Returns `count` bytes as int32, with zeros for those beyond the end."""
    position = tf.clip_by_value(position, 0, tf.strings.length(content))
    part = start(tf.strings.substr(content, position, count), count)
    return tf.ensure_shape(tf.cast(tf.io.decode_raw(part, tf.uint8)[:count], tf.int32), [count])


def split(content: tf.Tensor, marker: tf.Tensor | bytes) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns what is before the first `marker`, and what is after it: nothing if it is absent."""
    parts = tf.raw_ops.StringSplitV2(input=[content], sep=marker, maxsplit=1).values
    before, after, *_ = tf.unstack(tf.concat([parts, [b"", b""]], 0)[:2], 2)
    return before, after


def overwritten(content: tf.Tensor, position: tf.Tensor, new: bytes) -> tf.Tensor:
    """Returns the bytes with `new` in place of as many, from `position` on."""
    rest = tf.strings.substr(content, position + len(new), -1)
    return tf.strings.join([tf.strings.substr(content, 0, position), new, rest])
