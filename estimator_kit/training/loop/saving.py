"""Writes a session's variables as an ordinary Estimator checkpoint, unless they are broken."""

import functools
import itertools
import os
from collections.abc import Callable, Collection
from typing import Any

import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.driver import events
from estimator_kit.compat.driver.program import Program
from estimator_kit.compat.speed import graph_text
from estimator_kit.contract.errors import NotFinite
from estimator_kit.contract.wording import listing
from estimator_kit.filesystem import files
from estimator_kit.storage.checkpoint_manager import CheckpointManager

_v1 = tf.compat.v1


class CheckpointWriter(tf.compat.v1.train.SessionRunHook):
    """Saves when the trainer says so, and calls the user's CheckpointSaverListeners.

    It is a hook only to add its ops before the graph is finalized, and to hear of the session's
    start and end.
    """

    def __init__(self, program: Program, manager: CheckpointManager, folder: str) -> None:
        self._program, self._manager, self._folder = program, manager, folder
        self._meta_path: str | None = None
        self._watched: list[tf.Variable] = []
        self._not_finite: tf.Tensor | None = None
        """How many elements of each watched variable are NaN or infinite."""
        self._intended_infinities: Any = None
        """Those counts at the start. A weight may be -inf, as for a forbidden transition."""

    @override
    def begin(self) -> None:
        # A finite loss proves little: a CPU's fused ReLU turns NaN into 0.
        self._watched = [
            variable
            for variable in _v1.global_variables()
            if variable.dtype.is_floating and (variable.trainable or "/moving_" in variable.name)
        ]
        self._not_finite = tf.stack([_count_not_finite(each) for each in self._watched])
        for listener in self._program.listeners:
            listener.begin()

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        self._intended_infinities = session.run(self._not_finite)

    @override
    def end(self, session: Any) -> None:
        for listener in self._program.listeners:
            listener.end(session, session.run(_v1.train.get_global_step()))

    def save(
        self, session: Any, step: int, pinned: bool, protected: Callable[[], Collection[int]]
    ) -> bool:
        """Writes a checkpoint, and returns whether a listener asks to stop.

        Raises:
            NotFinite: a weight has become NaN or infinite.
        """
        is_worse = session.run(self._not_finite) > self._intended_infinities
        broken = [each.op.name for each in itertools.compress(self._watched, is_worse)]
        if broken:
            raise NotFinite(f"By step {step}, these weights are not finite: {listing(broken, 3)}.")
        for listener in self._program.listeners:
            listener.before_save(session, step)

        def write(path: str) -> None:
            self._program.scaffold.saver.save(
                session, path, write_meta_graph=False, write_state=False
            )
            # The meta graph is the same for every checkpoint, and may hold a whole data set.
            earlier, self._meta_path = self._meta_path, f"{path}.meta"
            if not (earlier and files.try_to_link(earlier, self._meta_path)):
                files.replace(self._meta_path, self._meta_graph, durable=False)

        self._manager.add(step, write, pinned, protected)
        if self._program.listeners or self._program.has_user_step_hooks():
            self._manager.wait_for_save()  # They may look for the checkpoint.
        wishes = [listener.after_save(session, step) for listener in self._program.listeners]
        return any(wishes)

    @functools.cached_property
    def _meta_graph(self) -> bytes:
        """The serialized meta graph.

        Its first use also writes `graph.pbtxt` and the graph's event.
        """
        meta_graph = self._program.scaffold.saver.export_meta_graph()
        path = os.path.join(self._folder, "graph.pbtxt")
        files.replace(path, graph_text.serialize(meta_graph.graph_def), durable=False)
        events.write_graph(self._folder, _v1.get_default_graph())
        return meta_graph.SerializeToString()


def _count_not_finite(variable: tf.Variable) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(~tf.math.is_finite(variable), tf.int64))
