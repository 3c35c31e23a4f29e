"""Stands in for the checkpoint saver that worked in the background."""

import tensorflow as tf


class AsyncCheckpointSaverHook(tf.compat.v1.train.CheckpointSaverHook):
    """Writes the same checkpoints, but training waits for each one."""
