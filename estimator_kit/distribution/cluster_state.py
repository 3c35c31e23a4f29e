"""Notes that the tasks of a cluster leave for each other, in a table on the chief's server.

Files would need a shared disk, and would outlive the job that wrote them.
"""

import hashlib
from collections.abc import Mapping, Sequence

import tensorflow as tf

_v1 = tf.compat.v1

EXCHANGE_SECONDS = 5
"""An exchange with a chief that has just died takes all of this to fail."""


class ClusterState:
    """A session on the chief's table of notes, each of which has a topic."""

    def __init__(self, target: str, chief_device: str) -> None:
        with tf.Graph().as_default(), tf.device(f"{chief_device}/device:CPU:0"):
            table = tf.raw_ops.MutableHashTableV2(
                key_dtype=tf.int64, value_dtype=tf.string, shared_name="estimator_kit_board"
            )
            self._posted, self._asked = (_v1.placeholder(tf.int64, [None]) for _ in range(2))
            self._texts = _v1.placeholder(tf.string, [None])
            post = tf.raw_ops.LookupTableInsertV2(
                table_handle=table, keys=self._posted, values=self._texts
            )
            with tf.control_dependencies([post]):
                self._found = tf.raw_ops.LookupTableFindV2(
                    table_handle=table, keys=self._asked, default_value=""
                )
            config = _v1.ConfigProto(
                device_filters=[chief_device], operation_timeout_in_ms=EXCHANGE_SECONDS * 1000
            )
            self._session = _v1.Session(target, config=config)

    def exchange(self, posts: Mapping[str, str], topics: Sequence[str] = ()) -> list[str]:
        """Posts notes by topic, and returns those on `topics`, with "" where there is none."""
        feeds = {
            self._posted: list(map(_key, posts)),
            self._texts: [text.encode() for text in posts.values()],
            self._asked: list(map(_key, topics)),
        }
        return [each.decode() for each in self._session.run(self._found, feeds)]

    def close(self) -> None:
        """Closes the session. The notes stay on the server."""
        self._session.close()


def _key(topic: str) -> int:
    """Hashes a topic to an integer, as TensorFlow has no table from text to text."""
    return int.from_bytes(hashlib.sha256(topic.encode()).digest()[:7], "big")
