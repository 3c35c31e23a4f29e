"""Stands in for the checkpoint saver that worked in the background."""

from typing import Any

import tensorflow as tf


class AsyncCheckpointSaverHook(tf.compat.v1.train.CheckpointSaverHook):
    """Writes the same checkpoints, but training waits for each one."""

    def after_run(self, run_context: Any, run_values: Any) -> None:
        """Saves if it is time, however many steps the run took. No listener can stop training."""
        step = run_context.session.run(self._global_step_tensor)
        if self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            self._save(run_context.session, step)
