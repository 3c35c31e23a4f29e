"""Lets a legacy script fall back from a damaged checkpoint, as the train command does."""

import os

import tensorflow as tf

from estimator_kit.storage import checkpoints
from estimator_kit.storage.checkpoint_manager import CheckpointManager

# Each folder is read through once. What is saved there later comes from a process that is alive.
_checked_folders: set[str] = set()


def replacement(folder: str) -> str | None:
    """Returns the last whole checkpoint, if the index file does not name it. Writes nothing."""
    newest = checkpoints.survey(folder).newest if _needs_repair(folder) else None
    return newest.path if newest else None


def repair(folder: str) -> None:
    """Sets a damaged last checkpoint aside, and points the index file to a whole one."""
    if _needs_repair(folder):
        CheckpointManager(folder, keep=0).repair()
        _checked_folders.add(folder)


def _needs_repair(folder: str) -> bool:
    # People delete the index file in order to start again.
    index_file = os.path.join(folder, checkpoints.INDEX_FILE)
    if folder not in _checked_folders and tf.io.gfile.exists(index_file):
        current = checkpoints.paths_in_index(folder)[-1:]
        if not any(map(checkpoints.verify, current)) and checkpoints.on_disk(folder):
            return True
    _checked_folders.add(folder)
    return False
