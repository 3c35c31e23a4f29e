"""Brings back the hook with which a resumed Estimator goes on at its place in the input."""

import functools
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops import iterator_ops

from estimator_kit.compat.patches import Patch, Scope

_v1 = tf.compat.v1

_NAMES = [
    Patch(
        f"{owner}CheckpointInputPipelineHook",
        Scope.LEGACY,
        "TensorFlow removed it",
        adds=True,
        since=(2, 16),
    )
    for owner in (
        "python.data.experimental.ops.iterator_ops:",
        "tensorflow:data.experimental.",
        "tensorflow:compat.v1.data.experimental.",
        "tensorflow:compat.v2.data.experimental.",
    )
]


def restore() -> None:
    """Gives the hook its old names, unless TensorFlow still has its own."""
    for patch in _NAMES:
        patch.set(CheckpointInputPipelineHook)


class CheckpointInputPipelineHook(_v1.train.SessionRunHook):  # type: ignore[name-defined]
    """Saves the state of each iterator when the model is saved, and restores it at the start.

    It is no CheckpointSaverHook, as Estimator would then leave out the one that saves the model.
    """

    def __init__(self, estimator: Any, external_state_policy: str | None = None) -> None:
        policies = tf.data.experimental.ExternalStatePolicy
        name = (external_state_policy or "fail").upper()
        if name not in policies.__members__:
            raise ValueError(
                f"external_state_policy is {external_state_policy!r}. Give fail, warn or ignore."
            )
        self._policy = policies[name]
        self._folder, self._config = estimator.model_dir, estimator.config
        self._prefix = "input"
        if self._config.num_worker_replicas > 1:
            self._prefix += f"_{self._config.task_type}_{self._config.task_id}"
        self._index = f"checkpoint_{self._prefix}"

    def begin(self) -> None:
        """Makes a saver for the graph's iterators, with an index file of its own."""
        states = [
            iterator_ops._IteratorSaveable(each, each.name, self._policy)
            for each in _v1.get_collection(iterator_ops.GLOBAL_ITERATORS)
        ]
        self._saver = _v1.train.Saver(states, sharded=True)
        self._saver.save = functools.partial(self._saver.save, latest_filename=self._index)
        self._saving = _v1.train.CheckpointSaverHook(
            self._folder,
            self._config.save_checkpoints_secs,
            self._config.save_checkpoints_steps,
            self._saver,
            f"{self._prefix}.ckpt",
        )
        self._saving.begin()

    def after_create_session(self, session: Any, coord: Any) -> None:
        """Puts off the restoring, as a later hook starts the iterators."""
        self._has_started = False

    def before_run(self, run_context: Any) -> Any:
        """Before a session's first step, restores the iterators, or else saves their start."""
        if not self._has_started:
            self._has_started, session = True, run_context.session
            if path := tf.train.latest_checkpoint(self._folder, self._index):
                self._saver.restore(session, path)
            else:
                step = session.run(self._saving._global_step_tensor)
                self._saving._save(session, step)
                self._saving._timer.update_last_triggered_step(step)
        return self._saving.before_run(run_context)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        """Saves if it is time."""
        self._saving.after_run(run_context, run_values)

    def end(self, session: Any) -> None:
        """Saves the last state."""
        self._saving.end(session)
